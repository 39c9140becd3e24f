"""What the user says of a dataset."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from harness.errors import InputError, suggest

# By role, or as typed: ROLE=NAME.
TypedColumns = Mapping[str, str | int | Sequence[str | int]] | Sequence[str] | None

DECLARABLE = (
    *("path", "label", "value", "text", "speaker", "group"),
    *("split", "fold", "start", "end", "duration", "channel", "ignore"),
)


class Declared(NamedTuple):
    role: str
    name: str

    def __str__(self) -> str:
        return f"{self.role}={self.name}"


@dataclass(frozen=True)
class Dataset:
    # A file or folder, or one followed by :COLUMN to say what is to be learned.
    path: Path
    task: str = ""
    kind: str | None = None
    # The symbols to recognise are separated by spaces.
    tokens: bool = False
    columns: tuple[Declared, ...] = ()
    audio_root: Path | None = None


def declared_columns(typed: TypedColumns) -> tuple[Declared, ...]:
    if isinstance(typed, Mapping):
        typed = [
            f"{role}={name}"
            for role, names in typed.items()
            for name in (names if isinstance(names, list | tuple) else [names])
        ]
    declared = []
    for pair in [typed] if isinstance(typed, str) else typed or []:
        role, _, name = map(str.strip, str(pair).partition("="))
        if not name:
            raise InputError(f"--column {pair} is not ROLE=NAME.", "Write --column group=patient.")
        if role.lower() not in DECLARABLE:
            raise InputError(f"--column {pair}: '{role}' is no role.", suggest(role, DECLARABLE))
        declared.append(Declared(role.lower(), name))
    return tuple(dict.fromkeys(declared))
