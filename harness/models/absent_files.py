"""Checks that what an adapter looked for in vain is not on the user's disk either."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from harness.basics.paths import is_hidden
from harness.contract.model import Lookup, Start
from harness.errors import InputError


@dataclass(frozen=True)
class GivenFiles:
    """Where an adapter's inputs came from."""

    folders: dict[Start, Path]
    # The files in them that it was given.
    given: dict[Start, set[Path]]
    manifest: Path | None


def require_absent(not_found: list[Lookup], given_files: GivenFiles | None) -> None:
    for lookup in not_found:
        if given_files and lookup.start in given_files.folders:
            for path in _withheld(lookup, given_files):
                verb = "looks for" if lookup.pattern is None else "searches a folder and would find"
                raise InputError(
                    f"The adapter {verb} {path}, which is not among its inputs.", lookup.remedy
                )


def _withheld(lookup: Lookup, given_files: GivenFiles) -> Iterator[Path]:
    path = Path(os.path.normpath(given_files.folders[lookup.start] / lookup.path))
    if lookup.pattern is None:
        # Unlike pathlib's, these take any name, and a folder that may not be read.
        if os.path.isfile(path) or os.path.isdir(path):  # noqa: PTH112, PTH113
            yield path
        return
    given = given_files.given.get(lookup.start, set())
    seen = {given_files.manifest, *given, *(folder for file in given for folder in file.parents)}
    for found in path.glob(lookup.pattern):
        if not is_hidden(found.relative_to(path)) and found not in seen:
            yield found
