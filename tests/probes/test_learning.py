"""Each probe solves a problem that it should be able to solve."""

from statistics import fmean

import numpy as np
import pytest

from tests.probes.problems import (
    FAST,
    TELLING_LAYER,
    Clip,
    accuracy,
    make_job,
    run_probe,
    store_job,
    word_error_rate,
)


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


def spoken(random, units, separator, *, count, frames_each):
    """Units in turn. The telling state points at each faintly, beside large constants."""
    said = random.permutation(len(units))[:count]
    states = random.normal(size=(2, count * frames_each, 16))
    states[TELLING_LAYER] = 0.2 * states[TELLING_LAYER] + np.eye(16)[said.repeat(frames_each)]
    states[..., 8:] += 30
    return Clip(states, np.zeros((1, 400)), separator.join(units[index] for index in said))


@pytest.mark.parametrize(
    ("spelling", "units", "separator", "count", "stride", "frames_each"),
    [
        # Without repeated frames, one could not hold a letter and the two closing symbols.
        ("english", "ETAO", "", 1, 1280, 1),
        ("characters", "سé水ß", "", 3, 320, 3),
        ("tokens", ["tʃ", "t", "aɪ", "AH0"], " ", 3, 320, 3),  # noqa: RUF001
    ],
)
def test_asr_learns_to_spell(tmp_path, spelling, units, separator, count, stride, frames_each):
    random = np.random.default_rng(0)
    clips = [
        spoken(random, units, separator, count=count, frames_each=frames_each) for _ in range(72)
    ]
    options = {"updates": 30, "batch_size": 8, "learning_rates": [2e-3], **FAST}
    splits = clips[:64], clips[64:66], clips[66:]
    job = store_job(tmp_path, "asr", *splits, spelling=spelling, stride=stride, **options)

    (trial,) = run_probe(job, tmp_path / "run").trials

    assert [each.hypothesis for each in trial.outputs] == [each.label for each in clips[66:]]
    assert word_error_rate(trial.outputs) == 0
    assert trial.layer_weights[TELLING_LAYER] > 0.55


def test_se_beats_the_noisy_input(tmp_path):
    trial = only_trial(tmp_path, "se", samples=9600, updates=8, batch_size=2, learning_rates=[3e-3])
    assert mean(trial, "pesq") > mean(trial, "input_pesq") + 0.5


def test_ss_separates_sources_that_come_in_either_order(tmp_path):
    trial = only_trial(tmp_path, "ss", updates=15, learning_rates=[3e-3])
    assert mean(trial, "si_sdri") > 10
