"""Every figure of a run that follows from its per-utterance records."""

from collections import Counter

from harness.analysis.anchors import SavedAnchors, recorded_anchors
from harness.analysis.choice import choose
from harness.analysis.cost import summarise
from harness.analysis.estimates import TaskEstimates, estimates_by_task
from harness.analysis.evaluation_cost import evaluation_cost
from harness.analysis.ranking import rank_models
from harness.errors import HarnessError
from harness.results.quality import SCORE
from harness.results.run import ANALYSIS_REVISION, ModelResult, Results


def derive(results: Results, anchors: SavedAnchors | None = None) -> Results:
    """Fill in the derived figures, or replace them. Anchors that came from a file are kept."""
    if len({model.name for model in results.models}) < len(results.models):
        raise HarnessError("Two models in the results have the same name.")
    tests = estimates_by_task(results)
    models = [_derive_model(model, results, tests) for model in results.models]
    ranking = None
    if tests:
        if anchors:
            anchors.require_protocol(results.protocol)
        estimates = {task: test.estimates for task, test in tests.items()}
        ranking = rank_models(
            results.tasks, models, estimates, anchors or recorded_anchors(results)
        )
        scores = {standing.model: standing.value for standing in ranking.standings.get(SCORE, [])}
        models = [model.model_copy(update={"score": scores.get(model.name)}) for model in models]
    budget = results.settings.max_macs
    choice = {task: chosen for task, test in tests.items() if (chosen := choose(test, budget))}
    figures = {"models": models, "ranking": ranking, "choice": choice}
    return results.model_copy(update=figures | {"analysis_revision": ANALYSIS_REVISION})


def _derive_model(
    model: ModelResult, results: Results, tests: dict[str, TaskEstimates]
) -> ModelResult:
    cost = summarise(model.cost) if model.cost else None
    sat = {task: test for task, test in tests.items() if model.probe(task)}
    learning = {task: test.learning[model.name] for task, test in sat.items()}
    figures = {
        "cost": cost,
        "tasks": {
            task: {metric: each.value for metric, each in test.estimates[model.name].items()}
            for task, test in sat.items()
        },
        "layers": {task: tests[task].layers(model) for task in model.linear_probes},
        "learned_nothing": [task for task in sat if learning[task] == "nothing"],
        "too_few_to_tell": [task for task in sat if learning[task] == "too few to tell"],
        "subgroups": {t: test.subgroups(model) for t, test in sat.items() if test.record.subgroups},
        "confusions": {t: _confusions(model, t) for t in sat if results.tasks[t].classes},
        "evaluation_cost": evaluation_cost(cost, model.probes, results.tasks) if cost else None,
        "score": None,
    }
    return model.model_copy(update=figures)


def _confusions(model: ModelResult, task: str) -> dict[str, dict[str, int]]:
    pairs = Counter(
        (str(o.reference), str(o.hypothesis)) for each in model.outputs(task) for o in each
    )
    matrix: dict[str, dict[str, int]] = {}
    for (true, answered), count in sorted(pairs.items()):
        matrix.setdefault(true, {})[answered] = count
    return matrix
