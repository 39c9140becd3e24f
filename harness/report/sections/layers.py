"""Where in a model each task is best served."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import count as states

from harness.report.charts.axis import whole_axis
from harness.report.charts.plot import Plot, Series, by_state
from harness.report.document import Block, Figure, Row, Table
from harness.report.entries import Entry, entries
from harness.report.run_facts import colour, has_states, named
from harness.report.task_metrics import TaskMetric, deciding
from harness.report.wording import count
from harness.results.quality import Standing
from harness.results.run import ModelResult, Results


def blocks(results: Results) -> Iterator[Block]:
    tasks = {m: entries(results, m) for m in deciding(results) if has_states(results)}
    yield Figure(
        "Each state's own linear probe, with 95% intervals. A task's figures come from each "
        "fold's choice on dev, so they can differ a little from any one state's.",
        [by_state(m.heading, [e.series(states()) for e in found]) for m, found in tasks.items()],
    )
    rows = (row for found in tasks.values() for entry in found for row in _rows(entry))
    yield Table("layers", "Every state.", rows, folded=True)
    yield Figure(
        "Quality against the number of blocks kept, with 95% intervals.",
        list(filter(None, (_by_depth(results, metric) for metric in deciding(results)))),
    )


def _by_depth(results: Results, metric: TaskMetric) -> Plot | None:
    cuts: dict[str, list[tuple[ModelResult, Standing]]] = defaultdict(list)
    for standing in metric.standings(results):
        if (model := named(results, standing.model)).cut_from:
            cuts[model.cut_from].append((model, standing))
    if all(len(each) < 2 for each in cuts.values()):
        return None
    series = []
    for whole, found in cuts.items():
        found.sort(key=lambda cut: cut[0].depth or 0)
        points = [(model.depth or 0, standing.value) for model, standing in found]
        ranges = [(standing.interval.low, standing.interval.high) for _, standing in found]
        series.append(Series(whole, points, colour(results, found[-1][0]), ranges))
    depths = (depth for each in series for depth, _ in each.points)
    return Plot(whole_axis("Depth", depths), metric.heading, series)


def _rows(entry: Entry) -> Iterator[Row]:
    figures = zip(entry.layers.test, entry.layers.intervals, strict=True) if entry.layers else ()
    for state, figure in enumerate(figures):
        yield {
            "Metric": entry.metric.title,
            "Model": entry.name,
            "State": count(state),
            **entry.metric.columns(*figure),
            **entry.cost(state),
            "Chosen by folds": count(entry.chosen_by_folds.count(state)),
        }
