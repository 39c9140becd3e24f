"""`--predictions`: each model's answer for each tested clip, under the user's own names."""

import csv
from collections.abc import Iterator, Sequence
from pathlib import Path

from harness.basics.paths import user_path
from harness.contract.probes import Output
from harness.errors import InputError
from harness.pipeline.evaluation import Evaluation
from harness.pipeline.plan import Plan
from harness.report.escaping import spreadsheet

_ALWAYS = ("path", "start", "end", "model", "truth", "prediction", "confidence")

_SOMETIMES = ("channel", "task", "path2", "start2", "end2", "channel2")
_Row = dict[str, str | float | None]


def check_predictions_file(typed: str | Path, run_folder: Path) -> None:
    file = user_path(typed)
    if file.resolve().is_relative_to(run_folder.resolve()):
        raise InputError(
            f"--predictions {file} lies in the run's folder, but a run can be shared, and "
            "predictions name your files.",
            "Give it a place of its own.",
        )
    if file.exists():
        raise InputError(f"{file} already exists.", "Give --predictions a new file.")
    file.parent.mkdir(parents=True, exist_ok=True)
    file.touch()
    file.unlink()


def write_predictions(file: Path, evaluations: Sequence[Evaluation], plan: Plan) -> None:
    rows = [row for task in plan.tasks for row in _rows(task, evaluations, plan)]
    columns = dict.fromkeys([*_ALWAYS, *(column for row in rows for column in row)])
    with file.open("x", encoding="utf-8", errors="backslashreplace", newline="") as stream:
        writer = csv.DictWriter(stream, columns, lineterminator="\n")
        writer.writeheader()
        writer.writerows(
            {
                name: spreadsheet(cell) if isinstance(cell, str) else cell
                for name, cell in row.items()
            }
            for row in rows
        )


def _rows(task: str, evaluations: Sequence[Evaluation], plan: Plan) -> Iterator[_Row]:
    prepared = plan.tasks[task]
    # The user's column may be called as one of ours is, as `model` often is in a listening test.
    by = prepared.record.by
    by = by and spreadsheet(f"by {by}" if by.casefold() in _ALWAYS + _SOMETIMES else by)

    def where(clip: str) -> _Row:
        if not (origin := prepared.origins.get(clip)):
            return {"path": clip}  # A corpus's own id.
        row: _Row = {"path": str(origin.path), "start": origin.start, "end": origin.end}
        row |= {} if origin.channel is None else {"channel": origin.channel}
        return row | ({by: origin.by} if by else {})

    def answer(output: Output) -> _Row:
        values, names = output.values, prepared.class_names
        if output.reference is None:
            return {"truth": values["truth"], "prediction": values["prediction"]}
        truth, said = output.reference, output.hypothesis or ""
        row: _Row = {"truth": names.get(truth, truth), "prediction": names.get(said, said)}
        return row | {"confidence": values.get("confidence")}

    for evaluation in evaluations:
        for output in evaluation.outputs.get(task, []):
            if output.reference is not None or "truth" in output.values:  # Not so for a waveform.
                first, *others = map(where, output.id.split("+"))
                row = first | {f"{name}2": cell for other in others for name, cell in other.items()}
                row |= {"model": evaluation.name, **answer(output)}
                yield row | ({"task": task} if len(plan.tasks) > 1 else {})
