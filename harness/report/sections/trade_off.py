"""The main chart: quality against cost, with every state of every model on it."""

from collections.abc import Iterator
from dataclasses import dataclass

from harness.report.charts.axis import cost_axis, linear_axis
from harness.report.charts.plot import Plot, Point, Series, pareto_front
from harness.report.document import Block, Figure, Row, Table
from harness.report.entries import (
    Entry,
    cost_heading,
    costs_by_state,
    entries,
    gigamacs,
    has_states,
)
from harness.report.run_facts import colour
from harness.report.task_metrics import TaskMetric, deciding, headline_metrics
from harness.report.wording import count, decimal
from harness.results.run import Results


@dataclass(frozen=True)
class Curve:
    entry: Entry
    # One point a state, or one for a whole model.
    series: Series


def blocks(results: Results) -> Iterator[Block]:
    metrics = deciding(results) if has_states(results) else headline_metrics(results)
    plots, rows = [], list[Row]()
    for metric in metrics:
        curves = [c for entry in entries(results, metric) if (c := _curve(results, entry))]
        if sum(len(curve.series.points) for curve in curves) > 1:
            front = _front(metric, curves)
            plots.append(_plot(results, metric, curves, list(front)))
            rows += [_row(results, point, *found) for point, found in front.items()]
    yield Figure(
        f"Quality against cost{', one point a state' * has_states(results)}, with 95% intervals. "
        f"{'The ring is the choice. ' * bool(results.choice)}The dashed line is the Pareto front: "
        "what nothing as cheap beats. It ignores ties, and leaves out inexact counts and probes "
        "that are not shown to have learned.",
        plots,
    )
    yield Table("pareto-front", "The Pareto front.", rows, folded=True)


def _curve(results: Results, entry: Entry) -> Curve | None:
    task, standing = entry.metric.task or "", entry.standing
    layers = entry.model.layers.get(task)
    values = layers.test if layers else [standing.value]
    ranges = [(at.low, at.high) for at in (layers.intervals if layers else [standing.interval])]
    points = list(zip(costs_by_state(results, entry.model, task), values, strict=False))
    series = Series(entry.name, points, colour(results, entry.model), ranges)
    return Curve(entry, series) if points else None


def _front(metric: TaskMetric, curves: list[Curve]) -> dict[Point, tuple[Entry, int]]:
    """A lower bound could be cheap only because part of its work went uncounted."""
    sound = {
        point: (curve.entry, state)
        for curve in reversed(curves)
        if (cost := curve.entry.model.cost) and cost.exact and not metric.doubt(curve.entry.model)
        for state, point in enumerate(curve.series.points)
    }
    front = pareto_front(list(sound), higher_is_better=metric.higher_is_better)
    return {point: sound[point] for point in front}


def _plot(results: Results, metric: TaskMetric, curves: list[Curve], front: list[Point]) -> Plot:
    costs = [macs for curve in curves for macs, _ in curve.series.points]
    # FBANK is so cheap that a log axis for its sake would crowd all the states at one end.
    ends = [c.series.points[-1][0] for c in curves if not c.entry.model.zero_point] or costs
    title = cost_heading(results)
    axis = (
        cost_axis(title, costs) if max(ends) > 10 * min(ends) else linear_axis(title, [0, *costs])
    )
    choice = results.choice.get(metric.task or "")
    ring = (choice.macs_per_clip, choice.value) if choice and metric.leaders(results) else None
    return Plot(axis, metric.heading, [curve.series for curve in curves], front, ring)


def _row(results: Results, point: Point, entry: Entry, state: int) -> Row:
    return {
        "Metric": entry.metric.title,
        "Model": entry.name,
        "State": count(state if entry.states else None),
        f"G{cost_heading(results)}": gigamacs(point[0], entry.model),
        "Value": decimal(point[1], entry.metric.digits),
    }
