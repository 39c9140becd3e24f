"""The suites, with shortened training, through the real command."""

import json
import re

import pytest

from harness.models.targets import bundled_manifests
from harness.pipeline.plan import Plan, outline
from harness.pipeline.request import Request
from harness.pipeline.resolution import baseline, read_targets, resolve_targets
from harness.suites.prepare import PreparedSuite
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


def test_a_fifth_task_takes_only_yaml(harness, data, tmp_path):
    recipe = small_quick(tmp_path)
    schedule = "{updates: 7, batch_size: 2, evaluate_every: 7, learning_rate: 0.01, sweep: [0.01]}"
    fifth = f"tasks:\n  voices: {{kind: classification, training: {schedule}}}\n"
    recipe.write_text(recipe.read_text() + fifth)
    corpus = f"--data=librispeech={data}/librispeech-slice"
    options = ("--suite", recipe, "--tasks=sid,voices", corpus, "--strict", "--json", "--out=run")
    model = models_of(harness("run", "fbank", *options, *VENV))["fbank"]
    assert model["tasks"].keys() == {"sid", "voices"}
    assert model["probes"]["voices"]["training"]["updates"] == 7
    assert model["cost"]["downstream_macs"].keys() == METRICS.keys()
    for report in ("report.html", "report.md"):
        text = (tmp_path / "run" / report).read_text()
        assert f"{model['tasks']['voices']['accuracy']:.2f}" in text
        assert all(fact in text for fact in ("voices accuracy", "LibriSpeech (test-clean)"))
        assert "did not run" not in text
    harness("verify", "run")
    results = json.loads((tmp_path / "run/results.json").read_text())
    results["models"][0]["tasks"]["voices"]["accuracy"] += 1
    (tmp_path / "run/results.json").write_text(json.dumps(results))
    assert "tasks.voices.accuracy: recorded" in harness("verify", "run", status=1).stderr


def test_an_edited_fbank_is_an_ordinary_model(store, tmp_path):
    copy = tmp_path / "fbank.yaml"
    text = bundled_manifests()["fbank"].read_text()
    plan = Plan.of(outline("run", Request(copy)), suite=PreparedSuite("any", {"sid": None}))
    for edited, added in (
        (text, []),
        (re.sub(r"(?s)task_options.*", "", text), ["fbank (baseline)"]),
    ):
        copy.write_text(edited)
        assert [
            model.name for model in baseline(resolve_targets(plan, store), plan, store)
        ] == added


def test_one_tasks_refusal_leaves_the_others_running(harness, data, tmp_path):
    manifest = write_model(
        tmp_path,
        "padded",
        in_forward="waveform = waveform.repeat(1, 2)[:, : waveform.shape[1] + 8000]",
    )
    options = ("--suite", small_quick(tmp_path), "--tasks=sid,se,ss", "--json", *VENV)
    done = harness(
        "run", manifest, f"--data=librispeech={data}/librispeech-slice", *options, status=2
    )
    model = models_of(done)["padded"]
    assert "cannot be aligned" in model["error"]
    assert list(model["tasks"]) == ["sid"]


@pytest.mark.parametrize("asked", [None, False])
def test_a_bundled_manifest_has_no_say_in_another_checkpoints_normalisation(tmp_path, asked):
    (tmp_path / "mine.pt").touch()
    request = Request("hubert", checkpoint=tmp_path / "mine.pt", normalize=asked)
    assert read_targets(request, ["hubert"])[0].manifest.normalize is asked
