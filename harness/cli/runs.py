"""The commands that take finished runs: compare, report, verify and reproduce."""

import sys
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from harness.basics.paths import user_path
from harness.cli import options as opt
from harness.errors import HarnessError, InputError

app = typer.Typer()


class Format(StrEnum):
    HTML = "html"
    MD = "md"
    CSV = "csv"
    LATEX = "latex"


Formats = Annotated[
    list[Format] | None,
    typer.Option("--format", case_sensitive=False, help="May be repeated. [default: all]"),
]


@app.command()
def compare(
    runs: Annotated[list[Path], typer.Argument(metavar="RUN...", help="Run folders or archives.")],
    formats: Formats = None,
    out: opt.Out = None,
    json: Annotated[
        bool, typer.Option("--json", help="Print each comparable group's results on stdout.")
    ] = False,
) -> None:
    """Write one report over several runs. Different protocols are ranked apart."""
    from pydantic_core import to_json

    from harness.analysis.compare import compare as compare_runs
    from harness.archive.opening import open_run
    from harness.basics.terminal import results_console
    from harness.report.compose import spearman_text
    from harness.report.render import render_comparison
    from harness.report.summary import print_summary

    opened = []
    for path in runs:
        with open_run(path) as run:
            opened.append((path.resolve().name, run.results))
    comparison = compare_runs(opened)
    _write_reports(
        [render_comparison(comparison, each) for each in formats or Format], out, "compare"
    )
    shown_on = results_console(json)
    for group in comparison.groups:
        print_summary(group.results, shown_on)
        if group.results.ranking:
            shown_on.print(spearman_text(group))
    if json:
        groups = [group.results for group in comparison.groups]
        sys.stdout.buffer.write(to_json(groups, indent=1, by_alias=True) + b"\n")


@app.command()
def report(run: opt.Run, formats: Formats = None, out: opt.Out = None) -> None:
    """Render a run again, into a new folder: the run itself stays as it was."""
    from harness.archive.opening import open_run
    from harness.report.render import render

    with open_run(run) as opened:
        _write_reports([render(opened.results, each) for each in formats or Format], out, "report")


@app.command()
def verify(run: opt.Run) -> None:
    """Check every hash and recompute every figure, offline."""
    _require_intact(run)
    print(f"{run} is intact: every hash matches and every figure recomputes.")


@app.command()
def reproduce(
    run: opt.Run,
    data: opt.Data = None,
    audio: opt.Audio = None,
    checkpoints: Annotated[
        Path | None,
        typer.Option(parser=user_path, metavar="DIR", help="Where the run's checkpoints now lie."),
    ] = None,
    trust: Annotated[
        bool, typer.Option("--trust", help="Run the run's own adapters and locks without asking.")
    ] = False,
    out: opt.Out = None,
    json: opt.Json = False,
    runtime: opt.Runtime = opt.RuntimeName.AUTO,
    base_image: opt.BaseImage = None,
    device: opt.Device = "auto",
    jobs: opt.Jobs = None,
    stall_timeout: opt.StallTimeout = opt.STALL_SECONDS,
) -> None:
    """Run a run again from its own pins, and show what differs."""
    from harness.analysis.anchors import recorded_anchors
    from harness.analysis.differences import differences
    from harness.archive.opening import open_run
    from harness.basics.terminal import results_console
    from harness.cli.delivery import Delivery, exit_status
    from harness.cli.parsing import parse_data
    from harness.cli.tables import print_differences
    from harness.pipeline import reproduce as recorded
    from harness.pipeline.dispatch import Dispatcher, Resources
    from harness.pipeline.plan import Request
    from harness.pipeline.run import evaluate_all

    resources = Resources(runtime, base_image, device, jobs or 1, True, stall_timeout)
    delivery, store = Delivery(out, json), resources.store
    _require_intact(run)
    with open_run(run) as opened, store.in_use():
        folder, original = opened.folder.absolute(), recorded.completed(opened.results)
        if not trust:
            _ask_consent(recorded.foreign_code(folder, original))
        dispatcher = Dispatcher(resources)
        delivery.check(dispatcher.executor)
        request = Request(original.settings, parse_data(data), audio)
        models = recorded.recorded_models(folder, original, checkpoints, store)
        plan = recorded.recorded_plan(folder, original, request, store)
        tasks = {model.name: list(model.probes) for model in original.models}
        outcomes = evaluate_all(models, plan, dispatcher, evict=True, tasks_by_model=tasks)
        anchors = (
            recorded_anchors(original)
            if plan.suite and plan.suite.protocol == original.protocol
            else None
        )
        again = delivery.deliver(outcomes, plan, request, dispatcher.executor, anchors)
    found = differences(original, again)
    print_differences(found, results_console(json))
    raise typer.Exit(max(exit_status(outcomes), not found.reproduced))


def _require_intact(run: Path) -> None:
    from harness.archive.verify import verify as find_faults

    if faults := find_faults(run):
        listed = "".join(f"\n  {fault}" for fault in faults)
        raise HarnessError(f"The run does not verify:{listed}")


def _ask_consent(code: list[str]) -> None:
    if not code:
        return
    listed = "This run brings code that would be executed:" + "".join(f"\n  {x}" for x in code)
    remedy = "\nRead it first; then pass --trust."
    if not sys.stdin.isatty():
        raise InputError(listed, remedy)
    if not typer.confirm(f"{listed}\nRun it?", default=False, err=True):
        raise HarnessError("Nothing was run.")


def _write_reports(renderings: list[dict[str, str]], out: Path | None, label: str) -> None:
    from harness.basics.terminal import say
    from harness.cli.delivery import RUNS
    from harness.pipeline.run_folder import check_free, new_run_path, write_texts

    folder = out or new_run_path(RUNS, label)
    check_free(folder)
    for files in renderings:
        write_texts(folder, files)
    say(f"Reports: {folder}")
