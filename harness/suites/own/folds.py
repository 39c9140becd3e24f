"""Divides utterances so that each class is on every side, and no unit is on two.

Utterances are positions in the order of their content, so no path or row changes the outcome.
"""

import random
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial

from harness.suites.own.units import SMALLEST_SHARE, Parts, Units

Groups = list[list[int]]

FOLDS = 5
HELD_OUT = 0.2


@dataclass(frozen=True)
class Splitter:
    # By position. Where a task has no classes, all are of one.
    classes: Sequence[str]
    units: Units
    seed: int

    def cross_validated(self, members: list[int]) -> list[Parts]:
        parts = self._divide(members, "test", self._even_parts, needs=2, all_tested=True)
        return self.in_turn(members, parts)

    def in_turn(self, members: list[int], tests: Groups) -> list[Parts]:
        return [self.with_dev(sorted(set(members).difference(test)), test) for test in tests]

    def one_fold(self, members: list[int]) -> Parts:
        train, test = self._divide(members, "test", partial(self._held_out, needs=2), needs=2)
        return self.with_dev(train, test)

    def with_dev(self, members: list[int], test: list[int]) -> Parts:
        members = self.units.without_copies({"train": members, "dev": [], "test": test})["train"]
        # Each fold draws its own dev, or a few speakers would decide every fold's layer.
        draw = f"dev {len(members)} {sum(members)}"
        train, dev = self._divide(members, draw, partial(self._held_out, needs=1), needs=1)
        return self.units.without_copies({"train": train, "dev": dev, "test": test})

    def _divide(
        self,
        members: list[int],
        draw: str,
        deal: Callable[[Groups], Groups],
        *,
        needs: int,
        all_tested: bool = False,
    ) -> Groups:
        """A class that lies nearly all in one place is dealt again, without its coarsest bond.

        `needs` counts the parts that what is not held out must still fill: train, and maybe dev.
        """
        totals = self._counts(members)
        bonds = dict.fromkeys(totals, self.units.kept)
        while True:
            groups = self.units.joined(members, lambda at: bonds[self.classes[at]])
            random.Random(f"{self.seed} {draw}").shuffle(groups)
            parts = deal(groups)
            confined = {
                name
                for place in (parts if all_tested else groups)
                for name, count in self._counts(place).items()
                if totals[name] - count < max(needs, SMALLEST_SHARE * totals[name]) and bonds[name]
            }
            if not confined:
                return [sorted(part) for part in parts]
            for name in confined:
                bonds[name] = bonds[name][1:]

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
            return any(held[name] < SMALLEST_SHARE * totals[name] for name in counts)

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
