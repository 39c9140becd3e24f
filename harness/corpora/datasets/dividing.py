"""Finds the column that gives a split or folds."""

import re
from collections import Counter

from harness.corpora.datasets.columns import (
    WrittenSplit,
    fold_called,
    split_called,
    split_within,
)
from harness.corpora.datasets.names import TRUTHS, as_name, part_alike
from harness.corpora.datasets.roles import Roles

_MOST_FOLDS = 100


def find_split(roles: Roles) -> None:
    """A split or folds. Where a table has both, the split."""
    sheet = roles.sheet
    if roles.one("split") or roles.one("fold"):
        if roles.one("split") and roles.one("fold"):
            roles.ask(str(roles.one("fold")), "gives folds beside a split", "ignore")
        return
    named = [key for key in roles.named("split") if sheet.values(key)]
    found = [key for key in named if _share_of_splits(sheet.column(key))] or [
        key
        for key in roles.open()
        if key not in sheet.derived
        and _share_of_splits(sheet.column(key)) > 0.8
        and len(set(map(split_within, sheet.values(key))) - {None}) > 1
    ]
    if len(found) > 1 and not all(part_alike(*map(sheet.column, (found[0], k))) for k in found):
        roles.ask_which("split", found)
    elif found:
        roles.give("split", found[0])
    if len(found) > 1 or given_parts(roles):
        return
    folds = [
        key
        for key in roles.open()
        if 1 < len(values := sheet.values(key)) <= _MOST_FOLDS
        and (roles.hint(key) == "fold" or all(map(fold_called, values)))
    ]
    if len(folds) > 1:
        roles.ask_which("fold", folds)
    elif folds:
        roles.columns["split"] = []
        roles.give("fold", folds[0])
    for key in [] if folds else roles.open():
        values = set(map(as_name, sheet.values(key)))
        if len(values) == 2 and values <= TRUTHS.keys() and _flagged_split(sheet.names[key]):
            roles.ask(key, "may mark a split", "split", "ignore")
        elif len(values) > 1 and (key in named or roles.hint(key) == "split"):
            roles.ask(key, "is called a split, but not of train, dev and test", "fold", "ignore")


def split_of(cell: str, column: str) -> WrittenSplit | None:
    """By a word such as dev or dev-clean, or by a yes or no under a name such as is_test."""
    if as_name(cell) in TRUTHS and (flagged := _flagged_split(column)):
        return flagged if TRUTHS[as_name(cell)] else "test" if flagged == "train" else "train"
    return split_called(cell) or split_within(cell)


def _flagged_split(column: str) -> WrittenSplit | None:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", column)
    return split_within(re.sub(r"(?i)h[eo]ld[\W_]?out", "test", spaced))


def _share_of_splits(cells: list[str]) -> float:
    counts = Counter(filter(None, cells))
    if len(counts) > _MOST_FOLDS:
        return 0
    return sum(count for cell, count in counts.items() if split_within(cell)) / (
        counts.total() or 1
    )


def given_parts(roles: Roles) -> list[str]:
    """Each row's given fold or split. Empty unless there are several."""
    of_files: list[str] = [row.split or "" for row in roles.sheet.rows]
    given = (roles.cells("fold"), roles.cells("split"), of_files)
    return next((parts for parts in given if len(set(parts) - {""}) > 1), [])
