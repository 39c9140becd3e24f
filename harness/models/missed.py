"""Checks that what an adapter looked for in vain is not on the user's disk either."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from harness.contract.model import Lookup
from harness.errors import InputError

_REMEDIES = {
    "adapter": "List it under `files` in the manifest, which also puts it into the run folder.",
    "checkpoint": "List it under `checkpoint_files` in the manifest.",
    "root": "Link it into the adapter's folder, list it under `files`, and use a relative path.",
}


@dataclass(frozen=True)
class Origins:
    """Where an adapter's inputs came from."""

    # By Lookup.start.
    folders: dict[str, Path]
    # The files that it was given, likewise.
    given: dict[str, set[Path]]
    manifest: Path | None


def require_absent(missed: list[Lookup], origins: Origins | None) -> None:
    for lookup in missed:
        if origins and lookup.start in origins.folders:
            for path in _withheld(lookup, origins):
                raise InputError(
                    f"The adapter looks for {path}, which is not among its inputs.",
                    _REMEDIES[lookup.start],
                )


def _withheld(lookup: Lookup, origins: Origins) -> Iterator[Path]:
    path = Path(os.path.normpath(origins.folders[lookup.start] / lookup.path))
    if lookup.pattern is None:
        # Unlike Path.exists, this takes any name, and a folder that may not be read.
        yield from filter(os.path.exists, [path])
        return
    given = origins.given.get(lookup.start, set())
    seen = {origins.manifest, *given, *(folder for file in given for folder in file.parents)}
    for found in path.glob(lookup.pattern):
        hidden = any(
            part.startswith((".", "__pycache__")) for part in found.relative_to(path).parts
        )
        if not hidden and found not in seen:
            yield found
