"""Tells when two spellings name one class, speaker or group, and when a cell names none."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Hashable, Iterable, Sequence

TRUTHS = {"1": True, "true": True, "yes": True, "y": True}
TRUTHS |= {"0": False, "false": False, "no": False, "n": False}

_ERRORS = re.compile(
    r"#(N/A|NV|NAME\?|(REF|VALUE|WERT|DIV/0|NUM|NULL|SPILL|CALC)!)|[Nn]/[Aa]|<NA>|NaT|\\N"
)
# These may be real: NA among AB and CD, or nan, the code of Min Nan, among eng and cmn.
_MARKS = ("NA", "NaN", "nan", "NULL")


def missing_marks(values: set[str]) -> set[str]:
    """Those of a column's values by which a spreadsheet, R or pandas says that there is none."""
    others = values.difference(_MARKS, [""])
    marks = set(filter(_ERRORS.fullmatch, values))
    for mark in values.intersection(_MARKS):
        shape = [c.isupper() for c in mark]
        alike = sum(each.isalpha() and [c.isupper() for c in each] == shape for each in others)
        if 2 * alike <= len(others):
            marks.add(mark)
    return marks


def as_name(text: str, *, exact: bool = False) -> str:
    """The same for any case, spacing or Unicode form, and for 7 and 7.0. `exact` keeps the case."""
    spaced = " ".join(text.split())
    visible = "".join(c for c in spaced if unicodedata.category(c) not in ("Cc", "Cf", "Cs"))
    folded = _unified(visible) if exact else _unified(_unified(visible).casefold())
    return re.sub(r"^(-?\d+)\.0+$", r"\1", " ".join(folded.split()))


def merged_names(written: Iterable[str], *, exact: bool = False) -> dict[str, str]:
    """The name of each spelling. A spreadsheet drops the zero of 01, so that is one with 1."""
    names = {each: as_name(each, exact=exact) for each in set(written)}
    spellings = defaultdict(list)
    for name in names.values():
        spellings[_unpadded(name)].append(name)
    return {each: min(spellings[_unpadded(name)], key=len) for each, name in names.items()}


def part_alike(one: Sequence[Hashable], other: Sequence[Hashable]) -> bool:
    """Whether two columns put the same rows together."""
    return len(set(zip(one, other, strict=True))) == len(set(one)) == len(set(other))


def merged(cells: list[str]) -> list[str]:
    names = merged_names(cells)
    return [names[cell] for cell in cells]


def case_in_doubt(written: Collection[str]) -> tuple[str, str] | None:
    """Two spellings whose case may tell them apart, as that of phones does: s and S, ts and tS."""
    spellings = defaultdict(set)
    for each in written:
        spellings[as_name(each)].add(as_name(each, exact=True))
    for name, (first, *others) in sorted((n, sorted(each)) for n, each in spellings.items()):
        letters = sum(c.islower() for c in name if unicodedata.category(c) != "Lm")
        usual = {name, name.upper(), name.title()}
        if others and (letters == 1 or (letters <= 3 and not usual >= {first, *others})):
            return first, others[0]
    return None


def _unpadded(name: str) -> str:
    return re.sub(r"^0+(?=\d+$)", "", name)


def _unified(text: str) -> str:
    """Form NFKC, but for raised and lowered letters: tʰ is not th."""
    if text.isascii():
        return text
    parts = (c if _is_raised_or_lowered(c) else unicodedata.normalize("NFKD", c) for c in text)
    return unicodedata.normalize("NFC", "".join(parts))


def _is_raised_or_lowered(character: str) -> bool:
    is_letter = unicodedata.category(character) == "Lm"
    return is_letter and unicodedata.decomposition(character).startswith(("<super>", "<sub>"))
