import math

import numpy as np
import pytest

from harness.contract.linear import Fold
from harness.errors import InputError
from harness.tasks.metrics import METRICS
from harness.worker.linear import frames
from tests.linear.problems import linear_job, run, transcribed, value

ONE_FOLD = [Fold(train=list(range(12, 48)), dev=list(range(6, 12)), test=list(range(6)))]


def recognise(folder, clips, **settings):
    job = linear_job(folder, "recognition", clips, **{"folds": ONE_FOLD} | settings)
    return job, run(job)


@pytest.mark.parametrize(
    ("spelling", "symbols", "joiner"),
    [
        ("characters", "سلامی", ""),
        ("characters", "你好世界É", ""),
        ("tokens", ["aa", "a", "tʃ"], " "),
    ],
)
def test_any_script_is_spelled_back(tmp_path, spelling, symbols, joiner):
    clips = transcribed(symbols=symbols, joiner=joiner, strength=4, layers=1)
    _, result = recognise(tmp_path, clips, spelling=spelling)
    assert [output.hypothesis for output in result.outputs] == [clip.label for clip in clips[:6]]
    assert {output.values["symbols"] for output in result.outputs} == {8}


def test_hundreds_of_rare_symbols_and_useless_features_cost_what_no_features_do(tmp_path):
    symbols = [chr(0x4E00 + number) for number in range(1500)]
    clips = transcribed(100, symbols=symbols, strength=0, layers=1)
    folds = [Fold(train=list(range(20, 100)), dev=list(range(10, 20)), test=list(range(10)))]
    job, result = recognise(tmp_path, clips, spelling="characters", folds=folds)
    assert value(job, result) == pytest.approx(value(job, result, result.featureless), abs=0.1)
    assert value(job, result) < math.log2(1500) + 1


def test_an_unseen_symbol_is_an_error_of_finite_cost(tmp_path):
    clips = transcribed(strength=4, layers=1)
    clips[0].label = "ж" + clips[0].label[1:]
    strange, *others = recognise(tmp_path, clips)[1].outputs
    assert METRICS["cer"].value([strange]) == 100 / 8
    assert max(output.values["bits"] for output in others) + 3 < strange.values["bits"] < 100


@pytest.mark.parametrize("repeats", [2, 4, 8])
def test_a_slow_frame_spells_several_symbols(tmp_path, repeats):
    clips = transcribed(160, strength=4, layers=1, width=8)
    for clip in clips:
        clip.states = clip.states.reshape(1, -1, repeats * 8)
    folds = [Fold(train=list(range(20, 160)), dev=list(range(10, 20)), test=list(range(10)))]
    _, result = recognise(tmp_path, clips, stride=320 * repeats, folds=folds)
    assert result.frame_repeats == repeats
    assert METRICS["cer"].value(result.outputs) < 10


@pytest.mark.parametrize("faster", [2, 4])
def test_a_faster_model_with_the_same_information_gets_the_same_figure(tmp_path, faster):
    clips = transcribed(strength=0.8, layers=1)
    _, usual = recognise(tmp_path / "usual", clips)
    for clip in clips:
        clip.states = clip.states.reshape(1, 96, -1).repeat(faster // 2, axis=1)
    assert recognise(tmp_path / "fast", clips, stride=320 // faster)[1] == usual


def test_empty_and_overlong_transcripts_spoil_nothing(tmp_path):
    clips = transcribed(strength=4, layers=1)
    for position in (0, 6, 12):
        clips[position].label = "abc" * 20
        clips[position + 1].label = ""
        clips[position + 1].states = np.random.default_rng(0).normal(size=(1, 30, 24))
    overlong, empty, *others = recognise(tmp_path, clips)[1].outputs
    assert "more symbols than" in overlong.problem
    assert overlong.values["bits"] == pytest.approx(60 * math.log2(7))
    assert (empty.hypothesis, empty.values["symbols"]) == ("", 0)
    assert METRICS["cer"].value(others) == 0


@pytest.mark.parametrize(("label", "cause"), [("", "all empty"), ("abc" * 20, "more symbols than")])
def test_transcripts_that_can_teach_nothing_are_refused(tmp_path, label, cause):
    clips = transcribed(layers=1)
    for clip in clips:
        clip.label = label
    with pytest.raises(InputError, match=cause):
        recognise(tmp_path, clips)


def test_many_batches_learn_as_well_as_one(tmp_path, monkeypatch):
    job, whole = recognise(tmp_path, transcribed(strength=1, layers=1))
    monkeypatch.setattr(frames, "_BATCH_SAMPLES", 3 * 48 * 320)
    assert value(job, run(job)) == pytest.approx(value(job, whole), abs=0.01)
