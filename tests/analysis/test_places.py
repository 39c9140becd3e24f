import pytest

from harness.analysis.derive import derive
from harness.analysis.places import outclassed_by, places
from tests.samples import sample_results


def copies(results, sources):
    """A run of the models at those positions, under the names given."""
    models = [results.models[index].model_copy(update={"name": n}) for n, index in sources.items()]
    return derive(results.model_copy(update={"models": models}))


@pytest.mark.parametrize("probes", [True, "linear"])
def test_equal_models_tie_in_any_order(probes):
    results = sample_results(2, probes=probes)
    for names in ("abc", "cab"):
        run = copies(results, dict.fromkeys(names, 1))
        assert list(places(run, names).items()) == [("a", 1), ("b", 1), ("c", 1)]
        assert not any(outclassed_by(run, names).values())


def test_only_what_is_clearly_worse_on_every_task_is_outclassed():
    results = sample_results(2, seeds=3)
    good, bad = results.models[1].probes, results.models[0].probes
    mixed = results.models[1].model_copy(update={"probes": bad | {"ss": good["ss"]}})
    results = results.model_copy(update={"models": [*results.models, mixed]})
    run = copies(results, {"bad": 0, "good": 1, "mixed": 2})
    field = ["bad", "mixed", "good"]
    assert outclassed_by(run, field) == {"bad": ["good"], "mixed": [], "good": []}
    assert places(run, field) == {"good": 1, "mixed": 2, "bad": 3}
