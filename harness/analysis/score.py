"""The score: 0 at FBANK and 1000 at the best, averaged within and then across tasks."""

from collections import Counter
from collections.abc import Mapping

from harness.results.quality import Anchor
from harness.results.tasks import TaskRecord, metric_key
from harness.tasks.metrics import METRICS, Metric

# By its key in standings and anchors: a metric's task, and its name.
Scored = Mapping[str, tuple[str, str]]


def scored_metrics(tasks: Mapping[str, TaskRecord]) -> Scored:
    """Those that may decide the score."""
    return {
        metric_key(task, name): (task, name)
        for task, record in tasks.items()
        for name in record.scored
        if not record.unproven
    }


def scaled_metrics(tasks: Mapping[str, TaskRecord], anchors: Mapping[str, Anchor]) -> Scored:
    """Those that did, whatever the run's revision: their best is better than FBANK."""
    return {
        key: (task, name)
        for task, record in tasks.items()
        for name in record.scored
        if (key := metric_key(task, name)) in anchors and _is_a_scale(anchors[key], METRICS[name])
    }


def _is_a_scale(anchor: Anchor, metric: Metric) -> bool:
    # A saved best with no model may be that run's FBANK, which rounding can part from this one's.
    least = 0 if anchor.best_model else metric.tolerance_at(anchor.zero)
    return metric.direction * (anchor.best - anchor.zero) > least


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
