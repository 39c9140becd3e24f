"""The metrics of regression and verification, and their jackknife."""

import numpy as np
import pytest
from scipy import stats

from harness.analysis.uncertainty import Jackknife
from harness.contract.probes import Output
from harness.tasks.metrics import METRICS

PLAIN = {
    "rmse": lambda y, p: np.sqrt(np.mean((y - p) ** 2)),
    "mae": lambda y, p: np.mean(np.abs(y - p)),
    "pearson": lambda y, p: stats.pearsonr(y, p).statistic,
    "spearman": lambda y, p: stats.spearmanr(y, p).statistic,
    "ccc": lambda y, p: (
        2 * np.cov(y, p, bias=True)[0, 1] / (y.var() + p.var() + (y.mean() - p.mean()) ** 2)
    ),
}


def outputs(truths, predictions):
    pairs = enumerate(zip(truths, predictions, strict=True))
    return [Output(id=str(n), values={"truth": y, "prediction": p}) for n, (y, p) in pairs]


def estimate(name, truths, predictions, units):
    shares = np.array([METRICS[name].measure(outputs(truths, predictions))], float)
    return Jackknife(units, 1 + max(map(max, units))).estimate(METRICS[name], shares)


def ages(random, speakers=20, each=6):
    age = random.integers(20, 60, speakers).repeat(each).astype(float)
    guess = 0.7 * age + 15 + random.normal(0, 6, speakers).repeat(each)
    return age, guess + random.normal(0, 4, len(age)), np.arange(len(age))[:, None] // each


def plain_eer(same, scores):
    thresholds = np.r_[np.inf, np.unique(scores)[::-1]]
    alarms, hits = ((scores[same == k] >= thresholds[:, None]).mean(1) for k in (0, 1))
    return 100 * np.interp(1, alarms + hits, alarms)


@pytest.mark.parametrize("name", PLAIN)
@pytest.mark.parametrize(("unit", "offset"), [(1, 0), (1e-9, 0), (1, 1e7)])
def test_regression_metrics_are_the_textbooks_in_any_unit(name, unit, offset):
    age, guess, _ = (unit * each + offset for each in ages(np.random.default_rng(0)))
    assert METRICS[name].value(outputs(age, guess)) == pytest.approx(PLAIN[name](age, guess))


@pytest.mark.parametrize("name", ["pearson", "spearman", "ccc"])
def test_a_constant_answer_has_no_correlation(name):
    age, _, speakers = ages(np.random.default_rng(0))
    found = estimate(name, age, np.full_like(age, 33.3), speakers.tolist()).interval()
    assert (found.low, found.high) == pytest.approx((0, 0), abs=1e-6)


@pytest.mark.parametrize("name", PLAIN)
def test_the_interval_is_that_of_really_leaving_each_speaker_out(name):
    age, guess, speakers = ages(np.random.default_rng(1))
    kept = (speakers[:, 0] != speaker for speaker in range(20))
    moves = np.array([PLAIN[name](age[k], guess[k]) for k in kept]) - PLAIN[name](age, guess)
    found = estimate(name, age, guess, speakers.tolist())
    margin = stats.t.ppf(0.975, 19) * np.sqrt(moves @ moves * 19 / 20)
    # Ranks are kept as they were among all the speakers.
    closeness = 0.15 if name == "spearman" else 1e-5
    assert found.interval().high - found.value == pytest.approx(margin, rel=closeness)


@pytest.mark.parametrize("unit", [1, 1e-12])
def test_a_lead_in_rmse_is_found_in_any_unit(unit):
    age, guess, speakers = ages(np.random.default_rng(0))
    worse, better = (
        estimate("rmse", unit * age, unit * each, speakers.tolist())
        for each in (guess, 0.9 * guess + 0.1 * age)
    )
    assert better.beats(worse, -1)
    assert not better.beats(better, -1)


@pytest.mark.parametrize("decimals", [0, 1, 9])
@pytest.mark.parametrize("seed", range(5))
def test_the_equal_error_rate_is_where_the_roc_crosses_the_diagonal(seed, decimals):
    random = np.random.default_rng(seed)
    same = (random.random(80) < 0.3).astype(float)
    scores = random.normal(seed * same).round(decimals)
    assert METRICS["eer"].value(outputs(same, scores)) == pytest.approx(plain_eer(same, scores))


@pytest.mark.parametrize(
    ("same", "scores", "eer"),
    [([1, 0, 0], [0, 0, 0], 50), ([1, 0], [2, 1], 0), ([1, 0], [1, 2], 100), ([1], [1], None)],
)
def test_the_equal_error_rate_at_its_edges(same, scores, eer):
    assert METRICS["eer"].value(outputs(same, scores)) == eer


def test_the_equal_error_rates_interval_holds_the_truth_though_trials_share_speakers():
    random, held = np.random.default_rng(0), []
    truth = 100 * stats.norm.cdf(-1)
    for _ in range(100):
        one, same = np.arange(400) % 20, np.arange(400) // 200
        other = np.where(same, one, (one + random.integers(1, 20, 400)) % 20)
        sheep, wolves = random.normal(0, 0.5, (2, 20))
        voices = np.where(same, 2 + sheep[one], (wolves[one] + wolves[other]) / 2**0.5)
        scores = voices + random.normal(0, 0.75**0.5, 400)
        found = estimate("eer", same, scores, list(map(set, zip(one, other, strict=True))))
        held.append(found.interval().low <= truth <= found.interval().high)
    assert np.mean(held) >= 0.9
