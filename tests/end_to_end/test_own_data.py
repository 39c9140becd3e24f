"""The user's own labelled speech, through the real command."""

import json

from harness import api
from harness.jobs.execute import Executor
from tests.corpora.layouts import small_quick
from tests.end_to_end.support import DEAF, HEARS, VENV, models_of, write_digits, write_model
from tests.upstreams.checkpoints import save_torchaudio, tiny_model

PRIVATE = ("george", "jackson", "_0.wav", "labels.csv", "texts.csv", "fsdd", '"three"')


def whole_text(folder):
    return "".join(file.read_text() for file in folder.rglob("*") if file.is_file())


def test_datasets_give_a_ranking_that_is_private_and_reproduces(harness, data, tmp_path):
    datasets = [
        f"--dataset=digits={write_digits(data, tmp_path)}",
        f"--dataset=Wörter={write_digits(data, tmp_path, '34', 'text')}",
    ]
    hears = write_model(tmp_path, "hears", in_forward=HEARS)
    done = harness("run", hears, *datasets, "--json", "--out=run", "--jobs=2", *VENV)
    results, model = json.loads(done.stdout), models_of(done)["hears"]
    assert results["protocol"].startswith("linear-own-")
    assert {task: list(metrics)[:2] for task, metrics in model["tasks"].items()} == {
        "digits": ["balanced_accuracy", "accuracy"],
        "Wörter": ["bits_per_char", "cer"],
    }
    assert sum(sum(row.values()) for row in model["confusions"]["digits"].values()) == 72
    assert results["tasks"]["digits"]["classes"] == {"one": 24, "two": 24, "zero": 24}
    assert [word for word in PRIVATE if word in whole_text(tmp_path / "run")] == []

    said = harness("reproduce", "run", "--trust", *VENV, status=2).stderr
    assert all(f"--dataset {task}=PATH" in said for task in model["tasks"])
    again = harness("reproduce", "run", "--trust", *datasets, "--json", "--jobs=2", *VENV)
    assert models_of(again)["hears"]["linear_probes"] == model["linear_probes"]


def test_columns_and_a_root_come_from_a_recipe_or_the_command(harness, data, tmp_path):
    root = tmp_path / "Clinic"
    root.symlink_to(data / "fsdd" / "recordings")
    table = write_digits(data, tmp_path)
    rows = table.read_text().replace(f"{data}/fsdd/recordings/", "").partition("\n")[2]
    table.write_text(f"wo,was,wer\n{rows}")
    task = "{dataset: labels.csv, audio_root: Clinic, column: {label: was, group: [wer]}}"
    (tmp_path / "lab.yaml").write_text(f"extends: linear\ntasks:\n  digits: {task}\n")
    typed = (f"--dataset=digits={table}", f"--audio-root={root}", "--json", *VENV)
    done = harness("run", "fbank", *typed, "--column=label=was", "--column=group=wer", "--out=run")
    assert "Clinic" not in whole_text(tmp_path / "run")
    again = harness("reproduce", "run", *typed)
    written = harness("run", "fbank", "--suite=lab.yaml", "--tasks=digits", "--json", *VENV)
    assert len({json.loads(each.stdout)["protocol"] for each in (done, again, written)}) == 1
    assert "label (was), group (wer)" in done.stdout


def test_a_recipes_dataset_gets_its_trained_probes_and_may_be_kept(harness, data, tmp_path):
    recipe = small_quick(tmp_path)
    write_digits(data, tmp_path, "34", "text")
    recipe.write_text(recipe.read_text() + "tasks:\n  words: {dataset: texts.csv}\n")
    options = ("--suite", recipe, "--tasks=words", "--include-private", "--json", "--out=run")
    model = models_of(harness("run", "fbank", *options, *VENV))["fbank"]
    assert model["tasks"]["words"].keys() == {"wer", "cer"}
    assert all(word in whole_text(tmp_path / "run") for word in ('"three"', "_0.wav"))
    harness("verify", "run")


def test_a_model_that_hears_nothing_is_said_to_have_learned_nothing(harness, data, tmp_path):
    deaf = write_model(tmp_path, "deaf", in_forward=DEAF)
    dataset = f"--dataset=digits={write_digits(data, tmp_path)}"
    done = harness("run", deaf, dataset, "--json", "--jobs=2", *VENV)
    assert models_of(done)["deaf"]["learned_nothing"] == ["digits"]
    assert "learned nothing" in done.stderr


def test_depths_share_one_extraction_and_give_what_each_gives_alone(harness, store, data, tmp_path):
    checkpoint = save_torchaudio(tiny_model(num_hidden_layers=3), tmp_path / "tiny.pt")
    options = (f"--dataset=digits={write_digits(data, tmp_path)}", "--json", "--jobs=2", *VENV)
    models = models_of(harness("run", checkpoint, "--depth=1,3,9", "--out=run", *options, status=2))
    shallow, deep, too_deep = (models[f"tiny (depth {depth})"] for depth in (1, 3, 9))
    assert too_deep["status"] == "failed"
    assert shallow["cost"]["upstream_macs"] < deep["cost"]["upstream_macs"]
    assert [len(model["layers"]["digits"]["test"]) for model in (shallow, deep)] == [2, 4]
    assert len(list(store.root.glob("extract/*/pooled.npy"))) == 2  # The other is FBANK's.
    assert shallow["jobs"][-1]["key"] == deep["jobs"][-1]["key"]
    alone = models_of(harness("run", checkpoint, "--depth=1", *options))["tiny (depth 1)"]
    assert alone["layers"] == shallow["layers"]
    harness("report", "run", "--format=figures", "--out=paper")
    assert list((tmp_path / "paper" / "figures").glob("layers-*-against-depth.pdf"))


def test_bfloat16_is_recorded_and_a_run_without_it_is_reproduced_without_it(
    store, data, tmp_path, monkeypatch
):
    checkpoint = save_torchaudio(tiny_model(intermediate_size=2048), tmp_path / "wide.pt")
    options = {"dataset": {"digits": write_digits(data, tmp_path)}, "runtime": "venv"}

    def run(name, cpu_has_it, **more):
        monkeypatch.setattr(Executor, "has_bfloat16", cpu_has_it)
        done = api.run(checkpoint, out=tmp_path / name, **options, **more)
        said = "Features of wide were extracted" in (done.folder / "report.md").read_text()
        wide, fbank = (model.linear_probes["digits"] for model in done.results.models)
        assert (said, fbank.precision) == (wide.precision == "bfloat16", "float32")
        return wide

    plain, rounded = run("plain", False), run("rounded", True)
    assert (plain.precision, rounded.precision) == ("float32", "bfloat16")
    assert plain.extraction != rounded.extraction
    assert run("refused", True, bfloat16=False) == plain
    again = api.reproduce(tmp_path / "plain", checkpoints=tmp_path, **options).run
    assert again.results.models[0].linear_probes["digits"] == plain
