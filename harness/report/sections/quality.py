"""The metrics, their uncertainty and the score."""

from collections.abc import Iterator

from harness.report.charts.axis import cost_axis, linear_axis
from harness.report.charts.plot import Plot, Series, pareto_front
from harness.report.charts.rows import Bar, Bars
from harness.report.document import Block, Cell, Figure, Paragraph, Row, Table
from harness.report.run_facts import colour, counted, interval_method, label, named
from harness.report.task_metrics import TaskMetric, headline_metrics, measured
from harness.report.wording import count, decimal, listed
from harness.results.quality import COMPARED_MODELS, Ranking, Standing
from harness.results.run import ModelResult, Results


def blocks(results: Results) -> Iterator[Block]:
    ranking = results.ranking
    if ranking is None:
        return
    yield _table(results)
    yield from _trade_off(results)
    yield Paragraph(
        f"The 95% intervals come from {interval_method(results)}. Two models are tied unless a "
        "paired test tells them apart at the 5% level. A tied model has a range of places."
    )
    yield Figure(
        "Values with 95% intervals, best first, with places on the right.",
        [_intervals(results, metric) for metric in measured(results)],
    )
    yield Table(
        "standings",
        f"Intervals, places and ties under protocol {results.protocol}.",
        (row for metric in measured(results) for row in _standings(results, metric)),
        folded=True,
    )
    yield from _anchors(results, ranking)


def _table(results: Results) -> Table:
    metrics = measured(results)
    rows: list[Row] = [
        {"Model": label(model), **{m.heading: quality_cell(results, m, model) for m in metrics}}
        for model in sorted(results.models, key=lambda m: (m.score is None, -(m.score or 0)))
        if model.tasks
    ]
    noisy = {m.heading: decimal(m.of_input(results), m.digits) for m in metrics}
    if any(noisy.values()):
        rows.append({"Model": "noisy input", **noisy})
    return Table(
        "quality",
        f"Test results under protocol {results.protocol}, with 95% intervals. Bold marks the best "
        "value and those tied with it.",
        rows,
    )


def quality_cell(
    results: Results, metric: TaskMetric, model: ModelResult, *, interval: bool = True
) -> Cell | None:
    standings = metric.standings(results)
    standing = next((each for each in standings if each.model == model.name), None)
    if standing is None:
        return None
    detail = f"{metric.text(standing.interval.low)} to {metric.text(standing.interval.high)}"
    first = standing in metric.leaders(results) and len(standings) > 1
    detail = "learned nothing" if metric.learned_nothing(model) else detail
    return Cell(metric.text(standing.value), standing.value, detail if interval else "", first)


def _places(standing: Standing) -> str:
    """The places that it could hold, were its ties to go either way."""
    lowest = standing.rank + len(standing.tied_with)
    return f"{standing.rank} to {lowest}" if standing.tied_with else str(standing.rank)


def _standings(results: Results, metric: TaskMetric) -> Iterator[Row]:
    standings = metric.standings(results)
    for standing in standings:
        yield {
            "Metric": metric.title,
            "Model": label(named(results, standing.model)),
            "Place": count(standing.rank),
            "Lowest place": count(standing.rank + len(standing.tied_with)),
            "Value": decimal(standing.value, metric.digits),
            "Low": decimal(standing.interval.low, metric.digits),
            "High": decimal(standing.interval.high, metric.digits),
            "Tied with": listed(standing.tied_with),
            "Remark": "learned nothing" * metric.learned_nothing(named(results, standing.model)),
            "Protocol": results.protocol,
        }


def _intervals(results: Results, metric: TaskMetric) -> Bars:
    standings = metric.standings(results)
    bars = [
        Bar(
            label(named(results, standing.model)),
            standing.value,
            _places(standing),
            colour(results, named(results, standing.model)),
            (standing.interval.low, standing.interval.high),
        )
        for standing in standings
    ]
    values = [v for each in standings for v in (each.value, each.interval.low, each.interval.high)]
    noisy = metric.of_input(results)
    if noisy is None:
        return Bars(linear_axis(metric.heading, values), bars)
    return Bars(linear_axis(metric.heading, [*values, noisy]), bars, (noisy, "noisy input"))


def _trade_off(results: Results) -> Iterator[Block]:
    plots, rows = [], []
    for metric in headline_metrics(results):
        placed = [
            (model, cost, (cost.upstream_macs, value))
            for model, cost in counted(results)
            if (value := metric.of(model)) is not None
        ]
        if len(placed) < 2:
            continue
        # A lower bound could be cheap only because part of its work went uncounted.
        exact = [point for m, cost, point in placed if cost.exact and not metric.learned_nothing(m)]
        front = pareto_front(exact, higher_is_better=metric.higher_is_better)
        series = [Series(label(m), [point], colour(results, m)) for m, _, point in placed]
        axis = cost_axis("upstream_macs", (point[0] for _, _, point in placed))
        plots.append(Plot(axis, metric.heading, series, front))
        rows += [
            {
                "Metric": metric.title,
                "Model": label(model),
                "upstream_macs": count(cost.upstream_macs),
                "Value": decimal(point[1], metric.digits),
            }
            for model, cost, point in sorted(placed, key=lambda entry: entry[2])
            if point in front
        ]
    yield Figure(
        "Quality against cost. Rings and the dashed line mark the Pareto front: the models that "
        "nothing as cheap beats. It ignores ties, and leaves out inexact counts and probes that "
        "learned nothing.",
        plots,
    )
    yield Table("pareto-front", "The Pareto front.", rows, folded=True)


def _anchors(results: Results, ranking: Ranking) -> Iterator[Block]:
    unpublished = "The paper's own anchors are unpublished, so no score here is on its scale."
    if any(record.probing == "linear" or record.is_own for record in results.tasks.values()):
        unpublished = f"A score of protocol {results.protocol} is not MiniSUPERB's."
    if ranking.why_no_score:
        yield Paragraph(f"There is no score. {ranking.why_no_score} {unpublished}")
        return
    source = (
        "the best among the compared models, so the scale changes with them"
        if ranking.anchors_from == COMPARED_MODELS
        else f"the best value saved in {ranking.anchors_from}"
    )
    yield Paragraph(
        "The score is 1000 x (value - FBANK) / (best - FBANK), averaged within and then across the "
        f"tasks. Each metric's upper anchor is {source}. {unpublished}"
    )
    yield Table(
        "anchors",
        f"The score's anchors (source: {ranking.anchors_from}).",
        (
            {
                "Metric": metric.title,
                "0 points (FBANK)": decimal(anchor.zero, 3),
                "1000 points": decimal(anchor.best, 3),
                "Set by": anchor.best_model,
            }
            for metric in measured(results)
            if (anchor := ranking.anchors.get(metric.key))
        ),
    )
