"""Verification: trials in folds, each tested by a probe that heard neither of its speakers."""

import random
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, combinations, pairwise
from pathlib import Path
from typing import NamedTuple

from harness.basics.sets import connected, set_keys
from harness.corpora.split import SPLITS, Split
from harness.errors import InputError
from harness.suites.own.units import Bond, Keys, Parts, Units
from harness.suites.splits import grouped

# Two are tested; of the others, dev needs two speakers and training one.
BLOCKS = 5
# Where trials are drawn: each clip's partners of each kind, and fewer in a large dataset.
_MOST_PARTNERS, _ENOUGH_OF_A_KIND = 5, 20_000
_CANDIDATES = 30

# By the positions of its two utterances, whether a trial has one speaker.
Trials = dict[tuple[int, int], bool]


class TrialFold(NamedTuple):
    parts: Parts
    # Of dev and test.
    trials: dict[Split, Trials]


def voices_of(speakers: Keys, listed: Trials) -> list[str]:
    """Utterances have one voice if their speaker's name or a chain of trials says so."""
    named = grouped(range(len(speakers)), speakers.__getitem__)
    pairs = [pair for name, own in named.items() if name for pair in pairwise(own)]
    pairs += [pair for pair, same in listed.items() if same]
    return set_keys(connected(range(len(speakers)), pairs))


@dataclass(frozen=True)
class TrialSplitter:
    path: Path
    voices: Keys
    bonds: Mapping[Bond, Keys]
    # If it is empty, trials are drawn.
    listed: Trials
    seed: int

    def given(self, parts: Parts) -> list[TrialFold]:
        """Nothing if the split has a speaker on two sides."""
        heard = [{self.voices[at] for at in part} for part in parts.values()]
        if self.listed or sum(map(len, heard)) > len(set(self.voices)):
            return []
        if len({self.voices[at] for at in parts["dev"]}) < 2:
            rest = set(parts["train"] + parts["dev"])
            own = ([at for at in unit if at in rest] for unit in self._units())
            parts = _halved(list(filter(None, own)), parts["test"])
        trials = {name: self._drawn(parts[name]) for name in SPLITS[1:]}
        return self._checked([TrialFold(parts, trials)])

    def cross_validated(self) -> list[TrialFold]:
        """A trial's speakers lie in at most two blocks, so each pair of blocks is a fold."""
        if len(units := self._units()) < BLOCKS:
            raise InputError(
                f"{self.path} has only {len(units)} speakers that can be kept apart.",
                f"Verification needs {BLOCKS}: two to test, two for dev and one to train on.",
            )
        block = {at: number % BLOCKS for number, unit in enumerate(units) for at in unit}
        trials = self.listed or self._drawn(list(range(len(self.voices))))
        tests: dict[tuple[int, ...], Trials] = {two: {} for two in combinations(range(BLOCKS), 2)}
        turns: Counter[object] = Counter()
        for pair, same in trials.items():
            blocks = frozenset(block[at] for at in pair)
            able = [test for two, test in tests.items() if blocks.issubset(two)]
            able[turns[blocks, same] % len(able)][pair] = same
            turns[blocks, same] += 1
        folds = []
        for two, test in tests.items():
            parts = _halved([u for u in units if block[u[0]] not in two], sorted({*chain(*test)}))
            in_dev = set(parts["dev"])
            dev = {pair: same for pair, same in trials.items() if in_dev.issuperset(pair)}
            folds += [TrialFold(parts, {"dev": dev, "test": test})] if test else []
        return self._checked(folds)

    def _units(self) -> list[list[int]]:
        """The largest first."""
        voices = grouped(range(len(self.voices)), self.voices.__getitem__)
        ties = [pair for own in voices.values() for pair in pairwise(own)]
        units = Units.of(self.voices, self.bonds, ties)
        joined = units.joined(range(units.count), lambda _: units.kept)
        random.Random(f"{self.seed} speakers").shuffle(joined)
        return sorted(joined, key=len, reverse=True)

    def _drawn(self, members: list[int]) -> Trials:
        """For each utterance, partners with its voice and as many with another."""
        rng, trials = random.Random(f"{self.seed} trials"), {}
        count = max(1, min(_MOST_PARTNERS, _ENOUGH_OF_A_KIND // max(1, len(members))))
        voices = grouped(members, self.voices.__getitem__)
        for at in members:
            for same, among in ((True, voices[self.voices[at]]), (False, members)):
                closeness = {
                    other: self._closeness(at, other)
                    for other in rng.sample(among, min(_CANDIDATES, len(among)))
                    if other != at and (self.voices[other] == self.voices[at]) == same
                }
                # A shared room and microphone would give a shared speaker away.
                least = min(closeness.values(), default=[])
                partners = [other for other, each in closeness.items() if each == least]
                for other in partners[: count if not any(least[:1]) else 0]:
                    trials[min(at, other), max(at, other)] = same
        return dict(sorted(trials.items()))

    def _closeness(self, one: int, other: int) -> list[bool]:
        """Whether they are copies, of one recording and of one group."""
        bonds = (self.bonds[bond] for bond in ("copy", "recording", "group"))
        return [bool(keys[one]) and keys[one] == keys[other] for keys in bonds]

    def _checked(self, folds: list[TrialFold]) -> list[TrialFold]:
        tested = {same for fold in folds for same in fold.trials["test"].values()}
        has_dev = all(len(set(fold.trials["dev"].values())) == 2 for fold in folds)
        if len(tested) < 2 or not has_dev or not all(fold.parts["train"] for fold in folds):
            raise InputError(
                f"{self.path} has too few trials: dev and test each need pairs of one speaker and "
                "pairs of two, among speakers of their own.",
                "Give more speakers, each with several recordings.",
            )
        return folds


def _halved(units: Sequence[list[int]], test: list[int]) -> Parts:
    dev, train = (sorted(chain(*units[first::2])) for first in (0, 1))
    return {"train": train, "dev": dev, "test": test}
