"""Tells which layout a file or folder has, and reads it."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from harness.basics.terminal import say
from harness.corpora.datasets import common_voice, lhotse
from harness.corpora.datasets.class_folders import read_class_folders
from harness.corpora.datasets.columns import WrittenSplit, role_of, split_called, split_within
from harness.corpora.datasets.dataset import Dataset
from harness.corpora.datasets.json_lines import first_entry, read_json_lines
from harness.corpora.datasets.kaldi import is_kaldi, read_kaldi
from harness.corpora.datasets.listing import Listing
from harness.corpora.datasets.table import find_header, read_table
from harness.corpora.folders import LEVELS_DOWN, files_under, subfolders, unreadable
from harness.corpora.recordings import RECORDING_SUFFIXES
from harness.errors import InputError
from harness.store.entries import Store

Reader = Callable[[Path, Listing], None]

_TABLES = (".csv", ".tsv")
_JSON = (".json", ".jsonl", ".ndjson")
_NOT_TEXT = (".xlsx", ".xls", ".ods", ".numbers", ".parquet", ".arrow")
_LHOTSE: dict[str | None, Reader] = {
    "cuts": lhotse.read_cuts,
    "supervisions": lhotse.read_supervisions,
    "recordings": lhotse.read_recordings,
}


def read_dataset(dataset: Dataset, store: Store) -> Listing:
    path, column = dataset.path.absolute(), None
    if not path.exists() and ":" in path.name:
        name, _, column = path.name.rpartition(":")
        path = path.parent / name
    listing = Listing(column=column, file_name=path.name)
    if path.is_dir():
        _read_folder(path, listing, LEVELS_DOWN)
    elif not path.is_file():
        raise InputError(f"There is no file or folder {path}.", "Check the dataset's path.")
    elif path.name == "wav.scp":
        read_kaldi(path.parent, listing)
    else:
        _read_file(path, listing)
    if not listing.rows:
        listing.problems.raise_any()
        raise InputError(f"{path} lists no utterances.", "Add a row for each recording.")
    return listing


def _read_file(path: Path, listing: Listing) -> None:
    if _suffix(path) in _NOT_TEXT:
        raise InputError(f"{path} is not a text table.", "Save it as 'CSV UTF-8', and give that.")
    (_reader(path) or (read_json_lines if _suffix(path) in _JSON else read_table))(path, listing)


def _reader(path: Path) -> Reader | None:
    """None for a file that does not look like a list of utterances."""
    if (first := first_entry(path)) is not None:
        if kind := lhotse.manifest_type(first):
            return _LHOTSE.get(kind)
        return read_json_lines if "path" in map(role_of, first) else None
    if _suffix(path) in _JSON:
        return None
    if common_voice.is_common_voice_table(path):
        return common_voice.read_common_voice_table
    return read_table if find_header(path) else None


def _read_folder(folder: Path, listing: Listing, levels: int) -> None:
    inside = subfolders(folder)
    if is_kaldi(folder):
        read_kaldi(folder, listing)
    elif common_voice.is_common_voice(folder):
        common_voice.read_common_voice(folder, listing)
    elif tables := _tables_in(folder):
        _read_tables(tables, listing)
    elif levels and not listing.split and (parts := _split_folders(inside)):
        for listing.split, part in parts.items():
            _read_folder(part, listing, levels - 1)
        _leave_out(sorted(set(inside) - set(parts.values())), listing)
    elif levels and len(inside) == 1 and _has_layout(inside[0]):
        _read_folder(inside[0], listing, levels - 1)
    else:
        for other in _lists_in(folder):
            say(f"{other} is left out, as it names no column of audio files.", "yellow")
        read_class_folders(folder, listing)


def _leave_out(others: list[Path], listing: Listing) -> None:
    """Where folders alone give the labels, one beside the splits may be a class or a split."""
    by_folders = any(row.place.line is None for row in listing.rows)
    for other in others:
        if by_folders and any(_suffix(path) in RECORDING_SUFFIXES for path in files_under(other)):
            raise InputError(
                f"{other} holds recordings, but is no split as the folders beside it are.",
                "Move it away, or list the recordings in a table.",
            )
        say(f"{other} is left out, as it is not the train, dev or test folder.", "yellow")


def _read_tables(tables: list[Path], listing: Listing) -> None:
    if len(tables) > 1:
        parts = _by_split(tables)
        if len(parts) < len(tables) and (listing.split or len(parts) < 2):
            raise _either(tables)
        for other in sorted(set(tables) - set(parts.values())):
            say(f"{other} is left out, as it is not the train, dev or test table.", "yellow")
        for listing.split, table in parts.items():
            _read_file(table, listing)
        return
    _read_file(tables[0], listing)
    if _is_metadata(tables[0]) and not any(row.split for row in listing.rows):
        _take_splits_from_paths(tables[0].parent, listing)


def _take_splits_from_paths(root: Path, listing: Listing) -> None:
    """A Hugging Face audio folder may have one table above its split folders."""
    splits = []
    for row in listing.rows:
        folders = row.path.relative_to(root).parts[:-1] if row.path.is_relative_to(root) else ()
        splits.append(next(filter(None, map(split_called, folders)), None))
    if all(splits):
        listing.rows = [replace(row, split=s) for row, s in zip(listing.rows, splits, strict=True)]


def _lists_in(folder: Path) -> list[Path]:
    try:
        return sorted(
            path
            for path in folder.iterdir()
            if _suffix(path) in (*_TABLES, *_JSON, *_NOT_TEXT)
            if not path.name.startswith((".", "~$")) and path.is_file()
        )
    except OSError as error:
        raise unreadable(folder, error) from None


def _tables_in(folder: Path) -> list[Path]:
    files = _lists_in(folder)
    readers = {path: _reader(path) for path in files if _suffix(path) not in _NOT_TEXT}
    # Cuts hold all that the manifests they were made from do.
    found = (
        [path for path, reader in readers.items() if reader is lhotse.read_cuts]
        or [path for path, reader in readers.items() if reader is lhotse.read_supervisions]
        or [path for path, reader in readers.items() if reader]
    )
    # A broken table is named for what is wrong with it, rather than passed over.
    covered = {None, *(split_within(path.name) for path in found)}
    found += (path for path in files if split_within(path.name) not in covered)
    return found or list(filter(_is_metadata, files))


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
