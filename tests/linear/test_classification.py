import math

import numpy as np
import pytest

from harness.contract.linear import Fold
from harness.tasks.metrics import METRICS
from harness.worker.linear import pooled
from tests.linear.problems import labelled, linear_job, run, value


def classify(folder, clips, **settings):
    job = linear_job(folder, "classification", clips, form="pooled", **settings)
    return job, run(job)


def split(train, dev, test):
    positions = list(range(train + dev + test))
    return [Fold(train=positions[:train], dev=positions[train:-test], test=positions[-test:])]


@pytest.mark.parametrize("width", [12, 200])
def test_it_is_the_textbook_discriminant_with_few_dimensions_or_many(tmp_path, monkeypatch, width):
    monkeypatch.setattr(pooled, "BATCH", 16)
    clips = labelled("abc" * 50, strength=1.5 / width**0.5, layers=1, width=width)
    _, result = classify(tmp_path, clips, folds=split(60, 30, 60))
    rows = np.array([clip.states[0, 0] for clip in clips])
    rows = (rows - rows[:60].mean(0)) / rows[:60].std(0)
    means = rows[:60].reshape(20, 3, width).mean(0)
    within = np.cov((rows[:60] - np.tile(means, (20, 1))).T, bias=True)
    inverse = np.linalg.inv(within + result.states[0].penalty[0] * np.eye(width))
    offsets = rows[90:, None] - means
    nearest = ((offsets @ inverse) * offsets).sum(2).argmin(1)
    assert [output.hypothesis for output in result.outputs] == ["abc"[each] for each in nearest]


def test_confidence_is_the_probability_of_the_answer(tmp_path):
    _, result = classify(tmp_path, labelled("ab" * 60, strength=0.2, layers=1))
    for output in result.outputs:
        of_truth = 2 ** -output.values["bits"]
        assert output.values["confidence"] == pytest.approx(max(of_truth, 1 - of_truth), abs=1e-4)


def test_a_rare_class_is_not_given_up_where_balanced_accuracy_decides(tmp_path):
    clips = labelled((["common"] * 18 + ["rare"]) * 40, strength=0.3, layers=1)
    job, balanced = classify(tmp_path / "balanced", clips)
    _, plain = classify(tmp_path / "plain", clips, metric="bits_per_label")
    assert value(job, balanced, balanced.featureless) == pytest.approx(50)
    assert value(job, balanced) > value(job, plain) + 5
    assert METRICS["accuracy"].value(plain.outputs) > METRICS["accuracy"].value(balanced.outputs)


def test_classes_that_training_or_dev_lacks(tmp_path):
    clips = labelled("abc" * 10 + "aabbx" + "abcx", strength=3, layers=1)
    *known, unknown = classify(tmp_path, clips, folds=split(30, 5, 4))[1].outputs
    assert [output.hypothesis for output in known] == list("abc")
    assert unknown.values["bits"] == pytest.approx(math.log2(31))
    assert "not in the training data" in unknown.problem


def test_a_dev_set_of_unknown_classes_leaves_the_likeliest_answer(tmp_path):
    clips = labelled("abc" * 10 + "xx" + "abc", strength=3, layers=1)
    job, result = classify(tmp_path, clips, folds=split(30, 2, 3))
    assert value(job, result) == pytest.approx(100)


def test_a_tiny_dev_set_makes_no_useless_state_sure(tmp_path):
    clips = labelled("ab" * 111, strength=0, layers=13)
    job, result = classify(tmp_path, clips, folds=split(20, 2, 200), metric="bits_per_label")
    assert value(job, result) < 1.3


def test_faultless_probes_still_differ_in_their_loss(tmp_path):
    losses = []
    for strength in (1.5, 2, 4):
        clips = labelled("abcde" * 40, strength=strength, layers=1, width=64)
        job, result = classify(tmp_path / str(strength), clips, metric="bits_per_label")
        assert METRICS["accuracy"].value(result.outputs) == 100
        losses.append(value(job, result))
    assert losses[0] > losses[1] > losses[2] > 0


def test_one_recording_unlike_any_in_training_does_not_decide_the_loss(tmp_path):
    clips = labelled("abc" * 60, strength=2, layers=1)
    job, usual = classify(tmp_path / "a", clips, folds=split(60, 30, 90), metric="bits_per_label")
    clips[-1].states[:] = 1e5 * clips[-2].states
    _, odd = classify(tmp_path / "b", clips, folds=split(60, 30, 90), metric="bits_per_label")
    assert odd.outputs[-1].hypothesis != odd.outputs[-1].reference
    assert value(job, usual) < value(job, odd) < value(job, usual) + 0.25
