"""What the commands print."""

from __future__ import annotations

import sys
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from rich import box
from rich.console import Console
from rich.table import Column, Table

from harness.basics.terminal import results_console, say
from harness.errors import HarnessError
from harness.store.pruning import KINDS, Usage

if TYPE_CHECKING:
    from harness.analysis.compare import Comparison
    from harness.analysis.differences import Difference, Differences, Value
    from harness.archive.run import Run


def present_run(run: Run, json: bool) -> int:
    """Returns the exit status."""
    from harness.report.summary import print_summary
    from harness.results.run import RESULTS_FILE

    runs = [run, *filter(None, [run.finalists])]
    for each in runs:
        assert each.folder is not None
        print_summary(each.results, results_console(json))
        say(f"Report: {each.folder / 'report.html'}")
        if each.archive:
            say(f"Archive: {each.archive}")
    errors = [error for each in runs for error in each.errors.values()]
    for export in run.exports.values():
        if isinstance(export, HarnessError):
            errors.append(export)
        say(f"{'Error' if isinstance(export, HarnessError) else 'Export'}: {export}")
    if json:
        sys.stdout.buffer.write(run.files[RESULTS_FILE])
    return max((error.exit_status for error in errors), default=0)


def present_comparison(comparison: Comparison, json: bool) -> None:
    from pydantic_core import to_json

    from harness.report.compose import spearman_text
    from harness.report.summary import print_summary

    console = results_console(json)
    for group in comparison.groups:
        print_summary(group.results, console)
        if group.results.ranking:
            console.print(spearman_text(group))
    if json:
        groups = [group.results for group in comparison.groups]
        sys.stdout.buffer.write(to_json(groups, indent=1, by_alias=True) + b"\n")


def print_table(
    headings: Sequence[str], rows: Iterable[Sequence[str]], console: Console | None = None
) -> None:
    table = Table(*(Column(each, overflow="fold") for each in headings), box=box.SIMPLE_HEAD)
    for row in rows:
        table.add_row(*row)
    (console or results_console()).print(table)


def print_usage(usages: list[Usage]) -> None:
    rows = [(u.kind, f"{u.entries:,}", f"{u.size / 1e9:,.2f}", KINDS[u.kind]) for u in usages]
    print_table(("kind", "entries", "GB", "holds"), rows)


def present_differences(found: Differences, json: bool) -> None:
    console = results_console(json)
    for model in dict.fromkeys(row.model for row in found.rows):
        console.print(model or "The run", style="bold")
        rows = [
            (row.figure, _shown(row.original), _shown(row.again), _verdict(row))
            for row in found.rows
            if row.model == model
        ]
        print_table(("figure", "original", "again", "verdict"), rows, console)
    if found.changes:
        console.print("What changed", style="bold")
        changes = [(c.kind, c.what, _shown(c.original), _shown(c.again)) for c in found.changes]
        print_table(("kind", "what", "original", "again"), changes, console)
    console.print("Reproduced." if found.reproduced else "Not reproduced.", style="bold")


def _verdict(row: Difference) -> str:
    if row.tolerance and row.verdict != "identical":
        return f"{row.verdict} (±{row.tolerance:.3g})"
    return row.verdict


def _shown(figure: Value) -> str:
    if isinstance(figure, str):
        is_digest = len(figure) >= 64 and " " not in figure
        return figure.removeprefix("sha256:")[:12] if is_digest else figure
    if isinstance(figure, float):
        return f"{figure:.6g}"
    return "-" if figure is None else f"{figure:,}"
