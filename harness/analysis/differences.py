"""How a run and its reproduction differ: figure by figure, and in what they ran on."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Literal

from harness.analysis.anchors import recorded_anchors
from harness.analysis.changes import Change, changes
from harness.analysis.score import points_per_unit, scaled_metrics
from harness.basics.hashing import value_digest
from harness.results.cost import Cost
from harness.results.quality import SCORE
from harness.results.run import ModelResult, Results
from harness.results.tasks import metric_key
from harness.tasks.metrics import METRICS

Verdict = Literal[
    "identical",
    "within tolerance",
    "differs with the environment",
    "different",
    "not reproduced",
    "new",
]
Value = int | float | str | None

FEATURES_DIGEST = "features.sha256"
# The largest of a few moves is about two standard deviations, and a run has many figures.
_DRIFT_MARGIN = 2


@dataclass(frozen=True)
class Difference:
    # Empty for a fact about the whole run.
    model: str
    figure: str
    # None where that run has no such figure.
    original: Value
    again: Value
    verdict: Verdict
    tolerance: float = 0


@dataclass(frozen=True)
class Differences:
    rows: list[Difference]
    changes: list[Change]

    @property
    def reproduced(self) -> bool:
        return not any(row.verdict in ("different", "not reproduced") for row in self.rows)


def differences(original: Results, again: Results) -> Differences:
    """Models are matched by name."""
    changed = changes(original, again)
    if original.analysis_revision < again.analysis_revision and original.protocol == again.protocol:
        original = _scored_like(original, again)
    rows = list(_rows("", _run_facts(original), _run_facts(again), {}, drift=False))
    before, after = ({model.name: model for model in run.models} for run in (original, again))
    for name in before | after:
        first, second = before.get(name), after.get(name)
        if first is None or second is None:
            status = [model.status if model else None for model in (first, second)]
            rows.append(Difference(name, "status", status[0], status[1], "not reproduced"))
            continue
        kinds = {change.kind for change in changed if name in change.models}
        # Other hardware or software rounds in other ways. Other inputs are no excuse.
        drift = bool(kinds) and "input" not in kinds
        rows += _rows(name, _figures(first), _figures(second), _tolerances(original, drift), drift)
    return Differences(rows, changed)


def _scored_like(older: Results, again: Results) -> Results:
    """Another revision may let other tasks decide the score."""
    from harness.analysis.derive import derive  # NumPy is slow to import.

    return derive(older, recorded_anchors(again))


def _rows(
    model: str,
    before: Mapping[str, Value],
    after: Mapping[str, Value],
    tolerances: Mapping[str, float],
    drift: bool,
) -> Iterator[Difference]:
    for figure in {**before, **after}:
        first, second, tolerance = before.get(figure), after.get(figure), tolerances.get(figure, 0)
        if first is None and second is None:
            continue
        verdict = _verdict(first, second, tolerance)
        if verdict == "different" and figure == FEATURES_DIGEST and drift:
            verdict = "differs with the environment"
        yield Difference(model, figure, first, second, verdict, tolerance)


def _verdict(first: Value, second: Value, tolerance: float) -> Verdict:
    if second is None:
        return "not reproduced"
    if first is None:
        return "new"
    if first == second:
        return "identical"
    if isinstance(first, float) and isinstance(second, float) and abs(first - second) <= tolerance:
        return "within tolerance"
    return "different"


def _tolerances(results: Results, drift: bool) -> dict[str, float]:
    """Any figure that is not a metric, or the score, must be identical."""
    trained = {task for model in results.models for task in model.probes}
    tolerances = {}
    for task, record in results.tasks.items():
        for metric in (METRICS[name] for name in record.metrics):
            # Training magnifies rounding, and a closed form does not.
            seen = metric.drift if drift and task in trained else 0
            values = (model.tasks.get(task, {}).get(metric.name, 0) for model in results.models)
            usual = metric.tolerance_at(max(values))
            tolerances[metric_key(task, metric.name)] = max(usual, _DRIFT_MARGIN * seen)
    return tolerances | {SCORE: _score_tolerance(results, tolerances)}


def _score_tolerance(results: Results, tolerances: Mapping[str, float]) -> float:
    """What the metrics' tolerances are worth in points: twice, as the anchors may move too."""
    if results.ranking is None or results.ranking.why_no_score:
        return 0
    anchors = results.ranking.anchors
    worth = points_per_unit(anchors, scaled_metrics(results.tasks, anchors))
    return 2 * sum(abs(points) * tolerances[key] for key, points in worth.items())


def _run_facts(results: Results) -> dict[str, Value]:
    return {"utterance set": results.utterance_set.id, "protocol": results.protocol}


def _figures(model: ModelResult) -> dict[str, Value]:
    figures: dict[str, Value] = {"status": model.status}
    if model.cost:
        figures |= _counts(model.cost)
    if model.features:
        shape = model.features.model_dump(exclude={"per_utterance"})
        figures |= {f"features.{name}": value for name, value in shape.items()}
    for task, metrics in model.tasks.items():
        figures |= {metric_key(task, name): value for name, value in metrics.items()}
    for task, linear in model.linear_probes.items():
        figures |= {f"{task} MACs to state {n}": macs for n, macs in enumerate(linear.state_macs)}
    if model.evaluation_cost:
        figures |= {f"evaluation_cost.{name}": macs for name, macs in model.evaluation_cost}
    return figures | {SCORE: model.score}


def _counts(cost: Cost) -> dict[str, Value]:
    # A loader may call a model's parts by other names from one release to the next.
    per_utterance = [
        each.model_dump(exclude={"state_macs"}) | {"modules": sorted(each.modules.values())}
        for each in cost.utterances
    ]
    to_states = [each.state_macs for each in cost.utterances]
    return {
        **cost.model_dump(include={"params", "used_params", "upstream_macs", "superb_macs"}),
        **{f"upstream_macs.{name}": bucket.upstream_macs for name, bucket in cost.buckets.items()},
        **{f"downstream_macs.{task}": macs for task, macs in cost.downstream_macs.items()},
        **{f"total_macs.{task}": macs for task, macs in cost.total_macs.items()},
        "per-utterance counts (sha256)": value_digest(per_utterance),
        "counts to each state (sha256)": value_digest(to_states) if any(to_states) else None,
    }
