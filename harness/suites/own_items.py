"""A dataset's utterances, checked, and known by their content rather than their names."""

import hashlib
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path

from harness.basics.terminal import progress_bar
from harness.corpora.audio_set import source_digest
from harness.corpora.clips import Clip, Recording, Segment
from harness.corpora.datasets.listing import Listing, Row
from harness.corpora.datasets.problems import Problems
from harness.corpora.decode import LONGEST_SECONDS, read_header
from harness.errors import InputError
from harness.suites.own_target import Target

# Tables round their times, so spans may miss an end, or each other's, by this many seconds.
_ROUNDING = 0.02
# Lossy formats also pad or trim a frame.
_OVERSHOOT = 0.1
_OPENING_SECONDS = 0.5


@dataclass(frozen=True, slots=True)
class Item:
    row: Row
    # The digest of its file's bytes.
    file: str
    start: float
    # None if it is the file's.
    end: float | None
    seconds: float
    label: str
    speaker: str

    def clip(self, name: str) -> Clip:
        if not self.start and self.end is None:
            return Recording(name, self.row.path)
        return Segment(name, self.row.path, self.start, self.end)


def checked_items(listing: Listing, target: Target) -> list[Item]:
    """In the order of their content. Those with a fault are left to `listing.problems`."""
    files: dict[Path, tuple[str, float]] = {}
    items = []
    with progress_bar("Checking the dataset") as update:
        for done, row in enumerate(listing.rows):
            update(done, len(listing.rows))
            if not (label := target.label(row)):
                listing.problems.add(
                    row.place,
                    f"its {target.column or 'speaker'} is empty.",
                    "Give each utterance one label, or a transcript that is more than punctuation.",
                )
            with listing.problems.at(row.place):
                if row.path not in files:
                    header = read_header(row.path)
                    files[row.path] = source_digest(row.path), header.frames / header.rate
                digest, length = files[row.path]
                span = _span(row, length)
                if label:
                    items.append(Item(row, digest, *span, label, target.speaker(row)))
    return sorted(items, key=lambda each: (each.file, each.start, each.seconds, each.speaker))


def _span(row: Row, length: float) -> tuple[float, float | None, float]:
    """The same however a layout writes it: a span over a whole file is that file."""
    start, end = round(row.start, 6), length if row.end is None else round(row.end, 6)
    if start >= min(end, length) or end > length + _OVERSHOOT:
        raise InputError(
            f"{start:g} s to {end:g} s is no span of {row.path}, which lasts {length:,.2f} s.",
            "Give times in seconds from the start of the recording.",
        )
    if end - start > LONGEST_SECONDS:
        raise InputError(
            f"the utterance lasts {end - start:,.0f} s; the limit is {LONGEST_SECONDS} s.",
            "List its parts, with the columns start and end.",
        )
    if end >= length - _ROUNDING:
        return start, None, length - start
    return start, end, end - start


def copies(items: list[Item], problems: Problems) -> list[list[int]]:
    """Each set of items that are the same audio, by their positions in rising order."""
    by_bytes = _grouped(range(len(items)), lambda at: _bytes(items[at]))
    twins = {group[0]: group for group in by_bytes}

    def heard(at: int, seconds: float) -> Hashable:
        item = items[at]
        cut = Segment("", item.row.path, item.start, item.start + seconds)
        with problems.at(item.row.place):
            clip = cut if seconds < item.seconds else item.clip("")
            return hashlib.sha256(clip.render().tobytes()).digest()
        return at

    # Each test costs more than the one before, and is put only to what is still alike.
    tests: list[Callable[[int], Hashable]] = [
        lambda at: round(items[at].seconds, 4),
        lambda at: heard(at, _OPENING_SECONDS),
        lambda at: heard(at, LONGEST_SECONDS),
    ]
    alike = [list(twins)]
    with progress_bar("Looking for copies in the dataset"):
        for test in tests:
            alike = [same for group in alike for same in _grouped(group, test) if len(same) > 1]
    for first, *others in alike:
        twins[first] += [at for other in others for at in twins.pop(other)]
    return [sorted(group) for group in twins.values() if len(group) > 1]


def overlaps(items: list[Item]) -> Iterator[tuple[int, int]]:
    """Enough pairs to connect all items that share a stretch of one file."""
    for _, same_file in groupby(range(len(items)), lambda at: items[at].file):
        furthest, reach = 0, 0.0
        for at in same_file:
            if items[at].start < reach - _ROUNDING:
                yield furthest, at
            if (end := items[at].start + items[at].seconds) > reach:
                furthest, reach = at, end


def _bytes(item: Item) -> Hashable:
    return item.file, item.start, item.end


def _grouped(positions: Iterable[int], key: Callable[[int], Hashable]) -> list[list[int]]:
    groups = defaultdict(list)
    for at in positions:
        groups[key(at)].append(at)
    return list(groups.values())
