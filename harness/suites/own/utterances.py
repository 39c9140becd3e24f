"""A dataset once it is read and checked: each utterance once, and what binds it to others."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

from harness.basics.sets import connected, set_keys
from harness.corpora.clips import Clip
from harness.corpora.datasets.listing import Listing, Row
from harness.corpora.datasets.problems import Problems
from harness.corpora.split import SPLITS, Split
from harness.store.entries import Store
from harness.suites.own import splits
from harness.suites.own.copies import copy_pairs
from harness.suites.own.items import Item, overlaps, repeats
from harness.suites.own.units import Bond, Keys, Parts, numbered
from harness.suites.private import Origin


@dataclass(frozen=True)
class Utterances:
    listing: Listing
    store: Store
    # For each utterance, the items that list it. The first is used.
    listed: list[list[Item]]
    given: splits.Given

    @classmethod
    def checked(cls, listing: Listing, items: list[Item], store: Store) -> Self:
        problems = listing.problems
        given = splits.written_splits(listing.path, items, problems)
        made = cls(listing, store, list(repeats(items)), given)
        for first, *others in made.listed:
            for other in others:
                splits.check_same_split(first, other, "is the same audio as", given, problems)
                _check_same_label(first, other, problems)
        for pair in made.overlaps:
            one, other = (made.items[at] for at in pair)
            splits.check_same_split(one, other, "overlaps", given, problems)
        problems.raise_any()
        return made

    @cached_property
    def items(self) -> list[Item]:
        return [first for first, *_ in self.listed]

    @cached_property
    def overlaps(self) -> list[tuple[int, int]]:
        return list(overlaps(self.items))

    @cached_property
    def ids(self) -> list[str]:
        """In the order of the audio, which says nothing of a name."""
        return [f"{at + 1:06}" for at in range(len(self.items))]

    @cached_property
    def bonds(self) -> dict[Bond, Keys]:
        items = self.items
        bonds: dict[Bond, Keys] = {
            "speaker": [item.row.speaker for item in items],
            "group": [item.row.group for item in items],
            "recording": [item.file for item in items],
            "copy": set_keys(connected(range(len(items)), copy_pairs(items, self.store))),
        }
        # Given folds keep something apart. Where nothing says what, they stand for it.
        if not any(all(keys) and len(set(keys)) > 1 for keys in (bonds["speaker"], bonds["group"])):
            bonds["fold"] = [item.row.fold for item in items]
        return bonds

    def numbered_speakers(self, speakers: Keys) -> dict[str, str]:
        """By utterance, where the speaker is known."""
        return {k: v for k, v in zip(self.ids, numbered("speaker", speakers), strict=True) if v}

    def position(self, row: Row) -> int:
        return self._positions[id(row)]

    def clips(self, folds: list[Parts]) -> list[dict[Split, list[Clip]]]:
        clips = [item.clip(name) for name, item in zip(self.ids, self.items, strict=True)]
        return [{name: [clips[at] for at in fold[name]] for name in SPLITS} for fold in folds]

    def origins(self, by: str | None) -> dict[str, Origin]:
        def origin(item: Item) -> Origin:
            row, cell = item.row, item.row.cells.get(by, "") if by else ""
            return Origin(row.path, item.start, item.end, item.channel, row.place, cell.strip())

        return dict(zip(self.ids, map(origin, self.items), strict=True))

    @cached_property
    def _positions(self) -> dict[int, int]:
        return {id(item.row): at for at, same in enumerate(self.listed) for item in same}


def _check_same_label(first: Item, other: Item, problems: Problems) -> None:
    if other.label != first.label:
        problems.add(
            other.row.place,
            f"it is '{other.label}', but {first.row.place} calls that '{first.label}'.",
            "The same audio is listed twice: keep the one that is right.",
        )
