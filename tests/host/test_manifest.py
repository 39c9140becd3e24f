import codecs
import time
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from harness.basics.yaml_file import MAX_BYTES, read_yaml, yaml_text
from harness.errors import InputError
from harness.models.manifest import Manifest
from harness.models.model import resolve
from harness.models.targets import expand_target, read_target, with_distinct_names

CLEAN = """\
name: student
family: torchaudio
adapter: student.py:build
normalize: true
options:
  rate: 0.001
  Width: 384
task_options:
  sid: {cmvn: false}
"""


def read(folder, content):
    file = folder / "model.yaml"
    file.write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_yaml(file, Manifest)


@pytest.mark.parametrize(
    "saved",
    [
        codecs.BOM_UTF8 + CLEAN.encode(),
        CLEAN.encode("utf-16"),
        CLEAN.replace("\n", "\r\n"),
        "---\n\n# mine\n" + CLEAN.replace("\n", "  \n\n"),
        CLEAN.replace("name", "Name").replace("family", "FAMILY").replace("sid", "SID"),
        CLEAN.replace("task_options", "task-options"),
        CLEAN.replace("0.001", "1e-3"),
        CLEAN.replace("true", "Yes").replace("false", "FALSE"),
        CLEAN + "checkpoint:\n",
    ],
)
def test_a_manifest_as_people_save_it_equals_the_clean_one(tmp_path, saved):
    clean = read(tmp_path, CLEAN)
    assert clean.options == {"rate": 0.001, "Width": 384}
    assert read(tmp_path, saved) == clean


@pytest.mark.parametrize("name", ["1.10", "007", "2024-01-01", "no", "1e3"])
def test_a_name_that_looks_like_something_else_stays_as_typed(tmp_path, name):
    assert read(tmp_path, CLEAN.replace("name: student", f"name: {name}")).name == name


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN + "chekpoint: a.pt\n", r":10: unknown key 'chekpoint'. Did you mean 'checkpoint'"),
        (CLEAN + "Name: other\n", r":10: 'name' is already set on line 1"),
        (CLEAN.replace("Width", "rate"), r":7: 'rate' is already set on line 6"),
        (CLEAN.replace("false", "no"), r":9: no is ambiguous. Write false"),
        (CLEAN.replace("384", "None"), r":7: None is ambiguous. Write null"),
        (CLEAN.replace("sid", "sd"), r":9: unknown key 'sd'. Did you mean 'sid'"),
        (CLEAN.replace("  rate", "\trate"), r":6: not valid YAML"),
        (CLEAN.replace("true", "perhaps"), r":4: `normalize`: .*boolean"),
        (CLEAN.replace(":build", ""), r":3: `adapter`: write it as file.py:function"),
        (CLEAN.replace("family: torchaudio\n", ""), r":1: `family` is missing"),
        (CLEAN + "checkpoint:\n  url: https://a.test/b\n  sha256: abc\n", r":12: `checkpoint.sha"),
        (CLEAN + "checkpoint: {revision: main}\n", r":10: `checkpoint`: give either"),
        (CLEAN.replace("384", "!!python/name:os.system x"), r":7: the tag .* is not supported"),
        ("name: a\nfamily: fairseq\n", r"nothing to build"),
        (CLEAN + "depth: 0\n", r":10: `depth`: .*greater than or equal to 1"),
        (CLEAN + "depth: true\n", r":10: `depth`: .*integer"),
        (CLEAN + "architecture: {}\n", r"takes `options`"),
        (CLEAN + "checkpoint: a.pt\nrandom_weights: true\n", r"would load `checkpoint`"),
        (CLEAN.replace("family: ", "family:\xa0"), r":2: .*no-break space"),
        ("", r"expected `key: value`"),
        ("name: café".encode("cp1252"), r"not UTF-8"),
    ],
)
def test_a_wrong_manifest_is_refused_with_its_line(tmp_path, content, message):
    with pytest.raises(InputError, match=r"model\.yaml.*" + message):
        read(tmp_path, content)


def _doubling_aliases():
    levels = [f"  a{n}: &a{n} [*a{n - 1}, *a{n - 1}, *a{n - 1}]" for n in range(1, 25)]
    return "\n".join(["options:", "  a0: &a0 [1]", *levels])


@pytest.mark.parametrize(
    "content",
    [
        "#" * (MAX_BYTES + 1),
        "options: {a: " + "[" * 40 + "]" * 40 + "}",
        "options: {a: " + "[" * 50_000 + "]" * 50_000 + "}",
        "options: &self {a: *self}",
        _doubling_aliases(),
    ],
    ids=["size", "nesting", "endless nesting", "cycle", "aliases"],
)
def test_a_manifest_past_a_limit_is_refused_at_once(tmp_path, content):
    started = time.process_time()
    with pytest.raises(InputError, match="over the limit"):
        read(tmp_path, content)
    assert time.process_time() - started < 3


_TEXT = st.text(st.characters(categories=["L", "N", "P", "S"]) | st.just(" "), min_size=1)
_VALUES = st.recursive(
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats(allow_nan=False, allow_infinity=False)
    | st.sampled_from(["no", "None", "1e3", "<<", "="])
    | _TEXT,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(_TEXT, inner, max_size=3),
    max_leaves=8,
)


@given(name=_TEXT.filter(lambda name: len(name) <= 200), options=st.dictionaries(_TEXT, _VALUES))
def test_the_run_folders_copy_of_a_manifest_reads_back_the_same(tmp_path_factory, name, options):
    manifest = Manifest(name=name, family="s3prl", adapter="a.py:build", options=options)
    assert read(tmp_path_factory.mktemp("copy"), yaml_text(manifest)) == manifest


def test_paths_are_relative_to_the_manifest_or_to_home(tmp_path, store, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    (tmp_path / "models" / "code").mkdir(parents=True)
    (tmp_path / "models" / "code" / "a.py").write_text("")
    (tmp_path / "weights.pt").write_text("weights")
    models = []
    for adapter, checkpoint in [("code/a.py", "../weights.pt"), (r"code\a.py", "~/weights.pt")]:
        file = tmp_path / "models" / "a.YML"
        file.write_text(
            f"name: a\nfamily: TorchAudio\nadapter: {adapter}:build\ncheckpoint: {checkpoint}\n"
        )
        models.append(resolve(read_target(str(file)), store, weights=True))
    assert models[0] == models[1]
    assert models[0].spec.checkpoint.file.path == tmp_path / "weights.pt"
    assert str(tmp_path) not in yaml_text(models[0].manifest)


def test_two_manifests_with_one_name_are_refused_with_both_places(tmp_path):
    (tmp_path / "a.yaml").write_text(CLEAN)
    (tmp_path / "b.yaml").write_text("# a copy\n" + CLEAN.replace("name: student", "name: Student"))
    targets = [read_target(str(tmp_path / name)) for name in ("a.yaml", "b.yaml")]
    with pytest.raises(InputError, match=r"b\.yaml:2: .* already used by .*a\.yaml:1"):
        with_distinct_names(targets)


def test_checkpoints_with_one_name_are_told_apart_by_their_folders(tmp_path):
    for run in ("small", "large"):
        (tmp_path / run / "saved" / "best").mkdir(parents=True)
    targets = [read_target(str(tmp_path / run / "saved" / "best")) for run in ("small", "large")]
    assert [t.manifest.name for t in with_distinct_names(targets)] == [
        "small/saved/best",
        "large/saved/best",
    ]


def test_every_checkpoint_of_two_experiments_carries_its_experiment_s_name(tmp_path):
    names = ["small/checkpoint-500", "small/checkpoint-1000", "large/checkpoint-2000", "hubert-ft"]
    for name in names:
        (tmp_path / name).mkdir(parents=True)
    targets = [read_target(str(tmp_path / name)) for name in names]
    assert [t.manifest.name for t in with_distinct_names(targets)] == names
    alone = with_distinct_names(targets[:2])
    assert [t.manifest.name for t in alone] == ["checkpoint-500", "checkpoint-1000"]


def make_files(folder, names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()


@pytest.mark.parametrize(
    "names",
    [
        "checkpoint_1_500.pt checkpoint1.pt checkpoint_2_1000.pt checkpoint10.pt last.pt",
        "loss=0.9-step=50.ckpt loss=0.2-step=100.ckpt last.ckpt",
        "wav2vec2-900.pth wav2vec2-2k.pth wav2vec2-10000.pth",
        "checkpoints/epoch=2-step=30.ckpt checkpoints/epoch=10-step=110.ckpt",
        "",
    ],
)
def test_a_folder_stands_for_its_checkpoint_files_in_training_order(names, tmp_path):
    make_files(tmp_path, [*names.split(), "train.log", "optimizer.pt", ".checkpoint_3.pt"])
    assert expand_target(str(tmp_path)) == [str(tmp_path / name) for name in names.split()]


def test_a_trainer_s_folder_stands_for_its_checkpoints_and_then_its_final_model(tmp_path):
    def expanded(folder):
        return [Path(each).name for each in expand_target(str(folder))]

    out, model = tmp_path / "out", ["config.json", "model.safetensors", "rng_state.pth"]
    steps = ["checkpoint-500", "checkpoint-1000"]
    make_files(out, [f"{step}/{file}" for step in steps for file in model])
    make_files(out, ["checkpoint-1500/config.json", "runs/events", "training_args.bin"])
    assert expanded(out) == steps
    assert expanded(out / steps[0]) == steps[:1]
    make_files(out, model)
    assert expanded(out) == [*steps, "out"]


def test_any_other_target_stands_for_itself(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    make_files(tmp_path, ["hubert/last.pt", "bare/config.json", "lora/adapter_config.json"])
    for typed in ("hubert", "hubert/last.pt", "bare", "lora", "someone/model", "absent"):
        assert expand_target(typed) == [typed]


def test_a_mistyped_path_is_never_taken_for_a_hub_id(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "models").mkdir()
    assert read_target("someone/model@v2").manifest.checkpoint.revision == "v2"
    for typed in ("models/secret-project", "elsewhere/model.pt"):
        with pytest.raises(InputError, match="does not exist"):
            read_target(typed)
