"""What may be claimed of the user's own data."""

from itertools import combinations_with_replacement

import numpy as np
import pytest

from harness.analysis.derive import derive
from harness.analysis.differences import differences
from harness.archive.figures import check_figures
from harness.contract.linear import LinearResult, StateResult
from harness.contract.probes import Output
from harness.tasks.metrics import METRICS
from tests.analysis.simulated import (
    claims_something,
    derived,
    holds,
    own_task,
    probed,
    with_random_labels,
)
from tests.samples import with_model

FOLDS = [{"train": 1, "dev": 1, "test": 1}] * 5


@pytest.fixture(autouse=True)
def _one_core(monkeypatch):
    monkeypatch.setenv("HARNESS_CORES", "1")


def answered(labels, groups, *guesses, **fields):
    """A run with a model for each list of guesses."""
    results = {}
    for index, own in enumerate(guesses):
        pairs = enumerate(zip(labels, own, strict=True))
        outputs = [Output(id=str(n), reference=str(a), hypothesis=str(b)) for n, (a, b) in pairs]
        shares = [above for above, _ in METRICS["balanced_accuracy"].measure(outputs)]
        state = StateResult(dev_loss=[0], penalty=[1], shares=shares)
        results[f"m{index}"] = LinearResult(
            states=[state], chosen=[0], outputs=outputs, featureless=[0] * len(shares)
        )
    return derived(
        own_task(dict(zip(ids(labels), map(str, groups), strict=True)), FOLDS, **fields), results
    )


def ids(items):
    return list(map(str, range(len(items))))


def verdict(results):
    model = results.models[0]
    assert not (model.learned_nothing and model.too_few_to_tell)
    return "nothing" if model.learned_nothing else "too few" if model.too_few_to_tell else "learned"


def interval(results):
    found = results.ranking.standings["t_balanced_accuracy"][0].interval
    return found.low, found.high


def test_random_labels_of_grouped_data_seldom_give_a_claim(tmp_path):
    runs = [with_random_labels(tmp_path / str(seed), seed, models=2) for seed in range(30)]
    assert np.mean([claims_something(results) for results, _ in runs]) <= 0.07
    assert np.mean([holds(*each) for each in runs]) >= 0.9


def test_a_random_number_for_each_group_seldom_gives_a_claim(tmp_path):
    runs = (with_random_labels(tmp_path / str(n), n, 2, "regression")[0] for n in range(20))
    assert np.mean(list(map(claims_something, runs))) <= 0.07


def test_a_regression_is_ranked_chosen_and_reproduced_alike_in_any_unit(tmp_path):
    random, groups = np.random.default_rng(0), np.arange(24).repeat(5)
    ages, voices = random.uniform(20, 70, 24), random.normal(size=(3, 24, 6))
    voices[1:, :, 0] = ages + random.normal(0, 4, 24)
    features = {"good": voices[:, groups], "poor": voices[:1, groups]}
    years, eons = (
        probed(tmp_path / str(unit), unit * ages[groups], groups, features, kind="regression")
        for unit in (1, 1e-9)
    )
    assert [model.not_shown_to_learn("t") for model in eons.models] == [False, True]
    assert [each.rank for each in eons.ranking.standings["t_rmse"]] == [1, 2]
    assert (eons.choice["t"].model, eons.choice["t"].state) == ("good", years.choice["t"].state)
    assert eons.choice["t"].may_be_worse_by == pytest.approx(
        1e-9 * years.choice["t"].may_be_worse_by, rel=1e-4, abs=0
    )
    for run in years, eons:
        assert not list(check_figures(run))
        figures = run.models[0].tasks["t"]
        for factor, reproduced in (1.005, True), (1.2, False):
            again = with_model(run, 0, tasks={"t": figures | {"rmse": factor * figures["rmse"]}})
            assert differences(run, again).reproduced == reproduced


@pytest.mark.parametrize(("speakers", "by_speaker"), [(12, True), (4, False)])
def test_labels_that_the_features_tell_are_learned(tmp_path, speakers, by_speaker):
    random, groups = np.random.default_rng(0), np.arange(speakers).repeat(16)
    labels = groups % 2 if by_speaker else np.arange(len(groups)) % 8
    features = random.normal(size=(speakers, 16))[groups] + random.normal(size=(len(groups), 16))
    features += 3 * random.normal(size=(8, 16))[labels]
    results = probed(tmp_path, labels, groups, {"m": features[None]})
    assert verdict(results) == "learned"
    assert results.choice["t"].model == "m"


def test_a_class_that_is_one_voice_shows_nothing(tmp_path):
    random, groups = np.random.default_rng(0), np.arange(12).repeat(10)
    features = random.normal(size=(12, 40))[groups] + 0.1 * random.normal(size=(120, 40))
    results = probed(tmp_path, groups == 0, groups, {"m": features[None]})
    assert results.models[0].tasks["t"]["balanced_accuracy"] > 90
    assert verdict(results) == "too few"
    assert interval(results)[0] <= 50


def test_one_confounded_class_among_many_takes_only_its_own_share_of_the_claim():
    labels, groups = np.arange(400) % 10, np.arange(400) // 40
    results = answered(labels, groups, labels, confounded=ids(labels)[::10])
    assert verdict(results) == "learned"
    assert interval(results) == pytest.approx((90, 100))


@pytest.mark.parametrize("speakers", [1, 2, 3])
def test_a_few_speakers_who_say_two_words_are_too_few_however_alike_they_do(speakers):
    labels, groups = np.arange(20 * speakers) % 2, np.arange(speakers).repeat(20)
    for guesses in labels, np.where(np.arange(len(labels)) % 20, labels, 1), 0 * labels:
        results = answered(labels, groups, guesses, 1 - labels)
        assert verdict(results) == "too few"
        assert interval(results) == (0, 100)
        assert not claims_something(results)


def test_a_faultless_probe_has_an_interval_by_its_independent_answers():
    labels = np.arange(200) % 2
    by_clip, by_speaker = (answered(labels, np.arange(200) % n, labels) for n in (200, 20))
    assert verdict(by_clip) == verdict(by_speaker) == "learned"
    assert [*interval(by_clip), *interval(by_speaker)] == pytest.approx([98.5, 100, 85, 100])


def test_the_groups_are_the_unit_and_not_the_speakers_or_the_clips():
    groups = np.arange(12).repeat(40)
    labels = groups % 2
    guesses = np.where(groups < 8, labels, 1 - labels)
    speakers = {name: [name] for name in ids(labels)}
    assert verdict(answered(labels, ids(labels), guesses)) == "learned"
    results = answered(labels, groups, guesses, speakers=speakers)
    assert verdict(results) == "nothing"
    assert interval(results)[0] < 50


def test_the_luckiest_of_many_models_needs_a_clearer_lead_unless_another_has_one():
    labels = np.arange(400) % 2
    lucky = np.where(np.arange(400) < 228, labels, 1 - labels)
    crowd = [0 * labels] * 9
    assert verdict(answered(labels, ids(labels), lucky)) == "learned"
    assert verdict(answered(labels, ids(labels), lucky, *crowd)) == "too few"
    assert verdict(answered(labels, ids(labels), lucky, *crowd, labels)) == "learned"


def test_each_value_of_a_column_gets_the_figure_that_its_clips_would_get_alone():
    random = np.random.default_rng(0)
    labels, groups = random.integers(3, size=240), np.arange(12).repeat(20)
    guesses = np.where(random.random(240) < np.where(groups < 6, 0.9, 0.6), labels, 0)
    values = dict(zip(ids(labels), np.where(groups < 6, "f", "m").tolist(), strict=True))
    results = answered(labels, groups, guesses, by="sex", subgroups=values | {"239": "x"})
    found = results.models[0].subgroups["t"]
    alone = answered(labels[:120], groups[:120], guesses[:120])
    assert found["f"].value == pytest.approx(alone.models[0].tasks["t"]["balanced_accuracy"])
    assert (found["f"].interval.low, found["f"].interval.high) == pytest.approx(interval(alone))
    assert found["m"].interval.high < found["f"].value
    assert (found["x"].utterances, found["x"].interval) == (1, None)
    assert derive(results) == results


@pytest.mark.parametrize(("speakers", "expected"), [(3, "too few"), (12, "learned")])
def test_trials_go_by_their_speakers_and_verify_though_folds_chose_other_states(speakers, expected):
    random = np.random.default_rng(0)
    pairs = np.tile(list(combinations_with_replacement(range(speakers), 2)), (10, 1))
    same, names = pairs[:, 0] == pairs[:, 1], ids(pairs)
    outputs = [
        [
            Output(id=name, values={"truth": truth, "prediction": random.normal(3 * truth + shift)})
            for name, truth in zip(names, same.astype(float), strict=True)
        ]
        for shift in (0, 1)
    ]
    states = [
        StateResult(
            dev_loss=[state, 1 - state],
            penalty=[1, 1],
            shares=[above for above, _ in METRICS["eer"].measure(own)],
        )
        for state, own in enumerate(outputs)
    ]
    half = len(pairs) // 2
    result = LinearResult(
        states=states,
        chosen=[0, 1],
        outputs=outputs[0][:half] + outputs[1][half:],
        featureless=[50 * weight for _, weight in METRICS["eer"].measure(outputs[0])],
    )
    heard = dict(zip(names, pairs.astype(str).tolist(), strict=True))
    sizes = [{"train": 9, "dev": 9, "test": half}] * 2
    results = derived(own_task({}, sizes, "verification", speakers=heard), {"m": result})
    assert verdict(results) == expected
    assert not list(check_figures(results))


def test_a_few_speakers_of_many_words_show_learning_though_some_are_not_understood(tmp_path):
    random = np.random.default_rng(0)
    speakers, words = np.arange(6).repeat(24), np.tile(np.arange(6), 24)
    heard = np.eye(6)[words] + np.where(speakers < 3, 0.1, 2)[:, None] * random.normal(
        size=(1, 144, 6)
    )
    results = probed(tmp_path, words, speakers, dict.fromkeys("abc", heard))
    assert not results.models[0].not_shown_to_learn("t")
