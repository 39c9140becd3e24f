"""The main chart: quality against cost, with every state of every model on it."""

from collections.abc import Iterator

from harness.report.charts.axis import cost_axis, linear_axis
from harness.report.charts.plot import Plot, Point, pareto_front
from harness.report.document import Block, Figure, Row, Table
from harness.report.entries import Entry, cost_heading, entries, is_exact
from harness.report.run_facts import has_states
from harness.report.task_metrics import SCORE, TaskMetric, deciding
from harness.report.wording import count, decimal
from harness.results.run import Results


def blocks(results: Results) -> Iterator[Block]:
    plots, rows = [], list[Row]()
    # A linear probe's score draws on several states, so it has no one cost.
    by_score = entries(results, SCORE) and not has_states(results)
    for metric in [SCORE] if by_score else deciding(results):
        costed = [entry for entry in entries(results, metric) if entry.costs]
        if sum(len(entry.costs) for entry in costed) < 2:
            continue
        # A lower bound could be cheap only because part of its work went uncounted.
        sound = {
            point: (entry, state)
            for entry in reversed(costed)
            if is_exact(entry.model) and not entry.doubt
            for state, point in enumerate(entry.series(entry.costs.values()).points)
        }
        front = pareto_front(list(sound), higher_is_better=metric.higher_is_better)
        plots.append(_plot(results, metric, costed, front))
        rows += [_row(*sound[point], point[1]) for point in front]
    yield Figure(
        f"Quality against cost{', one point a state' * has_states(results)}, with 95% intervals. "
        f"{'The ring is the choice. ' * bool(results.choice)}The dashed line is the Pareto front: "
        "what nothing as cheap beats. It ignores ties, and leaves out inexact counts and probes "
        "that are not shown to have learned.",
        plots,
    )
    yield Table("pareto-front", "The Pareto front.", rows, folded=True)


def _plot(results: Results, metric: TaskMetric, costed: list[Entry], front: list[Point]) -> Plot:
    title, costs = cost_heading(results), [macs for e in costed for macs in e.costs.values()]
    # FBANK is so cheap that a log axis for its sake would crowd all the states at one end.
    ends = [max(entry.costs.values()) for entry in costed if not entry.model.zero_point] or costs
    x = cost_axis(title, costs) if max(ends) > 10 * min(ends) else linear_axis(title, [0, *costs])
    series = [entry.series(entry.costs.values()) for entry in costed]
    choice = results.choice.get(metric.task or "")
    ring = (choice.macs_per_clip, choice.value) if choice else None
    return Plot(x, metric.heading, series, front, ring)


def _row(entry: Entry, state: int, value: float) -> Row:
    return {
        "Metric": entry.metric.title,
        "Model": entry.name,
        "State": count(state if entry.layers else None),
        **entry.cost(state),
        "Value": decimal(value, entry.metric.digits),
    }
