"""Finds the columns that say which utterances belong together."""

import re
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence
from itertools import groupby
from pathlib import Path

from harness.basics.sets import connected, set_keys
from harness.corpora.datasets.columns import (
    is_called_an_id,
    is_number,
    number,
    plain,
    read_or_none,
    role_of,
)
from harness.corpora.datasets.dividing import given_parts
from harness.corpora.datasets.finding import Files
from harness.corpora.datasets.names import TRUTHS, as_name, merged, part_alike
from harness.corpora.datasets.roles import Roles

_OF_GROUPS = ("person", "source")
# Fewer values than this are more likely kinds of people than people.
_FEWEST_GROUPS = 4
# More words than this are as likely names as kinds.
_MOST_KINDS = 5
_SERIAL = re.compile(r"[^\W\d]{1,12}[-_ ]?\d+|[0-9a-f]{8}[0-9a-f-]*", re.IGNORECASE)


def find_speaker(roles: Roles) -> None:
    sheet = roles.sheet
    if roles.one("speaker"):
        return
    # A column of people that is to be learned still names people.
    keys = [*roles.open(), *roles.columns["label"]]
    named = [key for key in keys if role_of(key) == "speaker"]
    found = [key for key in named if sheet.values(key)]
    for key in [] if found else [key for key in keys if roles.hint(key) == "person"]:
        values = set(map(as_name, sheet.values(key)))
        if len(values) > 2 or (values and is_called_an_id(sheet.names[key])):
            found.append(key)
        elif len(values) == 2 and not values <= TRUTHS.keys() and key not in _wanted(roles):
            roles.ask(key, "may name two speakers", "speaker", "ignore")
    if any(not part_alike(*map(merged, map(sheet.column, (found[0], key)))) for key in found[1:]):
        roles.ask_which("speaker", found)
    for key in (found or named)[:1]:
        roles.give("speaker", key)


def _wanted(roles: Roles) -> set[str]:
    sheet = roles.sheet
    return {plain(sheet.asked or ""), plain(sheet.dataset.task), *roles.columns["label"]}


def find_groups(roles: Roles, labels: list[str], files: Files) -> None:
    """Judges each unused column by whether parting its rows would let a probe cheat."""
    sheet, speakers = roles.sheet, merged(roles.cells("speaker"))
    if not any(speakers) or (roles.one("label") and part_alike(speakers, labels)):
        speakers = []
    groups = [merged(sheet.column(key)) for key in roles.columns["group"]]
    # What is kept together already.
    known = [speakers] * bool(speakers) + groups
    parting = [cells for cells in known if len(set(cells)) > 1]
    units: Sequence[Hashable] = joined([files, *parting]) if parting else files
    columns = {key: merged(sheet.column(key)) for key in roles.open() if _may_be_ids(roles, key)}
    sources = {
        key: cells
        for key, cells in columns.items()
        if not roles.one("text") and _predicts(cells, labels, units, bool(roles.one("value")))
    }
    others = {
        key: cells
        for key, cells in columns.items()
        if key not in sources and roles.hint(key) not in ("item", "setting")
    }
    if not given_parts(roles):
        _find_numbered_folds(roles, others, labels, [*sources.values(), *known], bool(known))
    parts = given_parts(roles)
    for key, cells in sources.items():
        # A group that a given split keeps whole changes no tested utterance.
        is_called_so = roles.hint(key) in _OF_GROUPS and len(set(cells)) >= _FEWEST_GROUPS
        if is_called_so or (parts and _lies_within(cells, parts)):
            roles.give("group", key)
        else:
            doubt = "may name people or sources, as the label hardly ever varies within one"
            roles.ask(key, doubt, "group", "ignore")
    for key in (key for key in roles.open() if key in others and key not in sheet.derived):
        cells = others[key]
        if len(set(cells)) < _FEWEST_GROUPS or not _joins(cells, units):
            continue
        if key == "group":
            roles.give("group", key)
        elif not (known or parts or part_alike(cells, labels)) and (
            _are_ids(roles, key, files) or _bears_on(roles, cells, labels, units)
        ):
            roles.ask(key, "may name people or sources", "group", "ignore")


def _find_numbered_folds(
    roles: Roles,
    columns: dict[str, list[str]],
    labels: list[str],
    groups: list[list[str]],
    must_hold_one: bool,
) -> None:
    """Takes are numbered as folds are, but only folds keep a speaker or a source whole."""
    for key, cells in columns.items():
        if not _looks_like_folds(cells, labels if roles.one("label") else [""] * len(cells)):
            continue
        holds_one = any(_lies_within(each, cells) for each in groups)
        if key in roles.sheet.derived:
            if holds_one and not roles.one("fold"):
                roles.give("fold", key)
        elif holds_one or not must_hold_one:
            roles.ask(key, "numbers parts of one size, as folds do", "fold", "group", "ignore")


def joined(columns: Sequence[Sequence[Hashable]]) -> list[str]:
    """One id for all the rows that a value of any column connects. Empty for a row with none."""
    first: dict[Hashable, int] = {}
    links = [
        (at, first.setdefault((column, cell), at))
        for column, cells in enumerate(columns)
        for at, cell in enumerate(cells)
        if cell
    ]
    keys = set_keys(connected(range(len(columns[0])), links))
    linked = {at for at, _ in links}
    return [key if at in linked else "" for at, key in enumerate(keys)]


def _may_be_ids(roles: Roles, key: str) -> bool:
    cells = roles.sheet.column(key)
    return (
        role_of(key) in (None, "speaker", "path", "id")
        and roles.hint(key) not in ("detail", "amount", "class", "start", "end", "duration")
        and 2 * cells.count("") < len(cells)
        and len(values := set(cells)) < len(cells)
        and not any(re.fullmatch(r"-?\d*\.\d*[1-9]\d*", value) for value in values)
    )


def _are_ids(roles: Roles, key: str, files: Files) -> bool:
    """By its name, by values such as P07 or that the files bear too, or by how they recur."""
    cells, values = roles.sheet.column(key), roles.sheet.values(key)
    if (
        roles.hint(key) in _OF_GROUPS
        or is_called_an_id(roles.sheet.names[key])
        or all(map(_SERIAL.fullmatch, values))
        or all(map(_is_in_path, cells, files))
    ):
        return True
    if all(map(is_number, values)):
        # Ratings and counts are scattered, while a person's rows mostly follow each other.
        return 3 * len(list(groupby(cells))) <= len(cells)
    sizes = Counter(cells)
    names = [v for v in values if sizes[v] > 2 and v[0].isalpha() and v.count(" ") < 3]
    return len(names) > _MOST_KINDS and sum(sizes[name] for name in names) >= 0.9 * len(cells)


def _is_in_path(cell: str, file: Path | None) -> bool:
    pattern = cell if cell.isalpha() else rf"(?<!\d)0*{re.escape(cell)}(?!\d)"
    return bool(re.search(pattern, str(file), re.IGNORECASE))


def _bears_on(roles: Roles, cells: list[str], labels: list[str], units: Sequence[Hashable]) -> bool:
    """Whether it explains a tenth of the label, and more than chance does, by Pearson's test."""
    from scipy.special import chdtrc

    if roles.one("value"):
        labels = quartiles([each or 0 for each in read_or_none(number, labels)])
    elif roles.one("text") or len(set(cells)) <= len(set(labels)):
        return False
    pairs = Counter(each[:2] for each in set(zip(cells, labels, units, strict=True)) if each[0])
    of_cell, of_label = (Counter(pair[at] for pair in pairs.elements()) for at in (0, 1))
    overlap = sum(n * n / (of_cell[cell] * of_label[label]) for (cell, label), n in pairs.items())
    statistic, freedom = pairs.total() * (overlap - 1), (len(of_cell) - 1) * (len(of_label) - 1)
    return bool(statistic - freedom > 0.1 * pairs.total() and chdtrc(freedom, statistic) < 0.001)


def quartiles(amounts: list[float]) -> list[str]:
    ordered = sorted(amounts)
    edges = [ordered[len(ordered) * quarter // 4] for quarter in (1, 2, 3)]
    return [str(bisect_left(edges, each)) for each in amounts]


def _joins(cells: list[str], units: Sequence[Hashable]) -> bool:
    """Whether it puts together a tenth or more of what could be parted."""
    pairs = {(cell, unit) for cell, unit in zip(cells, units, strict=True) if cell}
    return len(pairs) - len({cell for cell, _ in pairs}) >= 0.1 * len(pairs) > 0


def _predicts(
    cells: list[str], labels: list[str], units: Sequence[Hashable], amounts: bool
) -> bool:
    """Whether units that share a value share a label far more often than they would by chance."""
    within: dict[str, Counter[str]] = defaultdict(Counter)
    for cell, label, _ in {each for each in zip(cells, labels, units, strict=True) if each[0]}:
        within[cell][label] += 1
    totals = Counter(label for counts in within.values() for label in counts.elements())
    # No more values than classes: another name for them, or someone's guess at them.
    if not _joins(cells, units) or (len(within) <= len(totals) and not amounts):
        return False
    unlike = 1 - sum((count / totals.total()) ** 2 for count in totals.values())
    expected = (totals.total() - len(within)) * unlike
    found = sum(counts.total() - max(counts.values()) for counts in within.values())
    return expected >= 3 and found <= 0.1 * expected


def _looks_like_folds(cells: list[str], labels: list[str]) -> bool:
    """Numbered from 0 or 1, of nearly one size, and each with every class."""
    sizes = Counter(cells)
    numbers = {str(n) for n in range("0" not in sizes, len(sizes) + ("0" not in sizes))}
    return (
        3 <= len(sizes) <= 20
        and {cell.lstrip("0") or "0" for cell in sizes} == numbers
        and max(sizes.values()) <= 1.25 * min(sizes.values())
        and len(set(zip(cells, labels, strict=True))) == len(sizes) * len(set(labels))
    )


def _lies_within(inner: list[str], outer: list[str]) -> bool:
    """Published folds have the odd source in two of them."""
    count = len(set(inner))
    return len(set(outer)) < count >= 0.95 * len(set(zip(inner, outer, strict=True)))
