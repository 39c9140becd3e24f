from dataclasses import replace

import numpy as np
import pytest
import torch
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from harness.contract.features import POOLED_FILE
from harness.worker.fitting.shared_progress import SharedProgress
from harness.worker.fitting.stored import Stored
from harness.worker.linear import pooled
from harness.worker.linear.regression import PENALTIES, Regression
from tests.linear.problems import TELLING, labelled, linear_job, run, value


def aged(folder, width, layers=1):
    """The job, the telling state's rows and the ages."""
    clips = labelled("abcdefgh" * 15, width=width, layers=layers)
    rows = np.array([clip.states[min(TELLING, layers - 1), 0] for clip in clips], "f4")
    ages = 40 + 3 * rows[:, :6].sum(1, dtype=float) + np.random.default_rng(1).normal(size=120)
    clips = [replace(clip, label=repr(age)) for clip, age in zip(clips, ages.tolist(), strict=True)]
    return linear_job(folder, "regression", clips, form="pooled"), rows.astype(float), ages


def ridge(rows, ages, penalty):
    return make_pipeline(StandardScaler(), Ridge(penalty * len(rows))).fit(rows, ages)


def dev_errors(fold, rows, ages):
    fitted = (ridge(rows[fold.train], ages[fold.train], penalty) for penalty in PENALTIES)
    return [np.mean((each.predict(rows[fold.dev]) - ages[fold.dev]) ** 2) for each in fitted]


@pytest.mark.parametrize("width", [12, 200])
def test_it_is_scikit_learns_ridge_with_the_penalty_that_dev_prefers(tmp_path, monkeypatch, width):
    monkeypatch.setattr(pooled, "BATCH", 16)
    job, rows, ages = aged(tmp_path, width)
    result, expected = run(job), []
    for number, fold in enumerate(job.folds):
        errors = dev_errors(fold, rows, ages)
        penalty = PENALTIES[np.argmin(errors)]
        assert result.states[0].penalty[number] == penalty
        assert result.states[0].dev_loss[number] == pytest.approx(min(errors))
        expected += list(
            ridge(rows[fold.train], ages[fold.train], penalty).predict(rows[fold.test])
        )
    assert [each.values["prediction"] for each in result.outputs] == pytest.approx(expected)
    tested = [position for fold in job.folds for position in fold.test]
    assert [each.values["truth"] for each in result.outputs] == list(ages[tested])


def test_dev_finds_the_telling_state_and_no_features_give_the_training_mean(tmp_path):
    job, _, ages = aged(tmp_path, 12, layers=3)
    result = run(job)
    assert set(result.chosen) == {TELLING}
    errors = [ages[fold.test] - ages[fold.train].mean() for fold in job.folds]
    assert result.featureless == pytest.approx(np.concatenate(errors) ** 2)


def test_a_column_that_varies_only_in_test_wrecks_nothing(tmp_path):
    job, _, ages = aged(tmp_path, 12)
    features = np.load(job.features.path / POOLED_FILE)
    features[:, 0, -1] *= 1e-6
    features[0, 0, -1] = 1
    np.save(job.features.path / POOLED_FILE, features)
    assert value(job, run(job)) < ages.std() / 4


def test_the_final_probe_is_the_ridge_on_all_the_data(tmp_path):
    job, rows, ages = aged(tmp_path, 12)
    errors = np.sum([dev_errors(fold, rows, ages) for fold in job.folds], 0)
    final = Regression(job, Stored(job), SharedProgress("probing", 1)).fit_all(0)
    expected = ridge(rows, ages, PENALTIES[errors.argmin()]).predict(rows)
    assert final.scores(torch.tensor(rows).float())[:, 0].tolist() == pytest.approx(expected)
