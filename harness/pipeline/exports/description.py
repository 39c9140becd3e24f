"""model.json: what an export's scores stand for, and where it came from."""

from datetime import datetime
from pathlib import Path
from typing import Literal, Self

from pydantic import Field, ValidationError

from harness.analysis.anchors import first_fault
from harness.contract.audio import SAMPLE_RATE
from harness.contract.base import Record
from harness.errors import InputError
from harness.results.quality import Choice

DESCRIPTION_FILE = "model.json"


class Description(Record):
    schema_version: Literal[1] = Field(default=1, alias="schema")
    task: str
    kind: str
    sample_rate: int = SAMPLE_RATE
    # In the scores' order. For recognition they are symbols, and the first is CTC's blank.
    classes: list[str]
    # What stands between two symbols of a transcript.
    separator: str = ""
    model: str
    # REPOSITORY@REVISION, for a model from the Hugging Face Hub.
    hub: str | None
    # Checkpoint and adapter files by name, with their SHA-256.
    inputs: dict[str, str]
    state: int
    # How many clips the probe was fitted on.
    clips: int
    # As in results.json. Its figure is that of the folds' probes, on clips that they had not seen.
    choice: Choice
    cautions: list[str]
    protocol: str
    harness_version: str
    created: datetime

    @classmethod
    def of_folder(cls, folder: Path) -> Self:
        file = folder / DESCRIPTION_FILE
        if not file.is_file():
            inner = sorted(str(each.parent) for each in folder.glob(f"*/{DESCRIPTION_FILE}"))
            raise InputError(
                f"{folder} is not an export: it has no {DESCRIPTION_FILE}.",
                f"Give one of: {', '.join(inner)}." if inner else "Give the folder of --export.",
            )
        try:
            return cls.model_validate_json(file.read_text(encoding="utf-8-sig", errors="replace"))
        except ValidationError as error:
            raise InputError(
                f"{file} cannot be read: {first_fault(error)}.",
                "Export the model again, or use the release that wrote it.",
            ) from error
