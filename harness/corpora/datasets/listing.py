"""A dataset's utterances, once each column's role is known."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache
from itertools import compress
from pathlib import Path
from typing import NamedTuple, TypeVar

from harness.corpora.datasets import dividing, grouping, spans
from harness.corpora.datasets.answers import choose_answer, requested_column
from harness.corpora.datasets.channels import channel_of, find_channel
from harness.corpora.datasets.columns import WrittenSplit, fold_called, number, split_called
from harness.corpora.datasets.finding import Files, find_files, no_file, refuse_if_elsewhere
from harness.corpora.datasets.names import merged, merged_names
from harness.corpora.datasets.problems import Place, Problems
from harness.corpora.datasets.roles import ANSWERS, Roles, column_called
from harness.corpora.datasets.sheet import Sheet
from harness.corpora.datasets.trials import choose_paths, is_same, speakers_by_folder
from harness.errors import InputError

T = TypeVar("T")


@dataclass(frozen=True, slots=True)
class Row:
    """One utterance. What is not known is empty, and each name has one spelling."""

    place: Place
    path: Path
    # Every column as it is written, by its plain name.
    cells: dict[str, str]
    # A class, a number as Python writes it, or a transcript as it is written.
    answer: str
    speaker: str
    split: WrittenSplit | None = None
    # In seconds. No end means the recording's.
    start: float = 0
    end: float | None = None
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
class Listing:
    path: Path
    kind: str
    # The plain name of the column that is learned. None stands for the speaker.
    column: str | None
    rows: list[Row]
    # As written, by plain name.
    columns: dict[str, str]
    # The columns' roles, and what was merged. Like the notes, it holds nothing private.
    reading: str
    # Sentences for the report.
    notes: list[str]
    problems: Problems
    # Of a list of trials, which has a row for each recording that it names.
    trials: list[Trial] = field(default_factory=list)

    def summary(self, *, named: bool) -> str:
        """One line on what was read. Without `named` it holds nothing private."""
        name = self.path.name.encode(errors="replace").decode() if named else "the dataset"
        return f"read from {name}: {self.reading}"

    @property
    def spellings(self) -> dict[str, str]:
        """Each class as it is most often written. Empty where the speakers are learned."""
        if self.kind != "classification" or self.column is None:
            return {}
        counts = Counter((row.answer, row.cells.get(self.column, "")) for row in self.rows)
        return dict(sorted(counts, key=lambda pair: (counts[pair], pair)))

    def column_called(self, name: str) -> str:
        return column_called(name, self.columns, self.path)


def listing_of(sheet: Sheet) -> Listing:
    roles = Roles(sheet)
    grouping.find_speaker(roles)
    requested = requested_column(roles)
    found = find_files(roles)
    is_of_trials = choose_paths(roles, found, requested)
    files = found[roles.columns["path"][0]]
    if not any(files):
        refuse_if_elsewhere(sheet, roles.columns["path"][0])
    if is_of_trials:
        rows, trials = _trials(roles, found)
        return _listing(roles, "verification", None, rows, trials)
    if requested:
        roles.set_aside.add(requested)
    # With the split and the times out of the way, fewer columns might be the answer.
    dividing.find_split(roles)
    find_channel(roles, files)
    spans.find_times(roles, files)
    kind = choose_answer(roles, requested)
    key = next(filter(None, map(roles.one, ANSWERS)))
    files = _without_unlabelled(roles, key, files)
    answers = _merged(roles, "label", "classes") if roles.one("label") else sheet.column(key)
    grouping.find_groups(roles, answers, files)
    roles.questions.raise_any()
    rows = _rows(roles, answers, files)
    return _listing(roles, kind, None if key == roles.one("speaker") else key, rows, [])


def _listing(
    roles: Roles, kind: str, column: str | None, rows: list[Row], trials: list[Trial]
) -> Listing:
    sheet = roles.sheet
    if not rows:
        sheet.problems.raise_any()
    reading, notes = roles.summary(), sheet.notes
    return Listing(
        sheet.path, kind, column, rows, sheet.names, reading, notes, sheet.problems, trials
    )


def _without_unlabelled(roles: Roles, key: str, files: Files) -> Files:
    """A corpus may keep its test's labels to itself, or leave it to speakers to give theirs."""
    sheet, cells = roles.sheet, roles.sheet.column(key)
    splits = [cell or row.split for cell, row in zip(roles.cells("split"), sheet.rows, strict=True)]
    labelled = set(compress(splits, cells))
    wanted = list(map(bool, cells)) if sheet.is_volunteered else [s in labelled for s in splits]
    if all(wanted) or not any(wanted):
        return files
    sheet.keep(wanted)
    what = "transcript" if roles.one("text") else "label"
    sheet.notes.append(f"Left out, as the dataset gives them no {what}: {wanted.count(False):,}.")
    return list(compress(files, wanted))


def _merged(roles: Roles, role: str, plural: str) -> list[str]:
    cells = roles.cells(role)
    names = merged_names(cells, exact=roles.forms.get(roles.one(role) or "") == "exact")
    spellings, count = len(names.keys() - {""}), len(set(names.values()) - {""})
    if spellings > count:
        roles.remarks.append(f"{spellings:,} spellings taken as {count:,} {plural}")
    return [names[cell] for cell in cells]


def _rows(roles: Roles, answers: list[str], files: Files) -> list[Row]:
    sheet, rows = roles.sheet, []
    is_learned = roles.one("speaker") == roles.one("label") is not None
    speakers = answers if is_learned else _merged(roles, "speaker", "speakers")
    columns = [merged(sheet.column(key)) for key in roles.columns["group"]]
    groups = grouping.joined(columns) if columns else [""] * len(files)
    splits, folds = _from_folders(roles, files)
    paths, written_splits, channels = map(roles.cells, ("path", "split", "channel"))
    first_channel = roles.forms.get(roles.one("channel") or "")
    split_of = cache(lambda cell, of_file: _split(roles, cell, of_file))
    for at, (row, file) in enumerate(zip(sheet.rows, files, strict=True)):
        with sheet.problems.at(row.place):
            if file is None:
                raise no_file(sheet, row, paths[at])
            if roles.one("fold") and not folds[at]:
                raise InputError("it has no fold.", "Give a fold to all rows or none.")
            is_number = roles.one("value") and answers[at]
            rows.append(
                Row(
                    row.place,
                    file,
                    row.cells,
                    repr(number(answers[at])) if is_number else answers[at],
                    speakers[at],
                    None if folds[at] else split_of(written_splits[at], row.split) or splits[at],
                    *spans.span_of(roles, at, file),
                    group=groups[at],
                    fold=folds[at],
                    channel=channel_of(channels[at], first_channel),
                )
            )
    return rows


def _from_folders(roles: Roles, files: Files) -> tuple[list[WrittenSplit | None], list[str]]:
    """Each row's split and fold. One table may lie above a folder for each."""
    sheet = roles.sheet
    splits: list[WrittenSplit | None] = [None] * len(files)
    folds = merged(roles.cells("fold"))
    if len(set(folds) - {""}) == 1:
        raise InputError(f"{sheet.path} has only one fold.", "Give two or more, or none.")
    if roles.one("split") or roles.one("fold") or any(row.split for row in sheet.rows):
        return splits, folds
    top = sheet.dataset.audio_root or (sheet.path if sheet.path.is_dir() else sheet.path.parent)
    inside = {f: f.parts[len(top.parts) : -1] for f in set(files) if f and f.is_relative_to(top)}

    def of_folders(called: Callable[[str], T | None]) -> list[T | None]:
        found = {
            file: next(filter(None, map(called, parts)), None) for file, parts in inside.items()
        }
        return [found.get(file) if file else None for file in files]

    by_fold = [fold or "" for fold in of_folders(fold_called)]
    if all(compress(by_fold, files)) and len(set(by_fold) - {""}) > 1:
        roles.remarks.append("folds from the folders' names")
        return splits, by_fold
    by_split = of_folders(split_called)
    is_audio_folder = sheet.rows[0].place.path.name.lower().startswith("metadata.")
    if is_audio_folder and all(compress(by_split, files)):
        roles.remarks.append("the split from the folders' names")
        return by_split, folds
    return splits, folds


def _split(roles: Roles, written: str, of_file: WrittenSplit | None) -> WrittenSplit | None:
    if not written:
        return of_file
    if (split := dividing.split_of(written, roles.sheet.names[roles.columns["split"][0]])) is None:
        raise InputError(f"'{written}' is not a split.", "Write train, dev or test.")
    if of_file and split != of_file and "eval" not in (split, of_file):
        raise InputError(
            f"its split is '{written}', but its file is that of the {of_file} split.",
            "Correct the row, or give this file alone as the dataset.",
        )
    return split


def _trials(roles: Roles, found: dict[str, Files]) -> tuple[list[Row], list[Trial]]:
    sheet, pairs = roles.sheet, []
    roles.columns["speaker"] = []
    for key in roles.open():
        divides = roles.hint(key) in ("split", "fold", "start", "end", "channel")
        if (divides or key in roles.named("split")) and len(sheet.values(key)) > 1:
            roles.ask(key, "cannot be used in a list of trials", "ignore")
    roles.questions.raise_any()
    for at, (row, verdict) in enumerate(zip(sheet.rows, roles.cells("label"), strict=True)):
        with sheet.problems.at(row.place):
            files = []
            for key in roles.columns["path"]:
                if (file := found[key][at]) is None:
                    raise no_file(sheet, row, sheet.column(key)[at])
                files.append(file)
            if (same := is_same(verdict)) is None:
                raise InputError(f"'{verdict}' is no verdict.", "Write 1 for one speaker, else 0.")
            pairs.append((row, files[0], files[1], same))
    speakers = speakers_by_folder([pair[1:] for pair in pairs])
    if speakers:
        roles.remarks.append("speakers from the folders' names")
    rows: dict[Path, Row] = {}
    for row, one, other, _ in pairs:
        for path in (one, other):
            speaker = speakers.get(path, "")
            rows.setdefault(path, Row(row.place, path, {}, speaker, speaker))
    trials = [Trial(row.place, rows[one], rows[other], same) for row, one, other, same in pairs]
    return list(rows.values()), trials
