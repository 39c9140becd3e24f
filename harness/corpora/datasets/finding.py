"""Finds the column that names the recordings, and the files that it names."""

import os
import re
import shlex
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import cache
from itertools import islice
from pathlib import Path, PurePosixPath

from harness.basics.paths import user_path
from harness.corpora.datasets.columns import is_mostly
from harness.corpora.datasets.roles import Roles
from harness.corpora.datasets.sheet import Sheet, Written
from harness.corpora.decode import Header, read_header
from harness.corpora.folders import LEVELS_DOWN, subfolders
from harness.corpora.recordings import RECORDING_SUFFIXES
from harness.errors import InputError

# By row. None where there is no such file.
Files = list[Path | None]
_Way = Callable[[str, tuple[Path, ...]], Path | None]

# As SpeechBrain's $data_root/ and {data_root}/.
_PLACEHOLDER = re.compile(r"^(\$\w+|\$?\{\w+\})/+")
_MOST_FOLDERS = 50_000
# Enough to tell what a column's numbers count.
_FILES_OPENED = 50


def is_audio_name(cell: str) -> bool:
    return "." in cell and f".{cell.rpartition('.')[2].lower()}" in RECORDING_SUFFIXES


def find_files(roles: Roles) -> dict[str, Files]:
    """By column, for those that name files, the one that names the most first.

    Failing that, for the column that should. No two of them name the same files.
    """
    sheet = roles.sheet
    likely = roles.columns["path"] or [
        *roles.named("path"),
        *(key for key in roles.open() if is_mostly(is_audio_name, sheet.column(key))),
    ]
    below = _Below(sheet)
    ways: list[_Way] = [_as_written, below.only]
    if not sheet.dataset.audio_root:
        ways.insert(1, lambda written, folders: _as_written(written, (folders[0].parent,)))
    # One way serves a whole table: a file that is missing is never replaced by a namesake.
    for way in ways:
        # Some tables give ids, to which the files add an extension.
        keys = likely or [key for key in roles.open() if way == below.only]
        found = {key: _files(sheet, key, way) for key in keys}
        if found := {key: files for key, files in found.items() if any(files)}:
            return _distinct(found)
    return {key: [None] * len(sheet.rows) for key in likely[:1]}


def no_file(sheet: Sheet, row: Written, written: str) -> InputError:
    if not written:
        return InputError("no audio file is named.", "Name one, or remove the row.")
    return InputError(
        f"there is no file {_folders(sheet, row)[0] / user_path(_relative(written))}.",
        "Give each path in full, or from the folder of the file that lists it, or of --audio-root.",
    )


def refuse_if_elsewhere(sheet: Sheet, key: str) -> None:
    """Where no file of a table was found, names the folders nearby that do hold its first."""
    row, written = sheet.rows[0], _relative(sheet.column(key)[0])
    if not written or user_path(written).is_absolute():
        return
    own = _folders(sheet, row)[0]
    below = _Below(sheet)
    found = below.all(written, own) or below.all(written, own.parent, levels=2)
    depth = len(PurePosixPath(written).parts)
    roots = [path.parents[depth - 1] for path in found]
    if len(roots) == 1 and len(roots[0].parts) > len(own.parts):
        # Its neighbours may hold the others, as in audio/fold1/ and audio/fold2/.
        roots = [Path(*roots[0].parts[: len(own.parts)])]
    if roots:
        options = " or ".join(f"--audio-root {shlex.quote(str(root))}" for root in roots[:5])
        raise InputError(f"{row.place}: {no_file(sheet, row, written).cause}", f"Add {options}.")


def files_recur(files: Files) -> bool:
    """Whether more than the odd recording has several rows."""
    found = list(filter(None, files))
    return len(set(found)) < 0.9 * len(found)


def first_headers(files: Iterable[Path | None]) -> dict[Path, Header]:
    """Of the first files. One that cannot be read is named later, with its line."""
    headers = {}
    for file in islice(dict.fromkeys(filter(None, files)), _FILES_OPENED):
        with suppress(InputError):
            headers[file] = read_header(file)
    return headers


def _folders(sheet: Sheet, row: Written) -> tuple[Path, ...]:
    return (sheet.dataset.audio_root,) if sheet.dataset.audio_root else row.folders


def _files(sheet: Sheet, key: str, way: _Way) -> Files:
    once = cache(way)
    return [
        once(written, _folders(sheet, row)) if written else None
        for row, written in zip(sheet.rows, sheet.column(key), strict=True)
    ]


def _distinct(found: dict[str, Files]) -> dict[str, Files]:
    kept: dict[str, Files] = {}
    for key, files in sorted(found.items(), key=lambda each: each[1].count(None)):
        pairs = (zip(files, other, strict=True) for other in kept.values())
        if not any(all(not a or not b or a == b or a.samefile(b) for a, b in p) for p in pairs):
            kept[key] = files
    return kept


def _relative(written: str) -> str:
    """Windows writes backslashes."""
    return _PLACEHOLDER.sub("", written.replace("\\", "/"))


def _as_written(written: str, folders: tuple[Path, ...]) -> Path | None:
    # macOS may store an accent apart from its letter.
    forms = (unicodedata.normalize(form, _relative(written)) for form in ("NFC", "NFD"))
    spellings = dict.fromkeys([written, *forms])
    paths = (folder / user_path(spelling) for folder in folders for spelling in spellings)
    # Unlike Path.is_file, this takes a name that is too long for a missing file.
    return next(filter(os.path.isfile, paths), None)


class _Below:
    """Finds recordings some levels down a folder, by the ends of their paths."""

    def __init__(self, sheet: Sheet) -> None:
        is_folder = sheet.path.is_dir() and not sheet.dataset.audio_root
        self._given = (sheet.path,) if is_folder else ()
        self._indexes: dict[tuple[Path, int, int], dict[tuple[str, ...], list[Path]]] = {}

    def only(self, written: str, folders: tuple[Path, ...]) -> Path | None:
        found = next(filter(None, (self.all(written, f) for f in (folders[0], *self._given))), [])
        return found[0] if len(found) == 1 else None

    def all(self, written: str, folder: Path, levels: int = LEVELS_DOWN) -> list[Path]:
        end = PurePosixPath(unicodedata.normalize("NFC", _relative(written))).parts
        if not 0 < len(end) <= levels + 1 or end[0] == "/":
            return []
        if (key := (folder, levels, len(end))) not in self._indexes:
            index = self._indexes[key] = defaultdict(list)
            for path in _recordings(folder, levels):
                *above, name = (unicodedata.normalize("NFC", p) for p in path.parts[-len(end) :])
                index[*above, name].append(path)
                index[*above, name.rpartition(".")[0]].append(path)
        return self._indexes[key].get(end, [])


def _recordings(folder: Path, levels: int) -> Iterator[Path]:
    """A search may pass through other people's folders, and through very many."""
    level = [folder]
    for depth in range(levels + 1):
        if depth:
            level = [child for each in level for child in subfolders(each)][:_MOST_FOLDERS]
        for each in level:
            with suppress(OSError):
                yield from sorted(path for path in each.iterdir() if is_audio_name(path.name))
