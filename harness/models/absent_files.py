"""Checks that what an adapter looked for in vain is not on the user's disk either."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from harness.basics.paths import is_hidden
from harness.contract.model import Lookup, Start
from harness.errors import InputError


@dataclass(frozen=True)
class Origins:
    """Where an adapter's inputs came from."""

    folders: dict[Start, Path]
    # The files in them that it was given.
    given: dict[Start, set[Path]]
    manifest: Path | None


def require_absent(not_found: list[Lookup], origins: Origins | None) -> None:
    for lookup in not_found:
        if origins and lookup.start in origins.folders:
            for path in _withheld(lookup, origins):
                verb = "looks for" if lookup.pattern is None else "searches a folder and would find"
                raise InputError(
                    f"The adapter {verb} {path}, which is not among its inputs.", lookup.remedy
                )


def _withheld(lookup: Lookup, origins: Origins) -> Iterator[Path]:
    path = Path(os.path.normpath(origins.folders[lookup.start] / lookup.path))
    if lookup.pattern is None:
        # Unlike pathlib's, these take any name, and a folder that may not be read.
        if os.path.isfile(path) or os.path.isdir(path):  # noqa: PTH112, PTH113
            yield path
        return
    given = origins.given.get(lookup.start, set())
    seen = {origins.manifest, *given, *(folder for file in given for folder in file.parents)}
    for found in path.glob(lookup.pattern):
        if not is_hidden(found.relative_to(path)) and found not in seen:
            yield found
