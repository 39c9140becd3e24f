"""The command that runs an export."""

import csv
import sys
from typing import Annotated

import typer

from harness.basics.paths import user_path
from harness.errors import InputError

app = typer.Typer()


@app.command()
def predict(
    export: Annotated[str, typer.Argument(metavar="DIR", help="The folder that --export wrote.")],
    audio: Annotated[
        list[str], typer.Argument(metavar="AUDIO...", help="Recordings, or folders of them.")
    ],
) -> None:
    """Run an export, and print CSV: path, prediction, confidence."""
    from harness.basics.terminal import say
    from harness.pipeline.exports.predict import Export
    from harness.report.escaping import printable

    rows, status = Export(user_path(export)).predictions(audio), 0
    table = csv.writer(sys.stdout, lineterminator="\n")
    table.writerow(("path", "prediction", "confidence"))
    for row in rows:
        if row["error"]:
            say(f"Error: {printable(row['error'])}")
            status = InputError.exit_status
        else:
            table.writerow(map(_cell, (row["path"], row["prediction"], row["confidence"])))
            sys.stdout.flush()
    raise typer.Exit(status)


def _cell(value: str | float | list[float] | None) -> str:
    from harness.report.escaping import spreadsheet

    if isinstance(value, list):
        return f"[{', '.join(map(_cell, value))}]"
    if isinstance(value, float):
        return f"{value:.6g}"
    return spreadsheet(value or "")
