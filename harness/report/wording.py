"""How numbers and lists are written."""

import math
from collections.abc import Iterable
from typing import TypeVar

from harness.report.document import Cell

Key = TypeVar("Key")


def count(value: int | None, *, exact: bool = True) -> Cell | None:
    """An integer in full. One that is not exact is a lower bound."""
    return None if value is None else Cell(f"{'' if exact else '≥'}{value:,}", value)


def decimal(value: float | None, digits: int, *, exact: bool = True) -> Cell | None:
    return None if value is None else Cell(f"{'' if exact else '≥'}{value:z.{digits}f}", value)


def decimals_for(value: float, significant: int = 3) -> int:
    """Those that show so many significant digits."""
    return max(0, significant - 1 - math.floor(math.log10(abs(value) or 1)))


def in_giga(macs: float) -> str:
    return f"{macs / 1e9:,.{decimals_for(macs / 1e9)}f}"


def plural(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def listed(items: Iterable[str], most: int = 15) -> str:
    """'a, b and c'. Beyond `most`, items are only counted."""
    shown = list(dict.fromkeys(items))
    if len(shown) > most:
        shown[most:] = [f"{len(shown) - most:,} more"]
    return " and ".join(filter(None, [", ".join(shown[:-1]), *shown[-1:]]))


def names_by(pairs: Iterable[tuple[Key, str]]) -> dict[Key, list[str]]:
    """Gathers the names that share a fact, so that it is said once."""
    gathered: dict[Key, dict[str, None]] = {}
    for key, name in pairs:
        gathered.setdefault(key, {})[name] = None
    return {key: list(names) for key, names in gathered.items()}
