"""The commands that take finished runs: compare, report, verify and reproduce."""

import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from harness import api
from harness.cli import options as opt
from harness.errors import HarnessError

app = typer.Typer()

Formats = Annotated[
    list[str] | None,
    typer.Option(
        "--format",
        metavar="NAME",
        help="html, md, csv, latex or figures; may be repeated. By default, all but figures.",
    ),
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
    from harness.cli.present import present_comparison

    comparison = api.compare(runs)
    print(f"Reports: {api.render(comparison, formats=formats, out=out)}", file=sys.stderr)
    present_comparison(comparison, json)


@app.command()
def report(run: opt.RunArgument, formats: Formats = None, out: opt.Out = None) -> None:
    """Render a run again, into a new folder: the run itself stays as it was."""
    print(f"Reports: {api.render(run, formats=formats, out=out)}", file=sys.stderr)


@app.command()
def verify(run: opt.RunArgument) -> None:
    """Check a run against itself, offline, and say what that cannot show."""
    found = api.verify(run)
    print(f"{run} is intact, as far as it can be checked.")
    for heading, items in (("Checked:", found.checked), ("Checked by hash only:", found.unchecked)):
        print(heading, *items, sep="\n  - ")


@opt.command(app, api.reproduce)
def reproduce(json: bool, trust: bool, **options: Any) -> None:
    from harness.cli.present import present_differences, present_run

    consent = trust or (sys.stdin.isatty() and _ask_consent)
    found = api.reproduce(**options, trust=consent, verbose=True, always_save=True, check=False)
    status = present_run(found.run, json)
    present_differences(found.differences, json)
    raise typer.Exit(max(status, not found.differences.reproduced))


def _ask_consent(code: list[str]) -> bool:
    listed = "This run brings code that would be executed:" + "".join(f"\n  {x}" for x in code)
    if not typer.confirm(f"{listed}\nRun it?", default=False, err=True):
        raise HarnessError("Nothing was run.")
    return True
