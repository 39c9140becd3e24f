"""The short report for a terminal, which may be only 80 columns wide."""

from collections.abc import Iterator

import rich.box
import rich.table
from rich.console import Console
from rich.text import Text

from harness.report.document import Row, Table
from harness.report.escaping import one_line, printable
from harness.report.run_facts import counted, label, profiled_audio
from harness.report.sections.agreement import checks
from harness.report.sections.cost import latency_table
from harness.report.sections.notes import notes
from harness.report.sections.screening import screening_table
from harness.report.task_metrics import measured
from harness.report.wording import count, decimal
from harness.results.run import Results
from harness.tasks.benchmark import PAPER_TASKS

LEAST_TEXT_WIDTH = 9
STYLES = {"failure": "bold red", "warning": "bold yellow", "remark": "bold"}


def print_summary(results: Results, console: Console) -> None:
    for table in filter(None, _tables(results)):
        console.print(Text(one_line(table.caption), "bold"))
        console.print(_drawn(table, console.width), crop=False)
        console.print()
    for note in notes(results):
        body = printable(f" {note.text} {note.remedy}".rstrip())
        console.print(Text.assemble((f"{one_line(note.title)}.", STYLES[note.level]), body))


def _tables(results: Results) -> Iterator[Table]:
    verdicts = {check.name: check.verdict for check in checks(results)}
    yield Table(
        "cost",
        f"Cost over {profiled_audio(results)}",
        (
            {
                "Model": model.name,
                "Parameters": count(cost.params),
                "upstream_macs": count(cost.upstream_macs, exact=cost.exact),
                "superb_macs": count(cost.superb_macs, exact=cost.exact),
                "Published": verdicts.get(model.name),
            }
            for model, cost in counted(results)
        ),
    )
    yield Table(
        "heads",
        "MACs of each head (total = upstream + head)",
        (
            {
                "Model": model.name,
                **{t.upper(): count(cost.downstream_macs[t]) for t in PAPER_TASKS},
            }
            for model, cost in counted(results)
        ),
    )
    yield latency_table(results)
    yield Table(
        "features",
        "Stored features",
        (
            {
                "Model": model.name,
                "Utterances": count(features.utterances),
                "States": f"{features.layers} x {features.width}",
                "SHA-256 starts": features.sha256[:16],
            }
            for model in results.models
            if (features := model.features)
        ),
    )
    yield Table("quality", f"Quality under protocol {results.protocol}", _quality(results))
    yield screening_table(results, narrow=True)


def _quality(results: Results) -> Iterator[Row]:
    metrics = measured(results)
    for model in (model for model in results.models if model.tasks):
        yield {"Model": label(model), **{m.label: decimal(m.of(model), m.digits) for m in metrics}}
    noisy = {metric.label: decimal(metric.of_input(results), metric.digits) for metric in metrics}
    if any(noisy.values()):
        yield {"Model": "noisy input", **noisy}


def _drawn(table: Table, room: int) -> rich.table.Table:
    """Words may fold. A number is never cut: the table overflows the terminal instead."""
    drawn = rich.table.Table(
        box=rich.box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 1, 0, 0)
    )
    for index, column in enumerate(table.columns):
        parts = [*column.header.split(), *(row[index].text for row in table.rows)]
        drawn.add_column(
            Text(column.header),
            justify="right" if column.numeric else "left",
            overflow="fold",
            width=max(map(len, parts)) if column.numeric else None,
        )
    for row in table.rows:
        drawn.add_row(*(Text(one_line(cell.text)) for cell in row))
    least = sum((column.width or LEAST_TEXT_WIDTH) + 2 for column in drawn.columns)
    drawn.width = least if least > room else None
    return drawn
