"""Where in a model each task is best served, and what it costs to get there."""

from collections.abc import Iterator

from harness.report.charts.axis import cost_axis, linear_axis, whole_axis
from harness.report.charts.plot import Plot, Series
from harness.report.document import Block, Figure, Paragraph, Row, Table
from harness.report.run_facts import colour, label
from harness.report.task_metrics import TaskMetric, deciding, headline_metrics
from harness.report.wording import count, decimal
from harness.results.run import ModelResult, Results


def blocks(results: Results) -> list[Block]:
    return [*_layers(results), *_depths(results)]


def _macs_to_reach(model: ModelResult) -> list[int]:
    """For each state; empty where the count could not tell."""
    utterances = model.cost.utterances if model.cost else []
    return list(map(sum, zip(*(each.state_macs for each in utterances), strict=False)))


def _layers(results: Results) -> Iterator[Block]:
    probed = [
        (metric, models)
        for metric in deciding(results)
        if (models := [model for model in results.models if metric.task in model.layers])
    ]
    if not probed:
        return
    yield Paragraph(
        "Every state has a linear probe of its own. Each fold chooses its state on dev, and the "
        "task's figures come from those choices, so they can differ a little from any one state's."
    )
    yield Table(
        "chosen-layers",
        "The state that most folds chose, counted from 0, and the MACs that reach it.",
        (
            _row(metric, model, model.layers[str(metric.task)].chosen)
            for metric, models in probed
            for model in models
        ),
    )
    yield Figure(
        "Each task against the state, with 95% intervals.",
        [_by_state(results, metric, models, in_macs=False) for metric, models in probed],
    )
    counted = [(metric, list(filter(_macs_to_reach, models))) for metric, models in probed]
    yield Figure(
        "The same against the MACs that are needed to reach each state.",
        [_by_state(results, metric, models, in_macs=True) for metric, models in counted if models],
    )
    yield Table(
        "layers",
        "Every state.",
        (
            _row(metric, model, state)
            for metric, models in probed
            for model in models
            for state in range(len(model.layers[str(metric.task)].test))
        ),
        folded=True,
    )


def _row(metric: TaskMetric, model: ModelResult, state: int) -> Row:
    layers, macs = model.layers[str(metric.task)], _macs_to_reach(model)
    exact = model.cost is not None and model.cost.exact
    return {
        "Metric": metric.title,
        "Model": label(model),
        "State": count(state),
        "Value": decimal(layers.test[state], metric.digits),
        "Low": decimal(layers.intervals[state].low, metric.digits),
        "High": decimal(layers.intervals[state].high, metric.digits),
        "MACs to reach it": count(macs[state], exact=exact) if state < len(macs) else None,
    }


def _by_state(
    results: Results, metric: TaskMetric, models: list[ModelResult], *, in_macs: bool
) -> Plot:
    series = []
    for model in models:
        layers = model.layers[str(metric.task)]
        along = _macs_to_reach(model) if in_macs else range(len(layers.test))
        points = list(zip(along, layers.test, strict=False))
        ranges = [(each.low, each.high) for each in layers.intervals]
        series.append(Series(label(model), points, colour(results, model), ranges))
    values = [x for each in series for x, _ in each.points]
    axis = linear_axis("MACs", [0, *values]) if in_macs else whole_axis("State", values)
    return Plot(axis, metric.heading, series)


def _depths(results: Results) -> Iterator[Block]:
    cuts: dict[str, list[ModelResult]] = {}
    for model in sorted(results.models, key=lambda model: model.depth or 0):
        if model.cut_from and model.cost:
            cuts.setdefault(model.cut_from, []).append(model)
    if all(len(models) < 2 for models in cuts.values()):
        return
    metrics = list(dict.fromkeys([*headline_metrics(results), *deciding(results)]))
    for in_macs, against in ((False, "the number of blocks kept"), (True, "the cut model's cost")):
        plots = [_by_depth(results, metric, cuts, in_macs=in_macs) for metric in metrics]
        yield Figure(f"Quality against {against}, with 95% intervals.", list(filter(None, plots)))
    yield Table(
        "depths",
        "Each model at each depth.",
        (
            {
                "Model": whole,
                "Depth": count(model.depth),
                "Parameters": count(model.cost.params),
                "upstream_macs": count(model.cost.upstream_macs, exact=model.cost.exact),
                **{metric.heading: decimal(metric.of(model), metric.digits) for metric in metrics},
            }
            for whole, models in cuts.items()
            for model in models
            if model.cost
        ),
    )


def _by_depth(
    results: Results, metric: TaskMetric, cuts: dict[str, list[ModelResult]], *, in_macs: bool
) -> Plot | None:
    standings = {standing.model: standing for standing in metric.standings(results)}
    series = []
    for whole, models in cuts.items():
        found = [
            (model.cost.upstream_macs if in_macs else model.depth or 0, standings[model.name])
            for model in models
            if model.cost and model.name in standings
        ]
        if found:
            points = [(x, standing.value) for x, standing in found]
            ranges = [(standing.interval.low, standing.interval.high) for _, standing in found]
            series.append(Series(whole, points, colour(results, models[-1]), ranges))
    if not (values := [x for each in series for x, _ in each.points]):
        return None
    axis = cost_axis("upstream_macs", values) if in_macs else whole_axis("Depth", values)
    return Plot(axis, metric.heading, series)
