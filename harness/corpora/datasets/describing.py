"""Gives each dataset of a run what --column and --audio-root say of it."""

from dataclasses import replace
from pathlib import Path

from harness.corpora.datasets.columns import plain
from harness.corpora.datasets.dataset import Dataset, Declared
from harness.corpora.datasets.finding import find_files
from harness.corpora.datasets.layouts import read_sheet
from harness.corpora.datasets.roles import ANSWERS, Roles, name_and_form
from harness.errors import InputError, suggest


def described(
    datasets: list[Dataset], columns: tuple[Declared, ...], root: Path | None
) -> list[Dataset]:
    """Of several datasets, a column goes to those that have it, and a root to those it serves."""
    if not datasets:
        raise InputError(
            "--column and --audio-root describe a dataset, and this run has none.",
            "Add --dataset NAME=PATH.",
        )
    if len(datasets) == 1:
        return [_with(datasets[0], columns, root)]
    sheets = [read_sheet(dataset, None) for dataset in datasets]
    for column in columns:
        if not any(_key(column) in sheet.names for sheet in sheets):
            names = (name for sheet in sheets for name in sheet.names.values())
            raise InputError(f"--column {column}: no dataset has it.", suggest(column.name, names))
    done = []
    for sheet in sheets:
        own = tuple(column for column in columns if _key(column) in sheet.names)
        rooted = _with(sheet.dataset, own, root)
        serves = root and any(map(any, find_files(Roles(replace(sheet, dataset=rooted))).values()))
        done.append(rooted if serves else _with(sheet.dataset, own, None))
    if root and not any(each.audio_root == root for each in done):
        raise InputError(f"--audio-root {root} holds no dataset's recordings.", "Check the path.")
    return done


def _with(dataset: Dataset, columns: tuple[Declared, ...], root: Path | None) -> Dataset:
    """The command overrules a recipe."""
    keys = set(map(_key, columns))
    roles = {column.role for column in columns} - {"group", "ignore"}
    roles.update(ANSWERS if roles.intersection(ANSWERS) else ())
    kept = tuple(c for c in dataset.columns if _key(c) not in keys and c.role not in roles)
    return replace(dataset, columns=kept + columns, audio_root=root or dataset.audio_root)


def _key(column: Declared) -> str:
    return plain(name_and_form(column)[0])
