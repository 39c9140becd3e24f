"""The rows of a dataset, which every layout's reader adds to."""

import gzip
import os
import sys
import unicodedata
import zlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from harness.basics.paths import user_path
from harness.corpora.datasets.columns import (
    Role,
    WrittenSplit,
    is_in_other_units,
    plain,
    role_of,
    seconds,
    split_called,
)
from harness.corpora.datasets.problems import Place, Problems
from harness.corpora.folders import unreadable
from harness.errors import InputError

MOST_ROWS = 200_000
LONGEST_LINE = 2**22

_ONE_COLUMN_EACH: tuple[Role, ...] = ("path", "speaker", "split", "start", "end", "duration")


@dataclass(frozen=True, slots=True)
class Row:
    """One utterance, as it is written."""

    place: Place
    path: Path
    # By column, each thing that a probe might be asked to learn.
    answers: dict[str, str]
    speaker: str
    split: WrittenSplit | None
    # In seconds. No end means the recording's.
    start: float
    end: float | None
    # Rows of one group, like those of one speaker, stay on one side of a split.
    group: str = ""
    # Given folds are tested in turn.
    fold: str = ""
    # From 0. None mixes them down.
    channel: int | None = None


class Trial(NamedTuple):
    """Whether two utterances have one speaker."""

    place: Place
    one: Row
    other: Row
    same: bool


@dataclass(frozen=True)
class _Columns:
    of_role: dict[Role, str]
    # By plain name.
    answers: dict[str, str]


@dataclass
class Listing:
    # The column to learn, if the user says which.
    column: str | None = None
    # Columns that are learned only then.
    on_request: tuple[str, ...] = ()
    rows: list[Row] = field(default_factory=list)
    # Of a list of trials, which has a row for each recording that it names.
    trials: list[Trial] = field(default_factory=list)
    file_name: str = ""
    # As written, by plain name.
    columns: dict[str, str] = field(default_factory=dict)
    # Sentences for the report, which hold nothing private.
    notes: list[str] = field(default_factory=list)
    problems: Problems = field(default_factory=Problems)
    # Of the file or folder that is being read.
    split: WrittenSplit | None = None
    _known: dict[tuple[str, ...], _Columns] = field(default_factory=dict)

    def summary(self, *, named: bool) -> str:
        """One line on what was read. Without `named` it holds nothing private."""
        read = [name for name in self.columns.values() if role_of(name)]
        return f"read from {self.file_name if named else 'the dataset'}: {', '.join(read)}"

    def add(self, place: Place, cells: Mapping[str, str], folders: Sequence[Path]) -> None:
        """`cells` go by their columns' names. A relative path is looked for in `folders`."""
        check_count(len(self.rows) + self.problems.count + 1, place.path)
        columns = self.understand(place, tuple(cells))
        given = {role: cells[name].strip() for role, name in columns.of_role.items()}
        answers = {key: sys.intern(cells[name].strip()) for key, name in columns.answers.items()}
        with self.problems.at(place):
            path = _find(given.get("path", ""), folders)
            speaker, split = sys.intern(given.get("speaker", "")), self._split(given.get("split"))
            self.rows.append(Row(place, path, answers, speaker, split, *_span(given)))

    def understand(self, place: Place, names: tuple[str, ...]) -> _Columns:
        if names in self._known:
            return self._known[names]
        columns = _Columns({}, {})
        for name in filter(plain, names):
            role, key = role_of(name), plain(name)
            self.columns.setdefault(key, name)
            if is_in_other_units(name):
                raise InputError(
                    f"{place}: the column '{name}' is not in seconds.",
                    "Give times in seconds, in columns called start and end.",
                )
            twin = None
            if role in _ONE_COLUMN_EACH:
                twin, columns.of_role[role] = columns.of_role.get(role), name
            if role in ("label", "topic", "text") or key == plain(self.column or ""):
                twin, columns.answers[key] = twin or columns.answers.get(key), name
            if twin and role != "duration":
                raise InputError(
                    f"{place}: the columns '{twin}' and '{name}' mean the same.",
                    "Remove or rename one of them.",
                )
        return self._known.setdefault(names, columns)

    def _split(self, written: str | None) -> WrittenSplit | None:
        if not written:
            return self.split
        if (split := split_called(written)) is None:
            raise InputError(f"'{written}' is not a split.", "Write train, dev or test.")
        if self.split and split != self.split and "eval" not in (split, self.split):
            raise InputError(
                f"its split is '{written}', but its file is that of the {self.split} split.",
                "Correct the row, or give this file alone as the dataset.",
            )
        return split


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


def _find(written: str, folders: Sequence[Path]) -> Path:
    if not written:
        raise InputError("no audio file is named.", "Name one, or remove the row.")
    # Windows writes backslashes, and macOS may store an accent apart from its letter.
    forms = (unicodedata.normalize(form, written.replace("\\", "/")) for form in ("NFC", "NFD"))
    spellings = dict.fromkeys([written, *forms])
    for folder in folders:
        for spelling in spellings:
            # Unlike Path.is_file, this takes a name that is too long for a missing file.
            if os.path.isfile(path := folder / user_path(spelling)):  # noqa: PTH113
                return path
    raise InputError(
        f"there is no file {folders[0] / user_path(written)}.",
        "Give each path in full, or from the folder of the file that lists it.",
    )


def _span(given: Mapping[Role, str]) -> tuple[float, float | None]:
    start = seconds(given.get("start") or "0")
    if given.get("end") and given.get("start") == "":
        raise InputError("it has an end but no start.", "Write 0 for the start of the recording.")
    if given.get("end"):
        return start, seconds(given["end"])
    # Without a start, a duration only describes the file, and in any unit.
    if "start" in given and given.get("duration"):
        return start, start + seconds(given["duration"])
    return start, None
