"""A dataset's cells as they are written, which every layout's reader adds to."""

import gzip
import sys
import zlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import compress, islice
from pathlib import Path
from typing import NamedTuple

from harness.corpora.datasets.columns import WrittenSplit, plain, role_of, unit_of
from harness.corpora.datasets.dataset import Dataset
from harness.corpora.datasets.names import missing_marks
from harness.corpora.datasets.problems import Place, Problems
from harness.corpora.folders import unreadable
from harness.errors import InputError
from harness.store.entries import Store

MOST_ROWS = 200_000
LONGEST_LINE = 2**22

_ONE_COLUMN_EACH = ("path", "speaker", "split", "start", "end", "duration")


class Written(NamedTuple):
    place: Place
    # By their columns' plain names.
    cells: dict[str, str]
    # Where a relative path may start.
    folders: tuple[Path, ...]
    # That of its file or folder.
    split: WrittenSplit | None


@dataclass
class Sheet:
    dataset: Dataset
    # The file or folder, and the :COLUMN that followed it.
    path: Path
    asked: str | None
    # For audio that lies inside a file. Without one, only the columns of such a file are read.
    store: Store | None
    rows: list[Written] = field(default_factory=list)
    # As written, by plain name.
    names: dict[str, str] = field(default_factory=dict)
    # Sentences for the report, which hold nothing private.
    notes: list[str] = field(default_factory=list)
    problems: Problems = field(default_factory=Problems)
    # Of the file or folder that is being read.
    split: WrittenSplit | None = None
    # Columns that the layout knows to have no role, unless the user gives them one.
    described: set[str] = field(default_factory=set)
    # Columns that nobody wrote, but that were cut from the files' names.
    derived: set[str] = field(default_factory=set)
    # Whether a row may leave out what is to be learned, and is then left out itself.
    is_volunteered: bool = False
    _keys: dict[tuple[str, ...], dict[str, str]] = field(default_factory=dict)
    _columns: dict[str, list[str]] = field(default_factory=dict)

    def add(self, place: Place, cells: Mapping[str, str], folders: Sequence[Path]) -> None:
        check_count(len(self.rows) + self.problems.count + 1, place.path)
        keys = self.keys(place, tuple(cells))
        by_key = {key: sys.intern(cells[name].strip()) for key, name in keys.items()}
        self.rows.append(Written(place, by_key, tuple(folders), self.split))

    def keys(self, place: Place, names: tuple[str, ...]) -> dict[str, str]:
        """These names, by the keys that their cells are kept under."""
        if names not in self._keys:
            keys: dict[str, str] = {}
            elsewhere = self.names.keys() - map(plain, names)
            for name in filter(plain, names):
                key, role = plain(name), role_of(name)
                if key in keys and role not in (None, "id"):
                    raise InputError(
                        f"{place}: the columns '{keys[key]}' and '{name}' mean the same.",
                        "Remove or rename one of them.",
                    )
                if key not in self.names and role in _ONE_COLUMN_EACH:
                    # One split's table may call it `file`, and another's `path`.
                    alike = (each for each in sorted(elsewhere) if _sense(each) == _sense(key))
                    key = next((each for each in alike if each not in keys), key)
                keys.setdefault(key, name)
                self.names.setdefault(key, name)
            self._keys[names] = keys
        return self._keys[names]

    def column(self, key: str) -> list[str]:
        """Its cell of each row, empty where the value is missing."""
        if key not in self._columns:
            cells = [row.cells.get(key, "") for row in self.rows]
            marks = missing_marks(set(cells))
            self._columns[key] = ["" if cell in marks else cell for cell in cells]
        return self._columns[key]

    def values(self, key: str) -> set[str]:
        return set(self.column(key)) - {""}

    def keep(self, wanted: Sequence[bool]) -> None:
        self.rows = list(compress(self.rows, wanted))
        self._columns.clear()


def _sense(key: str) -> tuple[str | None, str]:
    return role_of(key), unit_of(key) or "s"


def check_count(rows: int, path: Path) -> None:
    if rows > MOST_ROWS:
        raise InputError(
            f"{path} takes the dataset past the limit of {MOST_ROWS:,} utterances.",
            "Give a table that lists a sample of them; a few thousand rank encoders well.",
        )


def check_length(path: Path, lines: Iterable[str]) -> None:
    """Refuses a list that is too long at once, before any file is looked for."""
    rows = (line for line in lines if line.strip(',;|" \t\n'))
    check_count(sum(1 for _ in islice(rows, MOST_ROWS + 1)), path)


def text_lines(path: Path) -> Iterator[str]:
    """One at a time, with their ends. The file may be gzipped."""
    opener = gzip.open if path.suffix.lower() == ".gz" else open
    try:
        with opener(path, "rt", encoding="utf-8-sig") as file:
            while line := file.readline(LONGEST_LINE + 1):
                if len(line) > LONGEST_LINE:
                    raise InputError(
                        f"{path} has a line of over {LONGEST_LINE:,} characters.",
                        "Write one utterance a line.",
                    )
                yield line
    except UnicodeDecodeError:
        raise InputError(
            f"{path} is not UTF-8 text.", "Save it as UTF-8; in a spreadsheet, as 'CSV UTF-8'."
        ) from None
    except (gzip.BadGzipFile, EOFError, zlib.error):
        raise InputError(f"{path} is not a whole gzip file.", "Copy it again.") from None
    except OSError as error:
        raise unreadable(path, error) from None


def recipe_folders(manifest: Path) -> list[Path]:
    """Kaldi and lhotse write paths from the recipe's folder, which is usually two above."""
    return [*manifest.parents[:3], Path.cwd()]
