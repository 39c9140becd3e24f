"""What belongs together. The same units decide the split, the intervals and the tests."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, Self

from harness.basics.sets import Pairs, connected, set_keys
from harness.corpora.split import SPLITS, Split

# What utterances may share. Where not all can be kept whole, the earlier come first.
Bond = Literal["fold", "group", "speaker", "recording", "copy"]
# By position, who or what an utterance has of a bond. "" is not known, and binds nothing.
Keys = Sequence[str]
Parts = dict[Split, list[int]]

# Less than this share is too little to train or to test on.
SMALLEST_SHARE = 0.05


@dataclass(frozen=True)
class Units:
    count: int
    # Without the keys that only one utterance has, or nearly all: those tell no parts apart.
    bonds: Mapping[Bond, Keys]
    # Those that a split keeps whole, the coarsest first.
    kept: tuple[Bond, ...]
    # Pairs that are never parted.
    ties: Pairs

    @classmethod
    def of(cls, labels: Sequence[str], bonds: Mapping[Bond, Keys], ties: Pairs = ()) -> Self:
        """A bond is let go if, with the others, it would join most utterances in one unit."""
        telling = {bond: _telling(keys) for bond, keys in bonds.items()}
        units = cls(len(labels), {b: keys for b, keys in telling.items() if any(keys)}, (), ties)
        alone = {bond: units._sizes([bond]) for bond in units.bonds}

        def outside_largest(sizes: list[int]) -> int:
            return len(labels) - max(sizes)

        # One that gives the label away matters most. Copies can be left out of training instead.
        order: list[Bond] = [b for b in ("fold", "group", "speaker", "recording") if b in alone]
        order.sort(key=lambda bond: not _decides(units.bonds[bond], labels))
        order += ["copy"] if "copy" in alone else []
        kept: list[Bond] = []
        before = units._sizes([])
        for bond in order:
            after = units._sizes([*kept, bond])
            if 2 * outside_largest(after) >= min(map(outside_largest, (before, alone[bond]))):
                kept, before = [*kept, bond], after
        return replace(units, kept=tuple(sorted(kept, key=lambda bond: len(alone[bond]))))

    @cached_property
    def names(self) -> list[str]:
        """Each utterance's unit. Given folds are the units as they are, since they are tested."""
        if "fold" in self.bonds:
            folds = (key or f" {at}" for at, key in enumerate(self.bonds["fold"]))
            return numbered("group", list(folds))
        return numbered("group", set_keys(self.joined(range(self.count), lambda _: self.kept)))

    def joined(
        self, members: Sequence[int], bonds_of: Callable[[int], Iterable[Bond]]
    ) -> list[list[int]]:
        first: dict[tuple[Bond, str], int] = {}
        pairs = [
            (at, first.setdefault((bond, key), at))
            for at in members
            for bond in bonds_of(at)
            if (key := self.bonds[bond][at])
        ]
        return connected(members, [*self.ties, *pairs])

    def without_copies(self, fold: Parts) -> Parts:
        """Where copies could not be kept together, only those of the latest part stay."""
        if not (copies := self.bonds.get("copy")):
            return fold
        latest = {copies[at]: name for name in SPLITS for at in fold[name] if copies[at]}
        return {n: [at for at in fold[n] if latest.get(copies[at], n) == n] for n in SPLITS}

    def confined(self, labels: Sequence[str], bond: Bond) -> set[str]:
        """The classes that lie nearly all in one speaker, group or recording."""
        totals, within = Counter(labels), Counter(zip(labels, self.bonds[bond], strict=True))
        return {name for (name, key), n in within.items() if key and _nearly_all(n, totals[name])}

    def confounded(self, labels: Sequence[str], folds: Sequence[Parts]) -> dict[int, Bond]:
        """The tested utterances whose label a probe could get by knowing again what it heard."""
        chance = max(Counter(labels).values()) / len(labels)
        found: dict[int, Bond] = {}
        for bond, keys in self.bonds.items():
            confined, heard_again, given_away = self.confined(labels, bond), [], []
            for fold in folds:
                heard: dict[str, Counter[str]] = defaultdict(Counter)
                for at in fold["train"]:
                    heard[keys[at]][labels[at]] += 1
                guess = {key: said.most_common(1)[0][0] for key, said in heard.items() if key}
                heard_again += [at for at in fold["test"] if keys[at] in guess]
                given_away += [at for at in fold["test"] if guess.get(keys[at]) == labels[at]]
            # Where each speaker says every class, such guesses are right only by chance.
            if len(given_away) < len(heard_again) * (1 + chance) / 2:
                given_away = []
            given_away += [at for at in heard_again if labels[at] in confined]
            found = dict.fromkeys(given_away, bond) | found
        return found

    def _sizes(self, bonds: list[Bond]) -> list[int]:
        return list(map(len, self.joined(range(self.count), lambda _: bonds)))


def numbered(noun: str, keys: Keys) -> list[str]:
    """As they are first heard, which says nothing of their real names."""
    real = dict.fromkeys(filter(None, keys))
    names = {each: f"{noun}-{n:0{len(str(len(real)))}}" for n, each in enumerate(real, 1)}
    return [names.get(each, "") for each in keys]


def _nearly_all(part: int, whole: int) -> bool:
    return whole - part < SMALLEST_SHARE * whole


def _telling(keys: Keys) -> Keys:
    sizes = Counter(keys)
    return [
        key if sizes[key] > 1 and not _nearly_all(sizes[key], len(keys)) else "" for key in keys
    ]


def _decides(keys: Keys, labels: Sequence[str]) -> bool:
    commonest: Counter[str] = Counter()
    for (key, _), count in Counter(zip(keys, labels, strict=True)).items():
        commonest[key] = max(commonest[key], count) if key else 0
    return _nearly_all(commonest.total(), sum(map(bool, keys)))
