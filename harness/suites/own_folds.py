"""Divides utterances so that each class is on every side, and no speaker is on two.

Utterances are positions in the order of their content, so no path or row changes the outcome.
"""

import random
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass

from harness.corpora.split import Split

Fold = dict[Split, list[int]]
Groups = list[list[int]]

FOLDS = 5
HELD_OUT = 0.2

# What stays together, from the most to the least strict.
_SPEAKER, _FILE, _UTTERANCE = range(3)


@dataclass(frozen=True)
class Splitter:
    # By position. For recognition, all are of one class. A speaker who is not known is "".
    classes: Sequence[str]
    speakers: Sequence[str]
    files: Sequence[str]
    # Pairs that share audio, and are never parted.
    ties: Sequence[tuple[int, int]]
    seed: int

    def cross_validated(self, members: list[int]) -> list[Fold]:
        parts = self._divide(members, "test", self._even_parts)
        return [self.with_dev(_without(members, test), test) for test in parts]

    def one_fold(self, members: list[int]) -> Fold:
        train, test = self._divide(members, "test", lambda groups: self._held_out(groups, later=1))
        return self.with_dev(train, test)

    def with_dev(self, members: list[int], test: list[int]) -> Fold:
        # Each fold draws its own dev, or a few speakers would decide every fold's layer.
        train, dev = self._divide(members, f"dev {len(members)} {sum(members)}", self._held_out)
        return {"train": train, "dev": dev, "test": test}

    def _divide(self, members: list[int], draw: str, deal: Callable[[Groups], Groups]) -> Groups:
        """A class that is left on one side only is dealt again, in smaller groups."""
        level = dict.fromkeys((self.classes[at] for at in members), _SPEAKER)
        while True:
            groups = self._groups(members, level)
            random.Random(f"{self.seed} {draw}").shuffle(groups)
            parts = deal(groups)
            sides = Counter(name for part in parts for name in self._counts(part))
            confined = [name for name, now in level.items() if sides[name] < 2 and now < _UTTERANCE]
            if not confined:
                return [sorted(part) for part in parts]
            for name in confined:
                level[name] += 1

    def _groups(self, members: list[int], level: dict[str, int]) -> Groups:
        parent = {at: at for at in members}

        def root(at: int) -> int:
            while parent[at] != at:
                parent[at] = at = parent[parent[at]]
            return at

        first: dict[Hashable, int] = {}
        pairs = [pair for pair in self.ties if pair[0] in parent and pair[1] in parent]
        for at in members:
            strictness = level[self.classes[at]]
            if strictness == _SPEAKER and self.speakers[at]:
                pairs.append((at, first.setdefault((_SPEAKER, self.speakers[at]), at)))
            elif strictness <= _FILE:
                pairs.append((at, first.setdefault((_FILE, self.files[at]), at)))
        for one, other in pairs:
            parent[root(one)] = root(other)
        groups = defaultdict(list)
        for at in members:
            groups[root(at)].append(at)
        return list(groups.values())

    def _even_parts(self, groups: Groups) -> Groups:
        """The largest group first, each to the part that has the least of its classes."""
        totals = self._counts(at for group in groups for at in group)
        parts: Groups = [[] for _ in groups[:FOLDS]]
        held: list[Counter[str]] = [Counter() for _ in parts]
        for group in sorted(groups, key=len, reverse=True):
            counts = self._counts(group)
            crowding = [
                (sum(n * has[name] / totals[name] ** 2 for name, n in counts.items()), len(part))
                for part, has in zip(parts, held, strict=True)
            ]
            emptiest = crowding.index(min(crowding))
            parts[emptiest] += group
            held[emptiest].update(counts)
        return parts

    def _held_out(self, groups: Groups, later: int = 0) -> Groups:
        """Most of each class, and the rest. `later` more parts will be taken from the first."""
        totals = self._counts(at for group in groups for at in group)
        # Where a few speakers say most of it, they train, and the others are shared out.
        small = sum(len(group) for group in groups if len(group) <= HELD_OUT * totals.total())
        share = min(HELD_OUT, small / totals.total() / (1 + later))
        held: Counter[str] = Counter()

        def brings_it_nearer(counts: Counter[str]) -> bool:
            moves = ((n / totals[name], held[name] / totals[name]) for name, n in counts.items())
            return sum(step * (step + 2 * (now - share)) for step, now in moves) < 0

        def adds_a_class(counts: Counter[str]) -> bool:
            return not all(held[name] for name in counts)

        taken: list[int] = []
        for is_wanted in (brings_it_nearer, adds_a_class):
            left = []
            for group in groups:
                counts = self._counts(group)
                if is_wanted(counts) and all(held[c] + n < totals[c] for c, n in counts.items()):
                    held.update(counts)
                    taken += group
                else:
                    left.append(group)
            groups = sorted(left, key=len)
        return [[at for group in groups for at in group], taken]

    def _counts(self, members: Iterable[int]) -> Counter[str]:
        return Counter(self.classes[at] for at in members)


def _without(members: list[int], part: list[int]) -> list[int]:
    return sorted(set(members).difference(part))
