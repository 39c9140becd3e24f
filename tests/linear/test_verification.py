from itertools import combinations

import numpy as np
import pytest
import torch
from scipy.linalg import fractional_matrix_power
from scipy.optimize import brentq
from sklearn.metrics import roc_curve

from harness.contract.linear import Fold
from harness.contract.probes import DIFFERENT, SAME, Example
from harness.worker.fitting.shared_progress import SharedProgress
from harness.worker.fitting.stored import Stored
from harness.worker.linear import pooled
from harness.worker.linear.verification import Verification
from tests.linear.problems import TELLING, labelled, linear_job, run, value

SPEAKERS = [f"speaker {number // 5}" for number in range(90)]


def trials_job(folder, **options):
    """Six speakers each train, serve as dev and are tested. Also the telling state's rows."""
    clips = labelled(SPEAKERS, **options)
    # What varies within a speaker lies mostly along one direction.
    for clip, size in zip(clips, np.random.default_rng(1).normal(size=90), strict=True):
        clip.states[:] += 2 * size
    job = linear_job(folder, "verification", clips, form="pooled")
    pairs = [*combinations(range(30, 60), 2), *combinations(range(60, 90), 2)]
    trials = [
        Example(
            id=f"{a}+{b}", label=SAME if a // 5 == b // 5 else DIFFERENT, pair=(f"u{a}", f"u{b}")
        )
        for a, b in pairs
    ]
    fold = Fold(train=range(30), dev=range(30, 465), test=range(465, 900))
    rows = np.array([clip.states[min(TELLING, len(clip.states) - 1), 0] for clip in clips], "f4")
    examples = job.examples[:30] + trials
    return job.model_copy(update={"examples": examples, "folds": [fold]}), rows.astype(float)


def cosines(rows, penalty):
    rows = (rows - rows[:30].mean(0)) / rows[:30].std(0)
    residuals = rows[:30] - rows[:30].reshape(6, 5, -1).mean(1).repeat(5, 0)
    within = np.cov(residuals.T, bias=True) + penalty * np.eye(rows.shape[1])
    whitened = rows[60:] @ fractional_matrix_power(within, -0.5).real
    whitened /= np.linalg.norm(whitened, axis=1, keepdims=True)
    return (whitened @ whitened.T)[np.triu_indices(30, 1)]


@pytest.mark.parametrize("width", [12, 100])
def test_the_eer_is_that_of_whitened_cosines_by_an_independent_calculation(
    tmp_path, monkeypatch, width
):
    monkeypatch.setattr(pooled, "BATCH", 16)
    job, rows = trials_job(tmp_path, layers=1, width=width, strength=3 / width**0.5)
    result = run(job)
    expected = cosines(rows, result.states[0].penalty[0])
    scores = [each.values["prediction"] for each in result.outputs]
    assert np.corrcoef(scores, expected)[0, 1] == pytest.approx(1, abs=1e-9)
    false_alarms, hits, _ = roc_curve([each.label == SAME for each in job.examples[465:]], expected)
    eer = brentq(lambda rate: 1 - rate - np.interp(rate, false_alarms, hits), 0, 1)
    assert 0.05 < eer < 0.45
    assert value(job, result) == pytest.approx(100 * eer)


def test_dev_finds_the_telling_state_and_no_features_give_chance(tmp_path):
    job, _ = trials_job(tmp_path)
    result = run(job)
    assert result.chosen == [TELLING]
    assert value(job, result, result.featureless) == pytest.approx(50)


def test_the_final_probe_gives_embeddings_whose_products_are_the_cosines(tmp_path):
    job, rows = trials_job(tmp_path, layers=1)
    final = Verification(job, Stored(job), SharedProgress("probing", 1)).fit_all(0)
    embeddings = final.scores(torch.tensor(rows[60:]).float()).numpy()
    products = (embeddings @ embeddings.T)[np.triu_indices(30, 1)]
    assert products == pytest.approx(cosines(rows, run(job).states[0].penalty[0]), abs=1e-5)
