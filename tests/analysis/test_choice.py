import numpy as np
import pytest
from scipy.special import ndtr, ndtri

from harness.analysis.choice import provisional_choice
from harness.analysis.compare import compare
from harness.analysis.derive import derive
from harness.analysis.differences import differences
from harness.archive.figures import check_figures
from harness.contract.linear import LinearResult, StateResult
from harness.contract.probes import Output
from tests.analysis.simulated import derived, own_task
from tests.samples import with_model


def simulated(truths, groups=20, each=20, seed=0, *, dev_groups=None, alike=0.8):
    """`truths` holds each model's true accuracies, by state. Without `dev_groups`, cross-validated.

    Then dev is the tested clips themselves, with nearly the same luck: the worst case for a bound.
    `alike` is the share of their luck that all states have in common.
    """
    random = np.random.default_rng(seed)

    def luck(count):
        by_group = random.normal(size=(count, 1))
        return (0.3**0.5 * by_group + 0.7**0.5 * random.normal(size=(count, each))).ravel()

    count = dev_groups or groups
    common, common_on_dev, results = luck(groups), luck(count), {}
    for name, accuracies in truths.items():
        states = []
        for accuracy in accuracies:
            test = alike**0.5 * common + (1 - alike) ** 0.5 * luck(groups)
            dev = alike**0.5 * common_on_dev + (1 - alike) ** 0.5 * luck(count)
            dev = dev if dev_groups else 0.98 * test + 0.2 * luck(groups)
            hits, dev_hits = (100.0 * (own < ndtri(accuracy / 100)) for own in (test, dev))
            state = StateResult(
                dev_loss=[ndtr(dev - ndtri(accuracy / 100)).mean()],
                penalty=[1],
                shares=hits.tolist(),
                dev_shares=dev_hits.reshape(count, each).sum(1).tolist(),
            )
            states.append(state)
        chosen = min(range(len(states)), key=lambda state: states[state].dev_loss)
        results[name] = LinearResult(
            states=states,
            chosen=[chosen],
            outputs=[
                Output(id=str(at), reference=str(at % 10), hypothesis=str(at % 10) * bool(hit))
                for at, hit in enumerate(states[chosen].shares)
            ],
            featureless=[100 * (at % 10 == 0) for at in range(groups * each)],
            dev_featureless=[10 * each] * count,
            dev_weights=[each] * count,
        )
    folds = 1 if dev_groups else 5
    sizes = [{"train": 999, "dev": count * each // folds, "test": groups * each // folds}] * folds
    units = {str(at): str(at // each) for at in range(groups * each)}
    return derived(own_task(units, sizes, metrics=["accuracy"]), results)


def picked(results):
    return results.choice["t"].model, results.choice["t"].state


def with_probe(results, index, **changes):
    probe = results.models[index].linear_probes["t"].model_copy(update=changes)
    return derive(with_model(results, index, linear_probes={"t": probe}))


@pytest.fixture(scope="module")
def results():
    return simulated({"a": [40, 60, 70, 90, 90], "b": [50, 80, 90, 90]}, 40, alike=0.999)


def test_it_is_the_cheapest_of_the_tied_with_that_states_own_figures(results):
    choice, layers = results.choice["t"], results.models[1].layers["t"]
    assert picked(results) == ("b", 2)
    assert layers.macs_per_clip == [2, 12, 22, 32]
    assert (choice.macs_per_clip, choice.value) == (22, layers.test[2])
    assert (choice.interval, choice.real_time_factor) == (layers.intervals[2], None)
    assert 0 < choice.may_be_worse_by < 2
    timed = with_probe(results, 1, state_real_time_factors=[0.1, 0.2, 0.3, 0.4])
    assert timed.choice["t"].real_time_factor == 0.3


def test_the_test_moves_the_bound_but_not_the_choice(results):
    states = list(results.models[1].linear_probes["t"].states)
    states[2] = states[2].model_copy(update={"shares": states[0].shares})
    changed = with_probe(results, 1, states=states)
    assert picked(changed) == ("b", 2)
    assert changed.choice["t"].may_be_worse_by > 35


def test_a_control_is_never_chosen_and_nothing_is_where_nothing_was_learned(results):
    assert picked(derive(with_model(results, 1, random_weights=True))) == ("a", 3)
    assert simulated({"a": [10, 10], "b": [10]}).choice == {}


def test_too_few_groups_give_a_choice_only_to_whoever_asks():
    pilot = simulated({"a": [50, 95]}, groups=2)
    assert (pilot.models[0].too_few_to_tell, pilot.choice) == (["t"], {})
    assert provisional_choice(pilot, "t").state == 1
    assert provisional_choice(simulated({"a": [5]}), "t") is None


def test_a_run_that_recorded_no_dev_has_no_choice(results):
    assert with_probe(with_probe(results, 0, dev_weights=[]), 1, dev_weights=[]).choice == {}


@pytest.mark.parametrize("dev_groups", [1, 2, 3])
def test_a_small_dev_lets_nothing_far_worse_through_as_tied(dev_groups):
    runs = [simulated({"a": [65, 90]}, each=10, seed=s, dev_groups=dev_groups) for s in range(40)]
    assert not any(run.choice["t"].state < run.choice["t"].best_state for run in runs)


def test_compare_chooses_anew_verify_again_and_reproduce_compares_the_costs(results):
    first, second = (derive(results.model_copy(update={"models": [m]})) for m in results.models)
    assert picked(first) == ("a", 3)
    assert compare([("1", first), ("2", second)]).groups[0].results.choice == results.choice

    forged = {"t": results.choice["t"].model_copy(update={"state": 1})}
    faults = check_figures(
        results.model_copy(update={"choice": forged, "tasks": one_fold(results)})
    )
    assert "choice.t.state: recorded 1, recomputed 2" in faults

    dearer = with_probe(results, 1, state_macs=[1601, 9600, 17600, 25600])
    moved = [row.figure for row in differences(results, dearer).rows if row.verdict == "different"]
    assert moved == ["t MACs to state 0"]


def one_fold(results):
    sizes = [{"train": 999, "dev": 800, "test": 800}]
    return {"t": results.tasks["t"].model_copy(update={"sizes": sizes})}


def near_ties(seed):
    """Whether the bound held, or None if nothing was chosen."""
    random = np.random.default_rng(seed)
    groups, states = random.choice([4, 6, 10, 40]), random.choice([2, 6, 13])
    level, gap = random.uniform(60, 92), random.uniform(0, 30) / groups**0.5
    # One state is a little better than all the others, of which one will be lucky.
    truths = level - gap * random.uniform(seed % 2, 1, (2, states))
    truths[0, -1] = level
    models = dict(zip("ab", truths, strict=True))
    dev_groups = random.choice([None, None, 3, 20])
    alike = random.choice([0, 0.5, 0.9])
    choice = simulated(models, groups, 10, seed, dev_groups=dev_groups, alike=alike).choice.get("t")
    return choice and level - models[choice.model][choice.state] <= choice.may_be_worse_by


def test_the_bound_holds_among_near_ties():
    held = [each for each in map(near_ties, range(200)) if each is not None]
    assert len(held) > 150
    assert np.mean(held) >= 0.93


def test_the_bound_holds_where_the_luckiest_of_many_states_hides_the_best():
    truths = {"a": [66] * 12 + [75], "b": [66] * 13, "c": [66] * 13}
    choices = [simulated(truths, 40, 10, seed, alike=0).choice["t"] for seed in range(120)]
    held = [75 - truths[each.model][each.state] <= each.may_be_worse_by for each in choices]
    assert np.mean(held) >= 0.93


def with_budget(results, macs):
    settings = results.settings.model_copy(update={"max_macs": macs})
    return derive(results.model_copy(update={"settings": settings}))


def test_a_baseline_over_the_budget_is_not_chosen():
    results = simulated({"a": [50], "b": [90]})
    (cheap,), (dear,) = (model.layers["t"].macs_per_clip for model in results.models)
    assert cheap < dear
    assert picked(with_budget(results, int(dear))) == ("b", 0)
    assert picked(with_budget(results, int(cheap))) == ("a", 0)
    assert with_budget(simulated({"a": [50, 90]}), 1).choice == {}


@pytest.mark.parametrize(("budgets", "kept"), [((50, 90), 90), ((90, 50), 90), ((1, None), None)])
def test_a_comparison_claims_only_a_budget_that_all_its_runs_kept(results, budgets, kept):
    runs = [
        (model.name, with_budget(results.model_copy(update={"models": [model]}), macs))
        for model, macs in zip(results.models, budgets, strict=True)
    ]
    merged = compare(runs).groups[0].results
    assert (merged.settings.max_macs, merged.choice) == (kept, results.choice)
