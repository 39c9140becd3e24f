"""The metrics, their uncertainty and the score."""

from collections.abc import Iterator
from dataclasses import replace

from harness.report.document import Block, Cell, Paragraph, Row, Table
from harness.report.entries import Entry, entries
from harness.report.run_facts import about_unproven, label, scoring_tasks
from harness.report.task_metrics import MARKS, TaskMetric, measured
from harness.report.wording import count, decimal, listed
from harness.results.quality import COMPARED_MODELS, Ranking
from harness.results.run import Results


def blocks(results: Results) -> Iterator[Block]:
    ranking = results.ranking
    if ranking is None:
        return
    caption = f"Test results under protocol {results.protocol}, {MARKS}{about_unproven(results)}"
    yield Table("quality", caption, rows(results, measured(results)))
    yield Table(
        "standings",
        f"Intervals, places and ties under protocol {results.protocol}.",
        (row for metric in measured(results) for row in _standings(results, metric)),
        folded=True,
    )
    yield from _anchors(results, ranking)


def rows(results: Results, metrics: list[TaskMetric], *, intervals: bool = True) -> Iterator[Row]:
    def cell(entry: Entry) -> Cell:
        return replace(entry.figure, detail=(entry.doubt or entry.figure.detail) * intervals)

    cells = {m: {each.model.name: cell(each) for each in entries(results, m)} for m in metrics}
    for model in sorted(results.models, key=lambda m: (m.score is None, -(m.score or 0))):
        if model.tasks and metrics:
            yield {"Model": label(model), **{m.heading: cells[m].get(model.name) for m in metrics}}
    noisy = {m.heading: decimal(m.of_input(results), m.digits) for m in metrics}
    if any(noisy.values()):
        yield {"Model": "noisy input", **noisy}


def _standings(results: Results, metric: TaskMetric) -> Iterator[Row]:
    for entry in entries(results, metric):
        standing = entry.standing
        yield {
            "Metric": metric.title,
            "Model": entry.name,
            "Place": count(standing.rank),
            "Lowest place": count(standing.rank + len(standing.tied_with)),
            **metric.columns(standing.value, standing.interval),
            "Tied with": listed(standing.tied_with),
            "Remark": entry.doubt,
            "Protocol": results.protocol,
        }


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
        f"tasks: {listed(scoring_tasks(results))}. Each metric's upper anchor is {source}. "
        f"{unpublished}"
    )
    yield Table(
        "anchors",
        f"The score's anchors (source: {ranking.anchors_from}).",
        (
            {
                "Metric": metric.title,
                "0 points (FBANK)": decimal(anchor.zero, metric.digits + 1),
                "1000 points": decimal(anchor.best, metric.digits + 1),
                "Set by": anchor.best_model,
            }
            for metric in measured(results)
            if (anchor := ranking.anchors.get(metric.key))
        ),
    )
