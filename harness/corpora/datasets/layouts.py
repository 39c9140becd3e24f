"""Tells which layout a file or folder has, and reads it."""

import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path

from harness.basics.terminal import say
from harness.corpora.datasets import common_voice, lhotse, packed
from harness.corpora.datasets.class_folders import read_class_folders
from harness.corpora.datasets.columns import WrittenSplit, role_of, split_called, split_within
from harness.corpora.datasets.dataset import Dataset
from harness.corpora.datasets.finding import is_audio_name
from harness.corpora.datasets.json_lines import first_entry, read_json_lines
from harness.corpora.datasets.kaldi import is_kaldi, read_kaldi
from harness.corpora.datasets.listing import Listing, listing_of
from harness.corpora.datasets.sheet import Sheet
from harness.corpora.datasets.table import (
    find_header,
    is_workbook_of_recordings,
    read_table,
    read_workbook,
)
from harness.corpora.folders import LEVELS_DOWN, files_under, subfolders, unreadable
from harness.errors import InputError
from harness.store.entries import Store

Reader = Callable[[Path, Sheet], None]

_TABLES = (".csv", ".tsv")
_JSON = (".json", ".jsonl", ".ndjson")
_BINARY: dict[str, Reader] = {
    ".xlsx": read_workbook,
    ".parquet": packed.read_parquet,
    ".tar": packed.read_webdataset,
}
_UNREAD = (".xls", ".ods", ".numbers", ".arrow")
# As in train-00001-of-00004.parquet, shard-000001.tar and 0001.parquet.
_SHARD_NUMBER = re.compile(r"(\d+-of-\d+[^.]*|\d{3,})(?=\.(parquet|tar)(\.gz)?$)")
_LHOTSE: dict[str | None, Reader] = {
    "cuts": lhotse.read_cuts,
    "supervisions": lhotse.read_supervisions,
    "recordings": lhotse.read_recordings,
}


def read_dataset(dataset: Dataset, store: Store) -> Listing:
    return listing_of(read_sheet(dataset, store))


def read_sheet(dataset: Dataset, store: Store | None) -> Sheet:
    path, column = dataset.path.absolute(), None
    if not path.exists() and ":" in path.name:
        name, _, column = path.name.rpartition(":")
        path = path.parent / name
    sheet = Sheet(dataset, path, column, store)
    if path.is_dir():
        _read_folder(path, sheet, LEVELS_DOWN)
    elif not path.is_file():
        raise InputError(f"There is no file or folder {path}.", "Check the dataset's path.")
    elif path.name == "wav.scp":
        read_kaldi(path.parent, sheet)
    else:
        _read_file(path, sheet)
    if not sheet.rows:
        sheet.problems.raise_any()
        raise InputError(f"{path} lists no utterances.", "Add a row for each recording.")
    return sheet


def _read_file(path: Path, sheet: Sheet) -> None:
    suffix = _suffix(path)
    if suffix in _UNREAD:
        raise InputError(
            f"{path} is in a format that is not read.",
            "Save it as 'CSV UTF-8', .xlsx or Parquet, and give that.",
        )
    reader = _BINARY.get(suffix) or _reader(path)
    (reader or (read_json_lines if suffix in _JSON else read_table))(path, sheet)


def _reader(path: Path) -> Reader | None:
    """None for a file that does not look like a list of utterances."""
    if (first := first_entry(path)) is not None:
        if kind := lhotse.manifest_type(first):
            return _LHOTSE.get(kind)
        names_audio = any(isinstance(v, str) and is_audio_name(v) for v in first.values())
        return read_json_lines if names_audio or "path" in map(role_of, first) else None
    if _suffix(path) in _JSON:
        return None
    if common_voice.is_common_voice_table(path):
        return common_voice.read_common_voice_table
    return read_table if _certainty(path) else None


def _certainty(table: Path) -> int:
    header = find_header(table)
    return header.certainty if header else 0


def _read_folder(folder: Path, sheet: Sheet, levels: int) -> None:
    inside = subfolders(folder)
    if is_kaldi(folder):
        read_kaldi(folder, sheet)
    elif common_voice.is_common_voice(folder):
        common_voice.read_common_voice(folder, sheet)
    elif tables := _tables_in(folder):
        _read_tables(tables, sheet)
    elif levels and not sheet.split and (parts := _split_folders(inside)):
        for sheet.split, part in parts.items():
            _read_folder(part, sheet, levels - 1)
        _leave_out(sorted(set(inside) - set(parts.values())), sheet)
    elif levels and len(inside) == 1 and _has_layout(inside[0]):
        _read_folder(inside[0], sheet, levels - 1)
    elif levels and (apart := [each for each in inside if _holds_only_tables(each)]):
        # As meta/ beside audio/.
        if len(apart) > 1:
            raise _either(apart)
        say(f"Reading the table in {apart[0]}.")
        _read_folder(apart[0], sheet, 0)
    else:
        for other in _lists_in(folder):
            say(f"{other} is left out, as it does not look like a table of recordings.", "yellow")
        read_class_folders(folder, sheet)


def _leave_out(others: list[Path], sheet: Sheet) -> None:
    """Where folders alone give the labels, one beside the splits may be a class or a split."""
    by_folders = any(row.place.line is None for row in sheet.rows)
    for other in others:
        if by_folders and any(is_audio_name(path.name) for path in files_under(other)):
            raise InputError(
                f"{other} holds recordings, but is no split as the folders beside it are.",
                "Move it away, or list the recordings in a table.",
            )
        if not any(
            f"{other.name}/" in cell for row in sheet.rows[:1] for cell in row.cells.values()
        ):
            say(f"{other} is left out, as it is not the train, dev or test folder.", "yellow")


def _read_tables(tables: list[Path], sheet: Sheet) -> None:
    shards = defaultdict(list)
    for table in tables:
        shards[_SHARD_NUMBER.sub("", table.name)].append(table)
    wholes = {first: [first, *rest] for first, *rest in shards.values()}
    parts: Sequence[tuple[WrittenSplit | None, Path]] = [(sheet.split, tables[0])]
    if len(wholes) > 1:
        parts = list(_by_split(list(wholes)).items())
        if len(parts) < len(wholes) and (sheet.split or len(parts) < 2):
            raise _either(list(wholes))
        for other in sorted(wholes.keys() - dict(parts).values()):
            say(f"{other} is left out, as it is not the train, dev or test table.", "yellow")
    for sheet.split, table in parts:
        for shard in wholes[table]:
            _read_file(shard, sheet)


def _lists_in(folder: Path) -> list[Path]:
    try:
        return sorted(
            path
            for path in folder.iterdir()
            if _suffix(path) in (*_TABLES, *_JSON, *_BINARY, *_UNREAD)
            if not path.name.startswith((".", "~$")) and path.is_file()
        )
    except OSError as error:
        raise unreadable(folder, error) from None


def _tables_in(folder: Path) -> list[Path]:
    files = _lists_in(folder)
    found = _readable_tables(files)
    # A broken table is named for what is wrong with it, rather than passed over.
    covered = {None, *(split_within(path.name) for path in found)}
    found += (p for p in files if split_within(p.name) not in covered and _suffix(p) != ".tar")
    return found or list(filter(_is_metadata, files))


def _readable_tables(files: list[Path]) -> list[Path]:
    readers = {path: _reader(path) for path in files if _suffix(path) in (*_TABLES, *_JSON)}
    unnamed = [path for path in readers if readers[path] is read_table and _certainty(path) == 1]
    # Cuts hold all that the manifests they were made from do.
    return (
        [path for path, reader in readers.items() if reader is lhotse.read_cuts]
        or [path for path, reader in readers.items() if reader is lhotse.read_supervisions]
        or [path for path, reader in readers.items() if reader and path not in unnamed]
        or [path for path in files if _suffix(path) == ".parquet"]
        or [path for path in files if _suffix(path) == ".tar" and packed.is_webdataset(path)]
        or [path for path in files if _suffix(path) == ".xlsx" and is_workbook_of_recordings(path)]
        or unnamed
    )


def _holds_only_tables(folder: Path) -> bool:
    try:
        has_audio = any(is_audio_name(path.name) for path in folder.iterdir())
        return not has_audio and bool(_readable_tables(_lists_in(folder)))
    except (OSError, InputError):
        return False


def _split_folders(folders: list[Path]) -> dict[WrittenSplit, Path]:
    """A class may be called "train" too, but then it holds nothing but recordings."""
    named = [each for each in folders if split_within(each.name)]
    laid_out = {split_within(each.name) for each in named if _has_layout(each)}
    return _by_split(named) if len(laid_out) > 1 else {}


def _has_layout(folder: Path) -> bool:
    return bool(subfolders(folder) or is_kaldi(folder) or _tables_in(folder))


def _by_split(paths: list[Path]) -> dict[WrittenSplit, Path]:
    named = defaultdict(list)
    for path in paths:
        if split := split_within(path.name):
            named[split].append(path)
    chosen = {}
    for split, candidates in named.items():
        # Kaldi keeps train_sp beside train, and lang_test beside test.
        exact = [path for path in candidates if split_called(path.name.partition(".")[0])]
        if len(exact or candidates) > 1:
            raise _either(candidates)
        (chosen[split],) = exact or candidates
    return chosen


def _either(paths: list[Path]) -> InputError:
    return InputError(
        f"Any of these could be meant: {', '.join(map(str, paths))}.",
        "Give one of them as the dataset, or a folder that holds just one for each split.",
    )


def _is_metadata(path: Path) -> bool:
    return path.name.lower().startswith("metadata.")


def _suffix(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix
