"""The probes that are fitted on all the data."""

import numpy as np
import pytest
import torch

from harness.contract.linear import Fold
from harness.worker.fitting.confidence import confidence
from harness.worker.fitting.shared_progress import SharedProgress
from harness.worker.fitting.stored import Stored
from harness.worker.linear.classification import Classification
from harness.worker.linear.recognition import Recognition
from tests.linear.problems import TELLING, labelled, linear_job, transcribed


def fit_all(job):
    return Classification(job, Stored(job), SharedProgress("fitting", 1)).fit_all(TELLING)


def logs_of(probe, clips):
    return probe.scores(torch.tensor(np.array([clip.states[TELLING, 0] for clip in clips])).float())


def test_a_classifier_is_right_as_often_as_it_says_on_new_clips(tmp_path):
    clips = labelled("abc" * 1200, strength=0.3)
    job = linear_job(tmp_path, "classification", clips[:600], form="pooled")
    probe = fit_all(job)
    confidences, answers = logs_of(probe, clips[600:]).exp().max(1)
    right = [probe.classes[n] == clip.label for n, clip in zip(answers, clips[600:], strict=True)]
    assert 0.6 < np.mean(right) < 0.9
    assert float(confidences.mean()) == pytest.approx(np.mean(right), abs=0.04)


def test_a_class_that_only_the_test_data_has_is_learned(tmp_path):
    clips = labelled("ab" * 20 + "x" * 15, strength=2)
    folds = [Fold(train=list(range(30)), dev=list(range(30, 40)), test=list(range(40, 50)))]
    job = linear_job(tmp_path, "classification", clips[:50], form="pooled", folds=folds)
    probe = fit_all(job)
    assert [probe.classes[n] for n in logs_of(probe, clips[50:]).argmax(1)] == ["x"] * 5


@pytest.mark.parametrize("stride", [160, 320, 640])
def test_a_recogniser_is_that_of_a_fold_that_trains_on_everything(tmp_path, stride):
    folds = [Fold(train=list(range(24)), dev=list(range(6, 12)), test=list(range(6)))]
    job = linear_job(tmp_path, "recognition", transcribed(24), stride=stride, folds=folds)
    stored = Stored(job)
    fitter = Recognition(job, stored, SharedProgress("fitting", 1))
    probe, (fit,) = fitter.fit_all(TELLING), fitter.fit(TELLING)
    for example, output in zip(job.examples[:6], fit.outputs, strict=True):
        (logs,) = probe.scores(stored.states(example)[None, TELLING].float())
        path = logs.argmax(1).unique_consecutive()
        assert "".join(probe.classes[number] for number in path) == output.hypothesis != ""
        assert confidence(logs, 0) == pytest.approx(output.values["confidence"], abs=2e-4)
