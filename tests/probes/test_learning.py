"""Each probe solves a problem that it should be able to solve."""

from statistics import fmean

import pytest

from harness.worker.probes import specaugment
from tests.probes.problems import TELLING_LAYER, accuracy, make_job, run_probe, word_error_rate


def only_trial(folder, task, **options):
    (trial,) = run_probe(make_job(folder, task, **options), folder / "run").trials
    return trial


def mean(trial, name):
    return fmean(each.values[name] for each in trial.outputs)


def test_sid_finds_the_speakers_and_the_state_that_tells_them_apart(tmp_path):
    trial = only_trial(tmp_path, "sid", sizes=(200, 20, 20), updates=60, learning_rates=[1e-2])
    assert accuracy(trial.outputs) == 100
    assert max(trial.layer_weights) == trial.layer_weights[TELLING_LAYER]
    assert sum(trial.layer_weights) == pytest.approx(1)


def test_asr_learns_to_spell(tmp_path, monkeypatch):
    # The protocol's time masks would hide all of a clip that has only five frames.
    monkeypatch.setattr(specaugment, "_TIME_MASK_LIMIT", 2)
    options = {"sizes": (64, 4, 8), "width": 256, "samples": 1700, "batch_size": 16}
    trial = only_trial(tmp_path, "asr", updates=45, **options)
    assert word_error_rate(trial.outputs) == 0
    assert {each.reference for each in trial.outputs} <= set("ETAO")


def test_se_beats_the_noisy_input(tmp_path):
    trial = only_trial(tmp_path, "se", samples=9600, updates=8, batch_size=2, learning_rates=[3e-3])
    assert mean(trial, "pesq") > mean(trial, "input_pesq") + 0.5


def test_ss_separates_sources_that_come_in_either_order(tmp_path):
    trial = only_trial(tmp_path, "ss", updates=15, learning_rates=[3e-3])
    assert mean(trial, "si_sdri") > 10
