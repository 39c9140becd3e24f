"""Divides utterances so that each class is on every side, and no speaker is on two.

Utterances are positions in the order of their content, so no path or row changes the outcome.
"""

import random
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial

from harness.corpora.split import Split

Parts = dict[Split, list[int]]
Groups = list[list[int]]

FOLDS = 5
HELD_OUT = 0.2
# Less of a class than this is too little to train or to test on.
_SMALLEST_SHARE = 0.05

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

    def cross_validated(self, members: list[int]) -> list[Parts]:
        parts = self._divide(members, "test", self._even_parts, needs=2, all_tested=True)
        return [self.with_dev(_without(members, test), test) for test in parts]

    def one_fold(self, members: list[int]) -> Parts:
        train, test = self._divide(members, "test", partial(self._held_out, needs=2), needs=2)
        return self.with_dev(train, test)

    def with_dev(self, members: list[int], test: list[int]) -> Parts:
        # Each fold draws its own dev, or a few speakers would decide every fold's layer.
        draw = f"dev {len(members)} {sum(members)}"
        train, dev = self._divide(members, draw, partial(self._held_out, needs=1), needs=1)
        return {"train": train, "dev": dev, "test": test}

    def _divide(
        self,
        members: list[int],
        draw: str,
        deal: Callable[[Groups], Groups],
        *,
        needs: int,
        all_tested: bool = False,
    ) -> Groups:
        """A class that lies nearly all in one place is dealt again, in smaller groups.

        `needs` counts the parts that what is not held out must still fill: train, and maybe dev.
        """
        totals = self._counts(members)
        level = dict.fromkeys(totals, _SPEAKER)
        while True:
            groups = self._groups(members, level)
            random.Random(f"{self.seed} {draw}").shuffle(groups)
            parts = deal(groups)
            confined = {
                name
                for place in (parts if all_tested else groups)
                for name, count in self._counts(place).items()
                if totals[name] - count < max(needs, _SMALLEST_SHARE * totals[name])
                and level[name] < _UTTERANCE
            }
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

    def _held_out(self, groups: Groups, needs: int) -> Groups:
        """Most of each class, and the rest."""
        totals = self._counts(at for group in groups for at in group)
        # Where a few speakers say most of it, they train, and the others are shared out.
        small = sum(len(group) for group in groups if len(group) <= HELD_OUT * totals.total())
        share = min(HELD_OUT, small / max(1, totals.total()) / needs)
        held: Counter[str] = Counter()
        holders = Counter(name for group in groups for name in self._counts(group))
        spare = {name: max(count - needs, min(1, count - 1)) for name, count in holders.items()}

        def leaves_enough(counts: Counter[str]) -> bool:
            return all(spare[c] and totals[c] - held[c] - n >= needs for c, n in counts.items())

        def brings_it_nearer(counts: Counter[str]) -> bool:
            moves = ((n / totals[name], held[name] / totals[name]) for name, n in counts.items())
            return sum(step * (step + 2 * (now - share)) for step, now in moves) < 0

        def fills_a_gap(counts: Counter[str]) -> bool:
            return any(held[name] < _SMALLEST_SHARE * totals[name] for name in counts)

        taken: list[int] = []
        for is_wanted in (brings_it_nearer, fills_a_gap):
            left = []
            for group in groups:
                counts = self._counts(group)
                if is_wanted(counts) and leaves_enough(counts):
                    spare.update({name: spare[name] - 1 for name in counts})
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
