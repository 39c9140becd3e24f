"""Puts together the positions that pairs connect."""

from collections import defaultdict
from collections.abc import Sequence

Pairs = Sequence[tuple[int, int]]


def connected(members: Sequence[int], pairs: Pairs) -> list[list[int]]:
    """The sets that the pairs join, in the order of their first members."""
    parent = {at: at for at in members}

    def root(at: int) -> int:
        while parent[at] != at:
            parent[at] = parent[parent[at]]
            at = parent[at]
        return at

    for one, other in pairs:
        if one in parent and other in parent:
            parent[root(one)] = root(other)
    sets = defaultdict(list)
    for at in members:
        sets[root(at)].append(at)
    return list(sets.values())


def set_keys(sets: list[list[int]]) -> list[str]:
    """For sets that hold every position."""
    keys = {at: str(number) for number, members in enumerate(sets) for at in members}
    return [keys[at] for at in range(len(keys))]
