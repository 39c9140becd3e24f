"""Gathers what is wrong with a dataset, so that one error can name it all."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from harness.errors import InputError

_NAMED_AT_MOST = 100


class Place(NamedTuple):
    path: Path
    # None where the file is the recording itself.
    line: int | None = None
    # "entry" in a JSON list.
    unit: str = "line"

    def __str__(self) -> str:
        return f"{self.path}, {self.unit} {self.line}" if self.line else str(self.path)


class Problems:
    def __init__(self) -> None:
        self.count = 0
        self._named: list[tuple[Place, str, str]] = []

    def add(self, place: Place, cause: str, remedy: str) -> None:
        if (place, cause, remedy) in self._named:
            return
        self.count += 1
        if len(self._named) < _NAMED_AT_MOST:
            self._named.append((place, cause, remedy))

    @contextmanager
    def at(self, place: Place) -> Iterator[None]:
        """Notes an InputError, and goes on after the block."""
        try:
            yield
        except InputError as error:
            self.add(place, error.cause, error.remedy)

    def raise_any(self) -> None:
        if not self.count:
            return
        named = sorted(self._named, key=lambda each: (each[0].path, each[0].line or 0))
        lines = [f"{place}: {cause.removeprefix(f'{place} ')}" for place, cause, _ in named]
        remedies = " ".join(dict.fromkeys(remedy for _, _, remedy in named))
        if self.count == 1:
            raise InputError(lines[0], remedies)
        if self.count > len(lines):
            lines.append(f"and {self.count - len(lines):,} more.")
        heading = f"The dataset has {self.count:,} problems:"
        raise InputError("\n  ".join([heading, *lines]) + "\n", remedies)
