"""Where in a model each task is best served."""

from collections.abc import Iterator

from harness.report.charts.plot import Plot, Series, by_state
from harness.report.document import Block, Figure, Paragraph, Row, Table
from harness.report.entries import cost_heading, costs_by_state, gigamacs, has_states
from harness.report.run_facts import colour, label
from harness.report.task_metrics import TaskMetric, deciding
from harness.report.wording import count, decimal
from harness.results.run import Results


def blocks(results: Results) -> Iterator[Block]:
    if not has_states(results):
        return
    yield Paragraph(
        "Every state has a linear probe of its own. Each fold chooses its state on dev, and the "
        "task's figures come from those choices, so they can differ a little from any one state's."
    )
    yield Figure(
        "Each task against the state, with 95% intervals.",
        [_by_state(results, metric) for metric in deciding(results)],
    )
    rows = (row for metric in deciding(results) for row in _rows(results, metric))
    yield Table("layers", "Every state.", rows, folded=True)


def _rows(results: Results, metric: TaskMetric) -> Iterator[Row]:
    task = str(metric.task)
    for model in (model for model in results.models if task in model.layers):
        layers, macs = model.layers[task], dict(enumerate(costs_by_state(results, model, task)))
        for state, interval in enumerate(layers.intervals):
            yield {
                "Metric": metric.title,
                "Model": label(model),
                "State": count(state),
                "Value": decimal(layers.test[state], metric.digits),
                "Low": decimal(interval.low, metric.digits),
                "High": decimal(interval.high, metric.digits),
                f"G{cost_heading(results)}": gigamacs(macs.get(state), model),
                "Chosen by folds": count(model.linear_probes[task].chosen.count(state)),
            }


def _by_state(results: Results, metric: TaskMetric) -> Plot:
    series = [
        Series(
            label(model),
            list(enumerate(layers.test)),
            colour(results, model),
            [(each.low, each.high) for each in layers.intervals],
        )
        for model in results.models
        if (layers := model.layers.get(str(metric.task)))
    ]
    return by_state(metric.heading, series)
