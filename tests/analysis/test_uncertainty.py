import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from harness.analysis.uncertainty import Jackknife, standings
from harness.tasks.metrics import METRICS

ASSUMED = METRICS["accuracy"].training_noise


def estimate(values, speakers=None, assumed=0):
    """`values` is [seeds, utterances]; by default each utterance has a speaker of its own."""
    values = np.atleast_2d(values)
    heard = speakers or [[index] for index in range(values.shape[1])]
    jackknife = Jackknife(heard, 1 + max(map(max, heard)))
    shares = np.stack([values, np.ones_like(values)], axis=-1)
    return jackknife.estimate(METRICS["si_sdri"], shares, "task", assumed)


def table(direction=1, **models):
    rows = standings({name: estimate(values) for name, values in models.items()}, direction)
    return {row.model: row for row in rows}


@pytest.fixture
def noise():
    generator = np.random.default_rng(0)
    return lambda: generator.normal(size=400)


def test_the_interval_of_a_mean_is_students_over_the_speakers_means(noise):
    values = noise()
    means = values.reshape(8, 50).mean(axis=1)
    found = estimate(values, [[index // 50] for index in range(400)]).interval()
    assert (found.low, found.high) == pytest.approx(
        stats.ttest_1samp(means, 0).confidence_interval()
    )


def test_the_spread_over_a_few_seeds_gives_students_interval():
    means = np.array([1.0, 2.0, 6.0])
    found = estimate(np.repeat(means[:, None], 40, axis=1)).interval()
    assert (found.low, found.high) == pytest.approx(
        stats.ttest_1samp(means, 0).confidence_interval()
    )


def test_pairing_finds_a_small_steady_lead_that_the_intervals_hide(noise):
    values = noise()
    rows = table(a=values, b=values + 0.01)
    assert rows["b"].interval.low < rows["a"].interval.high
    assert (rows["b"].rank, rows["a"].rank) == (1, 2)
    assert table(-1, a=values, b=values + 0.01)["a"].rank == 1


def test_a_collapse_on_one_speaker_does_not_hide_a_steady_lead(noise):
    values, lead = noise()[:40], 0.05 + 0.1 * noise()[:40]
    lead[0] = 10
    assert stats.ttest_1samp(lead, 0).pvalue > 0.05
    assert table(a=values, b=values + lead)["a"].rank == 2
    assert table(a=values, b=values + (lead == 10))["a"].rank == 1


@pytest.mark.parametrize("speakers", [12, 40])
def test_equal_linear_probes_are_seldom_called_different_even_if_they_collapse(speakers):
    losses = np.random.default_rng(0).lognormal(0, 1.5, (2000, 2, speakers))
    pairs = (map(estimate, pair) for pair in losses)
    assert np.mean([a.beats(b, 1) or b.beats(a, 1) for a, b in pairs]) <= 0.07


def test_a_lead_within_the_noise_is_a_tie(noise):
    a, b = noise(), noise()
    rows = table(a=a - a.mean(), b=b - b.mean() + 0.01, same=a - a.mean(), low=a - 1)
    assert [row.rank for row in rows.values()] == [1, 1, 1, 4]
    assert rows["a"].tied_with == ["b", "same"]


@given(st.permutations(range(5)))
def test_standings_do_not_depend_on_the_order_of_the_models(order):
    values = np.random.default_rng(0).normal([[0], [0], [0.2], [0.4], [3]], size=(5, 50))
    values[1] = values[0]
    named = [(str(index), estimate(row)) for index, row in enumerate(values)]
    assert standings(dict(named[index] for index in order), 1) == standings(dict(named), 1)


def called_different(seeds, by_speaker, by_training, lead=0, mixtures=False, runs=600):
    """The share of runs in which two models are told apart, on 8 speakers of unequal shares."""
    random = np.random.default_rng(seeds)
    first = np.repeat(np.arange(8), [8, 10, 12, 14, 16, 20, 30, 40])
    second = (first + random.integers(1, 8, len(first))) % 8
    heard = np.stack([first, second][: 1 + mixtures], axis=1)
    speakers = heard.tolist()

    def model(level):
        values = random.normal(level, 10, (seeds, len(first)))
        values += random.normal(0, by_speaker, 8)[heard].sum(axis=1)
        return estimate(values + random.normal(0, by_training, (seeds, 1)), speakers, ASSUMED)

    pairs = ((model(lead), model(0)) for _ in range(runs))
    return np.mean([a.beats(b, 1) or b.beats(a, 1) for a, b in pairs])


@pytest.mark.parametrize("seeds", [1, 2, 3, 5])
@pytest.mark.parametrize(
    ("by_speaker", "by_training", "mixtures"),
    [(0, 0, False), (15, 0, False), (15, 0, True), (0, 1.4 * ASSUMED, False), (5, ASSUMED, False)],
)
def test_equal_models_are_seldom_called_different(seeds, by_speaker, by_training, mixtures):
    assert called_different(seeds, by_speaker, by_training, mixtures=mixtures) <= 0.07


@pytest.mark.parametrize("seeds", [2, 3, 5])
def test_several_seeds_need_no_assumption_about_training(seeds):
    assert called_different(seeds, 0, 10 * ASSUMED) <= 0.07


@pytest.mark.parametrize("seeds", [1, 3, 5])
def test_a_real_lead_is_found(seeds):
    assert called_different(seeds, 3, ASSUMED, lead=25, runs=100) >= 0.95
