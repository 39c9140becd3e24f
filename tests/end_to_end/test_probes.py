"""The suites, with shortened training, through the real command."""

import json
import re

from tests.corpora.layouts import small_minisuperb, small_quick
from tests.end_to_end.support import VENV, data_options, models_of, write_model

METRICS = {"asr": {"wer", "cer"}, "sid": {"accuracy"}, "se": {"pesq", "stoi"}, "ss": {"si_sdri"}}


def test_minisuperb_runs_on_each_native_layout(harness, store, data, tmp_path):
    recipe, corpora = small_minisuperb(data, tmp_path / "corpora")
    options = ("--suite", recipe, *data_options(corpora), "--evict", "--json", "--jobs=2", *VENV)
    done = harness("run", write_model(tmp_path, "tiny"), "--out=run", "--archive", *options)
    results, models = json.loads(done.stdout), models_of(done)
    assert list(models) == ["tiny", "fbank"]
    for model in models.values():
        assert all(model["tasks"][task].keys() >= names for task, names in METRICS.items())
        assert model["score"] is None
    assert "one model alone" in results["ranking"]["why_no_score"]
    assert "not the paper" in (tmp_path / "run" / "report.md").read_text()
    harness("verify", "run.zip")

    assert not list(store.root.glob("extract/*/pooled.npy"))
    again = models_of(harness("run", "tiny.yaml", *options))
    assert all(job["reused"] for model in again.values() for job in model["jobs"])
    assert again["tiny"]["tasks"] == models["tiny"]["tasks"]


def test_screening_says_why_each_checkpoint_was_dropped(harness, store, data, tmp_path):
    deaf = "waveform = 0 * waveform"
    hears = "return [torch.fft.rfft(waveform.unfold(1, 400, 320))[..., :64].abs().log1p()]"
    targets = [
        write_model(tmp_path, "deaf-100", in_forward=deaf),
        write_model(tmp_path, "hears-2k", in_forward=hears),
        write_model(tmp_path, "bulky", width=256),
        write_model(tmp_path, "costly", width=2048),
    ]
    recipe = small_quick(tmp_path)
    # SID decides the cut, so it must learn.
    longer = "sid: {updates: 300, batch_size: 8, evaluate_every: 25, learning_rate: 1e-2}"
    recipe.write_text(re.sub(r"sid: {updates.*", longer, recipe.read_text()))
    recipe.write_text(recipe.read_text().replace("per_speaker: 7", "per_speaker: 50"))
    options = ("--tasks=sid,ss", "--keep=1", "--max-macs=10G", "--disk=6MB", "--jobs=2")
    done = harness(
        *("screen", *targets, "--suite", recipe, "--rank-utterances=8", *options),
        *(f"--data=librispeech={data}/librispeech-slice", "--json", "--out=run", *VENV),
    )
    models = models_of(done)
    found = {name: model["screening"] for name, model in models.items()}
    assert list(found) == ["hears-2k", "deaf-100", "bulky", "costly", "fbank"]
    assert (found["hears-2k"]["position"], found["hears-2k"]["step"]) == (1, 2000)
    assert "came 2 of 2 on SID" in found["deaf-100"]["dropped"]
    assert "--disk" in found["bulky"]["dropped"]
    assert "--max-macs" in found["costly"]["dropped"]
    assert found["deaf-100"]["effective_rank"][0] < 1.01 < found["hears-2k"]["effective_rank"][0]
    assert ("ss" in models["hears-2k"]["tasks"], "ss" in models["deaf-100"]["tasks"]) == (
        True,
        False,
    )
    assert not list(store.root.glob("extract/*/pooled.npy"))
    harness("verify", "run")
