"""Finds the column that gives a split or folds."""

import re
from collections import Counter
from itertools import islice

from harness.corpora.datasets.columns import WrittenSplit, fold_called, role_of, split_within
from harness.corpora.datasets.names import TRUTHS, as_name, part_alike
from harness.corpora.datasets.roles import Roles

_MOST_FOLDS = 100
# Too short to be sure of: these are the codes of languages too.
_SHORT: dict[str, WrittenSplit] = {"tr": "train", "te": "test", "ts": "test", "tt": "test"}
_SHORT |= {"cv": "dev", "dt": "dev", "va": "dev", "et": "eval", "ev": "eval"}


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
        and role_of(key) in (None, "split")
        and _share_of_splits(sheet.column(key)) > 0.8
        and len(set(map(_mentioned, sheet.values(key))) - {None}) > 1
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
        values = set(map(as_name, islice(sheet.values(key), _MOST_FOLDS)))
        splits = [split_of(value, sheet.names[key]) for value in values]
        is_free = role_of(key) in (None, "split") and roles.hint(key) != "detail"
        if is_free and key not in sheet.derived and "train" in splits and 1 < len(values) <= 4:
            roles.ask(key, "may mark a split", "split", "ignore")
        elif len(values) > 1 and (key in named or roles.hint(key) == "split"):
            roles.ask(key, "is called a split, but not of train, dev and test", "fold", "ignore")


def split_of(cell: str, column: str) -> WrittenSplit | None:
    """By a word such as dev or dev-clean, or by a yes or no under a name such as is_test."""
    name = as_name(cell)
    if name in TRUTHS and (flagged := _mentioned(column)):
        return flagged if TRUTHS[name] else "test" if flagged == "train" else "train"
    return _mentioned(cell) or _SHORT.get(name)


def _mentioned(text: str) -> WrittenSplit | None:
    return split_within(re.sub(r"(?i)h[eo]ld[\W_]?out", " test ", text))


def _share_of_splits(cells: list[str]) -> float:
    counts = Counter(filter(None, cells))
    if len(counts) > _MOST_FOLDS:
        return 0
    return sum(count for cell, count in counts.items() if _mentioned(cell)) / (counts.total() or 1)


def given_parts(roles: Roles) -> list[str]:
    """Each row's given fold or split. Empty unless there are several."""
    of_files: list[str] = [row.split or "" for row in roles.sheet.rows]
    given = (roles.cells("fold"), roles.cells("split"), of_files)
    return next((parts for parts in given if len(set(parts) - {""}) > 1), [])
