"""Finds the columns that split the utterances, or say which of them belong together."""

import re
from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence

from harness.corpora.datasets.columns import (
    WrittenSplit,
    fold_called,
    is_called_an_id,
    role_of,
    split_called,
    split_within,
)
from harness.corpora.datasets.finding import Files
from harness.corpora.datasets.names import as_name, merged_names
from harness.corpora.datasets.roles import Roles

TRUTHS = {"1": True, "true": True, "yes": True, "y": True}
TRUTHS |= {"0": False, "false": False, "no": False, "n": False}

_MOST_FOLDS = 100
# Fewer values than this are more likely kinds of people than people.
_FEWEST_GROUPS = 4
_SERIAL = re.compile(r"[^\W\d]{1,12}[-_ ]?\d+|[0-9a-f]{8}[0-9a-f-]*", re.IGNORECASE)


def part_alike(one: Sequence[Hashable], other: Sequence[Hashable]) -> bool:
    """Whether two columns put the same rows together."""
    return len(set(zip(one, other, strict=True))) == len(set(one)) == len(set(other))


def merged(cells: list[str]) -> list[str]:
    names = merged_names(cells)
    return [names[cell] for cell in cells]


def find_speaker(roles: Roles) -> None:
    sheet = roles.sheet
    if roles.one("speaker"):
        return
    named = roles.named("speaker")
    found = [key for key in named if sheet.values(key)] or [
        key
        for key in roles.hinted("person")
        if len(values := set(map(as_name, sheet.values(key)))) > 1 and not values <= TRUTHS.keys()
    ]
    if any(not part_alike(*map(merged, map(sheet.column, (found[0], key)))) for key in found[1:]):
        roles.ask_which("speaker", found)
    for key in (found or named)[:1]:
        roles.give("speaker", key)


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
    if len(found) > 1 or _is_divided(roles):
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


def find_groups(roles: Roles, labels: list[str], files: Files) -> None:
    """Judges each unused column by whether parting its rows would let a probe cheat."""
    sheet, speakers = roles.sheet, merged(roles.cells("speaker"))
    has_speakers = any(speakers) and not part_alike(speakers, labels)
    # What is kept together already.
    units: list[Hashable] = [
        speaker if has_speakers and speaker else file
        for speaker, file in zip(speakers, files, strict=True)
    ]
    for key in roles.columns["group"]:
        units = list(joined([units, merged(sheet.column(key))]))
    has_groups = has_speakers or bool(roles.one("group"))
    columns = {
        key: merged(sheet.column(key))
        for key in roles.open()
        if role_of(key) in (None, "speaker", "path") and _may_be_ids(roles, key)
    }
    sources = [
        key
        for key, cells in columns.items()
        if not roles.one("text") and _predicts(cells, labels, units, bool(roles.one("value")))
    ]
    if not _is_divided(roles):
        nested = [columns[key] for key in sources] + [speakers] * has_speakers
        for key, cells in columns.items():
            holds_whole = any(_lies_within(each, cells) for each in nested)
            if not _looks_like_folds(cells, labels) or (has_speakers and not holds_whole):
                continue
            if key not in sheet.derived:
                roles.ask(key, "numbers equal parts of every class", "fold", "group", "ignore")
            elif holds_whole and not roles.one("fold"):
                roles.give("fold", key)
    for key in (key for key in roles.open() if key in columns):
        cells, is_source = columns[key], roles.hint(key) in ("person", "source")
        if key in sources:
            # Beside a given split, a group changes no tested utterance.
            if is_source or _is_divided(roles):
                roles.give("group", key)
            else:
                doubt = "may name people or sources, as its label hardly ever varies within one"
                roles.ask(key, doubt, "group", "ignore")
        elif len(set(cells)) < _FEWEST_GROUPS or key in sheet.derived or not _joins(cells, units):
            continue
        elif key == "group":
            roles.give("group", key)
        elif has_groups or _is_divided(roles) or part_alike(cells, labels):
            continue
        elif is_source or _are_ids(roles, key, files):
            roles.ask(key, "may name people or sources", "group", "ignore")


def joined(columns: Sequence[Sequence[Hashable]]) -> list[str]:
    """One id for all the rows that a value of any column connects. Empty for a row with none."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    first: dict[Hashable, int] = {}
    links = [
        (at, first.setdefault((number, cell), at))
        for number, cells in enumerate(columns)
        for at, cell in enumerate(cells)
        if cell
    ]
    size = len(columns[0])
    graph = coo_array(
        ([1] * len(links), ([a for a, _ in links], [b for _, b in links])), (size,) * 2
    )
    _, components = connected_components(graph, directed=False)
    linked = {at for at, _ in links}
    return [str(components[at]) if at in linked else "" for at in range(size)]


def _is_divided(roles: Roles) -> bool:
    by_column, by_file = {*roles.cells("split")} - {""}, {row.split for row in roles.sheet.rows}
    return len(by_column) > 1 or len(by_file) > 1 or bool(roles.one("fold"))


def _may_be_ids(roles: Roles, key: str) -> bool:
    cells = roles.sheet.column(key)
    return (
        roles.hint(key) not in ("detail", "amount", "class", "start", "end", "duration")
        and 2 * cells.count("") < len(cells)
        and not any(re.fullmatch(r"-?\d*\.\d*[1-9]\d*", cell) for cell in set(cells))
    )


def _are_ids(roles: Roles, key: str, files: Files) -> bool:
    """By its name, by values such as P07, or by names that the files bear too."""
    cells = roles.sheet.column(key)
    return (
        is_called_an_id(roles.sheet.names[key])
        or all(map(_SERIAL.fullmatch, roles.sheet.values(key)))
        or all(
            cell.isalpha() and cell.casefold() in str(file).casefold()
            for cell, file in zip(cells, files, strict=True)
        )
    )


def _joins(cells: list[str], units: list[Hashable]) -> bool:
    """Whether it puts together a tenth or more of what could be parted."""
    pairs = {(cell, unit) for cell, unit in zip(cells, units, strict=True) if cell}
    return len(pairs) - len({cell for cell, _ in pairs}) >= 0.1 * len(pairs) > 0


def _predicts(cells: list[str], labels: list[str], units: list[Hashable], amounts: bool) -> bool:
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
