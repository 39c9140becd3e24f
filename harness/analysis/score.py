"""The score: 0 at FBANK and 1000 at the best, averaged within and then across tasks."""

from collections import Counter
from collections.abc import Mapping

from harness.results.quality import Anchor
from harness.results.tasks import TaskRecord, metric_key

# By its key in standings and anchors: a metric's task, and its name.
Scored = Mapping[str, tuple[str, str]]


def scored_metrics(tasks: Mapping[str, TaskRecord]) -> Scored:
    return {
        metric_key(task, name): (task, name)
        for task, record in tasks.items()
        for name in record.scored
    }


def points_per_unit(anchors: Mapping[str, Anchor], scored: Scored) -> dict[str, float]:
    metrics_in = Counter(task for task, _ in scored.values())
    return {
        key: 1000 / (anchors[key].best - anchors[key].zero) / metrics_in[task] / len(metrics_in)
        for key, (task, _) in scored.items()
    }


def score(values: Mapping[str, float], anchors: Mapping[str, Anchor], scored: Scored) -> float:
    """It is not clipped."""
    worth = points_per_unit(anchors, scored)
    return sum(points * (values[key] - anchors[key].zero) for key, points in worth.items())
