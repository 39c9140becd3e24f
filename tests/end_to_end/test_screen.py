"""Screening, through the real command."""

import json
import re
import shutil
import signal
from types import SimpleNamespace

import pytest
from tensorboardX.proto.event_pb2 import Event

from harness import api
from harness.pipeline.evaluation import Evaluation
from harness.pipeline.request import ScreenRequest
from harness.pipeline.screening import watch
from harness.pipeline.screening.outlines import first_round
from tests.corpora.layouts import small_quick
from tests.end_to_end.support import (
    DEAF,
    HEARS,
    VENV,
    models_of,
    started,
    wait_for,
    write_digits,
    write_model,
)
from tests.upstreams.checkpoints import save_torchaudio, tiny_model


def test_only_the_clearly_worse_are_dropped_in_any_order(harness, store, data, tmp_path):
    targets = [
        write_model(tmp_path, "deaf-100", in_forward=DEAF),
        write_model(tmp_path, "hears-2k", in_forward=HEARS),
        write_model(tmp_path, "hears-3k", in_forward=HEARS),
        write_model(tmp_path, "bulky", width=256),
        write_model(tmp_path, "costly", width=2048),
    ]
    options = (
        f"--dataset=digits={write_digits(data, tmp_path, '012345')}",
        f"--dataset=words={write_digits(data, tmp_path, '34', 'text')}",
        *("--keep=1", "--max-macs=15M", "--disk=1.5MB", "--jobs=2", "--json", *VENV),
    )
    models = models_of(harness("screen", *targets, *options, "--rank-utterances=8", "--out=run"))
    found = {name: model["screening"] for name, model in models.items()}
    assert list(found) == ["hears-2k", "hears-3k", "deaf-100", "bulky", "costly", "fbank"]
    assert [found[name]["position"] for name in ("hears-2k", "hears-3k")] == [1, 1]
    assert found["hears-2k"]["step"] == 2000
    assert found["deaf-100"]["dropped"] == "Clearly better on digits: hears-2k and hears-3k."
    assert "--disk" in found["bulky"]["dropped"]
    assert "--max-macs" in found["costly"]["dropped"]
    assert found["deaf-100"]["effective_rank"][0] < 1.01 < found["hears-2k"]["effective_rank"][0]
    assert ["words" in models[name]["tasks"] for name in ("hears-2k", "deaf-100")] == [True, False]
    assert not list(store.root.glob("extract/*/pooled.npy"))
    harness("verify", "run")

    finalists = ("--finalists", small_quick(tmp_path), "--out=again")
    again = models_of(harness("screen", *reversed(targets), *options, *finalists))
    assert [(n, m["screening"] and m["screening"]["position"]) for n, m in again.items()] == [
        (name, entry and entry["position"]) for name, entry in found.items()
    ]
    assert again["hears-2k"]["screening"]["effective_rank"] is None
    trained = json.loads((tmp_path / "again-finalists/results.json").read_text())["models"]
    assert [(model["name"], list(model["probes"])) for model in trained] == [
        (name, ["digits", "words"]) for name in ("hears-2k", "hears-3k", "fbank")
    ]


def scalars(folder):
    (file,) = folder.iterdir()
    data, found = file.read_bytes(), {}
    while data:  # A length and its checksum, then the event and its checksum.
        size = int.from_bytes(data[:8], "little")
        event, data = Event.FromString(data[12 : 12 + size]), data[16 + size :]
        found |= {(value.tag, event.step): value.simple_value for value in event.summary.value}
    return found


def test_watching_takes_each_checkpoint_once_it_is_whole(harness, data, tmp_path):
    folder, whole = tmp_path / "checkpoints", tmp_path / "whole.pt"
    folder.mkdir()
    save_torchaudio(tiny_model(), whole)

    def screened():
        file = tmp_path / "run" / "results.json"
        models = json.loads(file.read_text())["models"] if file.exists() else []
        return {model["name"]: model["status"] for model in models}

    dataset = f"--dataset=digits={write_digits(data, tmp_path)}"
    options = ("--watch", "--tensorboard=board", "--out=run", dataset, *VENV)
    with started("screen", folder, *options, cwd=tmp_path) as host:
        shutil.copy(whole, folder / "step-100.pt")
        (folder / "step-200.pt").write_bytes(whole.read_bytes()[:5000])
        wait_for(lambda: len(screened()) == 3, seconds=300)
        assert "step-200" not in screened()
        (folder / "step-100.pt").unlink()
        shutil.copy(whole, folder / "step-200.pt")
        wait_for(lambda: screened() == dict.fromkeys(["step-100", "step-200", "fbank"], "ok"))
        wait_for(lambda: "2 screened; first: step-100, step-200" in host.stderr.readline())
        broken = tiny_model()
        for parameter in broken.parameters():
            parameter.data.fill_(float("nan"))
        save_torchaudio(broken, folder / "step-300.pt")
        wait_for(lambda: screened().get("step-300") == "failed")
        wait_for(lambda: re.match("step-300 failed: .*NaN", host.stderr.readline()))
        wait_for(lambda: "2 screened, 1 failed; first" in host.stderr.readline())
        host.send_signal(signal.SIGINT)
        host.communicate(timeout=20)
    assert host.returncode == 0
    harness("verify", "run")
    assert {step for tag, step in scalars(tmp_path / "board") if tag.endswith("/accuracy")} == {
        100,
        200,
    }


def test_a_checkpoint_that_is_deleted_after_its_extraction_keeps_its_result(
    store, data, tmp_path, monkeypatch
):
    checkpoint = save_torchaudio(tiny_model(), tmp_path / "step-1.pt")
    extract = Evaluation.extract

    def extract_and_delete(*arguments):
        found = extract(*arguments)
        checkpoint.unlink(missing_ok=True)
        return found

    def wait_or_interrupt(_seconds):
        if not checkpoint.exists():
            raise KeyboardInterrupt

    monkeypatch.setattr(Evaluation, "extract", extract_and_delete)
    monkeypatch.setattr(watch, "time", SimpleNamespace(sleep=wait_or_interrupt))
    dataset = {"digits": write_digits(data, tmp_path)}
    run = api.screen(checkpoint, watch=True, dataset=dataset, runtime="venv")
    assert [(m.name, list(m.tasks)) for m in run.results.models] == [
        (name, ["digits"]) for name in ("step-1", "fbank")
    ]


@pytest.mark.parametrize(
    ("options", "tasks"),
    [
        ({}, ["asr", "sid"]),
        ({"suite": "linear"}, ["asr", "sid"]),
        ({"tasks": "sid,ss"}, ["sid", "ss"]),
        ({"suite": "quick"}, ["asr", "sid", "se", "ss"]),
    ],
)
def test_unproven_tasks_are_left_out_unless_they_are_asked_for(options, tasks):
    asked = first_round(ScreenRequest("fbank", **options))
    assert asked.recipe.chosen_tasks(asked.settings.tasks) == tasks
