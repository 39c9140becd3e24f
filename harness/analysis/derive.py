"""Every figure of a run that follows from its per-utterance records."""

from harness.analysis.anchors import SavedAnchors, recorded_anchors
from harness.analysis.bootstrap import Estimate, Resampler
from harness.analysis.cost import summarise
from harness.analysis.evaluation_cost import evaluation_cost
from harness.analysis.metrics import MEASURES, Tally, tally, tested_outputs
from harness.analysis.ranking import rank_models
from harness.errors import HarnessError
from harness.results.quality import SCORE
from harness.results.run import ModelResult, Results
from harness.tasks.benchmark import PAPER_TASKS

# By task, then by metric.
Tallies = dict[str, dict[str, Tally]]


def derive(results: Results, anchors: SavedAnchors | None = None) -> Results:
    """Fill in the derived figures, or replace them. Anchors that came from a file are kept."""
    tallies = {
        model.name: {
            task: tally(model.probes[task]) for task in PAPER_TASKS if task in model.probes
        }
        for model in results.models
    }
    if len(tallies) < len(results.models):
        raise HarnessError("Two models in the results have the same name.")
    ranking, scores = None, {}
    if any(tallies.values()):
        if anchors:
            anchors.require_protocol(results.protocol)
        fbank = next((model.name for model in results.models if model.zero_point), None)
        estimates = _estimate(results.models, tallies)
        ranking = rank_models(estimates, fbank, anchors or recorded_anchors(results))
        scores = {standing.model: standing.value for standing in ranking.standings.get(SCORE, [])}
    models = [_derive_model(m, tallies[m.name], scores.get(m.name)) for m in results.models]
    return results.model_copy(update={"models": models, "ranking": ranking})


def _derive_model(model: ModelResult, tallies: Tallies, score: float | None) -> ModelResult:
    cost = summarise(model.cost) if model.cost else None
    figures = {
        "cost": cost,
        "tasks": {task: {n: t.value for n, t in row.items()} for task, row in tallies.items()},
        "evaluation_cost": evaluation_cost(cost, model.probes) if cost and model.probes else None,
        "score": score,
    }
    return model.model_copy(update=figures)


def _estimate(
    models: list[ModelResult], tallies: dict[str, Tallies]
) -> dict[str, dict[str, Estimate]]:
    estimates = {}
    for task in PAPER_TASKS:
        probed = [model for model in models if task in model.probes]
        if not probed:
            continue
        resampler = Resampler(task, _common_test_size(task, probed))
        for metric in MEASURES[task]:
            row = {m.name: t for m in probed if (t := tallies[m.name][task].get(metric))}
            # The noisy input's figures describe the data, not a model.
            if row and not metric.startswith("input_"):
                estimates[f"{task}_{metric}"] = resampler.estimate(row)
    return estimates


def _common_test_size(task: str, models: list[ModelResult]) -> int:
    """Pairing is sound only if the models sat the same test."""

    def test_of(model: ModelResult) -> tuple[str, list[tuple[str, str | None]]]:
        probe = model.probes[task]
        return probe.protocol, [(out.id, out.reference) for out in tested_outputs(probe)[0]]

    protocol, utterances = test_of(models[0])
    for model in models[1:]:
        if test_of(model) != (protocol, utterances):
            raise HarnessError(
                f"{models[0].name} and {model.name} did not sit the same {task} test, "
                "so they cannot be ranked together."
            )
    return len(utterances)
