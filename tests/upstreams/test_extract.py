import hashlib
import os
import subprocess
import sys

import numpy as np
import psutil
import pytest
import torch

from harness.contract.audio import INDEX_FILE, AudioIndex, Utterance
from harness.contract.base import PROGRESS_PREFIX
from harness.contract.features import POOLED_FILE, ExtractJob, frames_file
from harness.contract.model import ModelSpec
from harness.errors import HarnessError, InputError
from harness.worker.extract.stage import extract
from tests.support import ROOT
from tests.upstreams.checkpoints import TINY, save_transformers, tiny_model
from tests.upstreams.models import adapter_spec, assert_close, audio_set, folder_spec, load, noise
from tests.upstreams.test_adapter import returning

ARCHITECTURE = {"model_type": "wav2vec2", **TINY}
SMALL = ModelSpec(family="transformers", architecture=ARCHITECTURE, random_weights=True)
CLIPS = {f"clip{index}": noise(3000 + 1111 * index, index) for index in range(5)}


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Extract as a worker would, into a folder of the given name."""
    monkeypatch.setenv("HARNESS_CORES", "1")

    def extract_into(name, spec, clips=CLIPS, form="raw", **fields):
        folder, audio = tmp_path / name, tmp_path / f"audio{len(list(tmp_path.iterdir()))}"
        folder.mkdir(exist_ok=True)
        job = ExtractJob(model=spec, audio=audio_set(audio, clips), form=form, **fields)
        torch.manual_seed(job.seed)
        return extract(job, folder)

    return extract_into


def frames_in(folder, index):
    return torch.from_numpy(np.load(folder / frames_file(index)))


@pytest.mark.parametrize("form", ["raw", "normalised", "pooled"])
def test_each_form_holds_what_the_contract_says(form, run, tmp_path):
    result = run("out", SMALL, form=form)
    assert (result.layers, result.width, result.stride) == (3, 32, 320)
    assert [each.id for each in result.utterances] == list(CLIPS)
    folder, pooled = tmp_path / "out", np.load(tmp_path / "out" / POOLED_FILE)
    for index, (clip, listed) in enumerate(zip(CLIPS.values(), result.utterances, strict=True)):
        plain, file = load(SMALL, clip).states, folder / frames_file(index)
        assert listed.frames == plain.shape[1]
        scales = torch.tensor(result.scales)[:, None]
        assert_close(torch.from_numpy(pooled[index]) * scales, plain.mean(dim=1))
        if form == "raw":
            assert_close(frames_in(folder, index), plain)
            assert result.scales == [1, 1, 1]
        elif form == "normalised":
            normalised = torch.nn.functional.layer_norm(plain, [32]).half()
            assert_close(frames_in(folder, index), normalised, 4e-3)
        assert file.exists() == (form != "pooled")
        stored = (file.read_bytes() if file.exists() else b"") + pooled[index].tobytes()
        assert listed.sha256 == hashlib.sha256(stored).hexdigest()


def test_a_single_state_keeps_every_value_however_faint(run, tmp_path):
    decades = "torch.logspace(-12, 6, 160)"
    spec = adapter_spec(tmp_path / "code", returning(f"[x * {decades}]"))
    (scale,) = run("out", spec, form="normalised").scales
    given = CLIPS["clip0"].unfold(1, 160, 160) * torch.logspace(-12, 6, 160)
    torch.testing.assert_close(frames_in(tmp_path / "out", 0) * scale, given, rtol=1e-6, atol=0)


@pytest.mark.parametrize("scale", ["1e-9", "1e9", "3e-5", "1e-25", "1e25"])
@pytest.mark.parametrize("states", ["[k * x * x]", "[k * x, k * x.abs()]", "[x, k * x.abs()]"])
def test_what_the_probes_read_is_the_same_at_any_scale(states, scale, run, tmp_path):
    for k in ("1", scale):
        spec = adapter_spec(tmp_path / f"code{k}", returning(states.replace("k", k)))
        run(k, spec, form="normalised")
    plain, scaled = tmp_path / "1", tmp_path / scale
    assert frames_in(plain, 0).float().std() > 0.5
    assert_close(frames_in(scaled, 0), frames_in(plain, 0), 4e-3)
    np.testing.assert_allclose(
        np.load(scaled / POOLED_FILE), np.load(plain / POOLED_FILE), atol=1e-5
    )


def test_a_faint_frame_is_normalised_like_a_loud_one_and_a_flat_one_stays_flat(run, tmp_path):
    loud = noise(160)
    clips = {"clip": torch.cat([loud, 1e-7 * loud, 0 * loud, 0 * loud + 0.3], dim=1)}
    run("out", adapter_spec(tmp_path / "code", returning("[x, x]")), clips, form="normalised")
    frames = frames_in(tmp_path / "out", 0)[0]
    assert_close(frames[1], frames[0], 4e-3)
    assert not frames[2:].any()


def test_a_cut_model_stores_the_first_states_of_the_whole_one(run, tmp_path):
    source = returning("[x, 1e-6 * x.abs(), x.sin()][:STATES]")
    for count in (2, 3):
        spec = adapter_spec(tmp_path / f"code{count}", source.replace("STATES", str(count)))
        run(str(count), spec, form="normalised")
    assert torch.equal(frames_in(tmp_path / "2", 1), frames_in(tmp_path / "3", 1)[:2])
    cut, whole = (np.load(tmp_path / name / POOLED_FILE) for name in "23")
    assert np.array_equal(cut, whole[:, :2])


def test_only_extraction_asks_whether_to_normalise(run, tmp_path):
    folder = save_transformers(tiny_model(), tmp_path / "model", normalize=None)
    assert "does not say" in " ".join(load(folder_spec(folder)).loading.remarks)
    with pytest.raises(InputError, match="Set `normalize: true` or `false`"):
        run("out", folder_spec(folder))
    assert run("out", folder_spec(folder, normalize=True)).normalize


def test_a_clip_s_features_do_not_depend_on_its_neighbours(run):
    alone = run("alone", SMALL, {"clip1": CLIPS["clip1"]})
    assert alone.utterances[0] == run("together", SMALL).utterances[1]


@pytest.mark.parametrize("bfloat16", [False, True])
def test_nor_do_they_where_clips_share_products(bfloat16, run, monkeypatch):
    wide = SMALL.model_copy(update={"architecture": {**ARCHITECTURE, "intermediate_size": 2048}})
    alone = run("alone", wide, {"clip1": CLIPS["clip1"]}, bfloat16=bfloat16)
    monkeypatch.setenv("HARNESS_CORES", "2")
    among = run("together", wide, {**CLIPS, "long": noise(40_000)}, bfloat16=bfloat16)
    assert alone.utterances[0] == among.utterances[1]
    assert among.precision == ("bfloat16" if bfloat16 else "float32")


@pytest.mark.parametrize(
    ("width", "state", "precision"),
    [
        (512, "y", "bfloat16"),
        (512, "(300 * y).sin()", "float32"),
        (512, "0 * y", "float32"),
        (8, "y", "float32"),
    ],
    ids=["steady", "touchy", "flat", "no large product"],
)
def test_bfloat16_is_used_only_if_it_hardly_moves_any_state(width, state, precision, run, tmp_path):
    source = f"""
    class Model(torch.nn.Linear):
        def forward(self, waveform):
            y = super().forward(10 * waveform.unfold(1, 160, 160))
            return [y, {state}]

    def build(checkpoint=None):
        torch.manual_seed(0)
        return Model(160, {width})
    """
    spec = adapter_spec(tmp_path / "code", source, random_weights=True)
    exact, tried = run("exact", spec), run("tried", spec, bfloat16=True)
    assert (exact.precision, tried.precision) == ("float32", precision)
    assert (tried.sha256 == exact.sha256) == (precision == "float32")
    assert_close(frames_in(tmp_path / "tried", 2), frames_in(tmp_path / "exact", 2), 0.02)


def test_a_known_stride_gives_the_same_features(run):
    assert run("told", SMALL, form="pooled", stride=320) == run("measured", SMALL, form="pooled")


@pytest.mark.parametrize("dithers", [False, True])
def test_features_do_not_depend_on_the_cores(dithers, run, tmp_path, monkeypatch):
    dithering = adapter_spec(tmp_path / "code", returning("[x + torch.randn_like(x)]"))
    one = run("one", dithering if dithers else SMALL)
    monkeypatch.setenv("HARNESS_CORES", "3")
    assert run("three", dithering if dithers else SMALL) == one


def test_an_unusual_stride_is_measured(run):
    architecture = {**ARCHITECTURE, "conv_stride": [5, 3, 3, 3, 2, 1, 1]}
    assert run("out", SMALL.model_copy(update={"architecture": architecture})).stride == 270


def test_stand_in_weights_give_no_features(run, tmp_path):
    with pytest.raises(InputError, match="has no weights"):
        run("out", ModelSpec(family="transformers", architecture=ARCHITECTURE))
    assert not list((tmp_path / "out").iterdir())


@pytest.mark.parametrize("cores", ["1", "2"])
def test_a_clip_of_399_samples_is_named(cores, run, monkeypatch):
    monkeypatch.setenv("HARNESS_CORES", cores)
    assert run("enough", SMALL, {"brief": noise(400)}).utterances[0].frames == 1
    with pytest.raises(InputError, match="click is too short for this model: 399 samples"):
        run("out", SMALL, {**CLIPS, "click": noise(399)})


@pytest.mark.parametrize(
    ("expression", "message"),
    [
        ("[x, x / (x.shape[1] != 25)]", "State 1 of clip1 holds NaN or infinity"),
        ("[vars(self).setdefault('sum', torch.zeros(1)).add_(1e-9) * x]", "the same audio again"),
        ("[x] * (1 + (x.shape[1] == 25))", "2 states of width 160 for clip1"),
        ("[vars(self).setdefault('sum', torch.zeros(1)).add_(1) * x]", "the same audio again"),
    ],
)
def test_unusable_states_are_an_error(expression, message, run, tmp_path):
    with pytest.raises(HarnessError, match=message):
        run("out", adapter_spec(tmp_path / "code", returning(expression)), form="normalised")


def test_the_disk_is_checked_before_any_work(tmp_path):
    audio = audio_set(tmp_path / "audio", CLIPS)
    hour = Utterance(id="hour", samples=3600 * 16000, offset=0, sha256="")
    AudioIndex(utterances=[hour] * 5000).write(audio.path / INDEX_FILE)
    spec = adapter_spec(tmp_path / "code", returning("[x] * 1000"))
    with pytest.raises(HarnessError, match=r"The features need 115200\d\.\d GB"):
        extract(ExtractJob(model=spec, audio=audio, form="raw"), tmp_path)


def test_a_process_that_is_killed_is_reported(run, tmp_path, monkeypatch):
    monkeypatch.setenv("HARNESS_CORES", "2")
    dying = f"[x] if os.getpid() == {os.getpid()} else os.kill(os.getpid(), 9)"
    with pytest.raises(HarnessError, match="was killed"):
        run("out", adapter_spec(tmp_path / "code", "\n    import os" + returning(dying)))


def test_resuming_keeps_what_is_whole_and_redoes_the_rest(run, tmp_path):
    whole, folder = run("out", SMALL), tmp_path / "out"
    files = [folder / frames_file(index) for index in range(5)]
    files[0].write_bytes(files[0].read_bytes()[:-4])
    files[1].unlink()
    pooled = np.load(folder / POOLED_FILE, mmap_mode="r+")
    pooled[2, 0, 0] += 1
    pooled.flush()
    with (folder / "journal.jsonl").open("a") as journal:
        journal.write('\n{"id": "clip3", "fra')
    for file in files[2:]:
        os.utime(file, (0, 0))

    assert run("out", SMALL) == whole
    assert [file.stat().st_mtime == 0 for file in files] == [False, False, False, True, True]


def test_a_killed_worker_leaves_no_process_and_resumes_to_the_same_features(run, tmp_path):
    gate, folder = tmp_path / "gate", tmp_path / "out"
    # Until the gate opens, the two middle-sized clips never finish.
    source = f"""
    import os, time

    def wait(x):
        while x.shape[1] in (25, 32) and not os.path.exists({str(gate)!r}):
            time.sleep(0.05)
        return x
    """
    spec = adapter_spec(tmp_path / "code", source + returning("[wait(x), x.sin()]"))
    folder.mkdir()
    ExtractJob(model=spec, audio=audio_set(tmp_path / "set", CLIPS), form="raw").write(
        folder / "job.json"
    )
    command = [sys.executable, "-m", "harness.worker", folder / "job.json"]
    variables = {**os.environ, "HARNESS_CORES": "2"}
    with subprocess.Popen(
        command, cwd=ROOT, env=variables, stdout=subprocess.PIPE, text=True
    ) as worker:
        assert any(
            line.startswith(PROGRESS_PREFIX) and '"done":3' in line for line in worker.stdout
        )
        processes = psutil.Process(worker.pid).children()
        worker.kill()
        assert len(processes) == 2
        worker.communicate(timeout=10)  # The pipe closes only when the processes have gone too.

    kept = list(folder.glob("frames/*"))
    for file in kept:
        os.utime(file, (0, 0))
    gate.touch()
    assert run("out", spec) == run("uninterrupted", spec)
    assert [file.stat().st_mtime for file in kept] == [0, 0, 0]
