"""The `harness` command. Commands import what they need when called, so that --help is instant."""

import signal
import sys
from io import TextIOWrapper
from typing import Annotated

import typer

from harness import __version__
from harness.cli import measure, predict, runs, setup
from harness.errors import HarnessError, explained

INTERRUPTED = 130

app = typer.Typer(
    name="harness",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for _commands in (measure.app, predict.app, runs.app, setup.app):
    app.add_typer(_commands)


def _print_version(asked: bool) -> None:
    if asked:
        print(__version__)
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """Measure a speech model's cost and quality by the MiniSUPERB protocol, reproducibly.

    Exit status: 0 done, 1 a job or a check failed, 2 bad input.
    """


def main() -> None:
    # A scheduler's or a closing terminal's signal gets the same clean-up as Ctrl-C.
    for number in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) is not signal.SIG_IGN:
            signal.signal(number, signal.default_int_handler)
    if isinstance(sys.stdout, TextIOWrapper):  # A path need not be UTF-8.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app()
    except (HarnessError, OSError) as raised:
        error = explained(raised)
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(error.exit_status)
    except SystemExit as ending:
        if ending.code == INTERRUPTED:
            print("Interrupted. Run the same command again to resume.", file=sys.stderr)
        raise
