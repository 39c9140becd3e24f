"""A dataset's utterances, checked, and known by their content rather than their names."""

import hashlib
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import groupby, pairwise
from pathlib import Path
from typing import NamedTuple

from harness.basics.terminal import progress_bar
from harness.corpora.audio_set import source_digest
from harness.corpora.clips import Channel, Clip, Recording, Segment
from harness.corpora.datasets.listing import Listing, Row
from harness.corpora.datasets.problems import Place, Problems
from harness.corpora.decode import (
    LONGEST_SECONDS,
    OVERSHOOT_SECONDS,
    check_channel,
    decode_spans,
    read_header,
)
from harness.errors import InputError
from harness.suites.splits import grouped

# Tables round their times, so spans may miss an end, or each other's, by this many seconds.
_ROUNDING = 0.02
_OPENING_SECONDS = 0.5


@dataclass(frozen=True, slots=True)
class Item:
    row: Row
    # A digest that files share just if they decode to the same samples.
    file: str
    start: float
    # None if it is the file's.
    end: float | None
    seconds: float
    # None for all of them, mixed down.
    channel: int | None
    label: str

    @property
    def audio(self) -> tuple[str, int | None, float, float | None]:
        return self.file, self.channel, self.start, self.end

    def clip(self, name: str) -> Clip:
        if self.channel is not None:
            return Channel(name, self.row.path, self.start, self.end, self.channel)
        if not self.start and self.end is None:
            return Recording(name, self.row.path)
        return Segment(name, self.row.path, self.start, self.end)


class _File(NamedTuple):
    digest: str
    seconds: float
    path: Path
    listed_at: Place
    channels: int


def checked_items(listing: Listing, label_of: Callable[[Row], str]) -> list[Item]:
    """In the order of their content. Those with a fault are left to `listing.problems`."""
    files = _files(listing)
    first_copy = _first_copies(list(files.values()), listing.problems)
    items = []
    for row in listing.rows:
        if not (label := label_of(row)) and not listing.trials:
            listing.problems.add(
                row.place,
                f"its {listing.column or 'speaker'} is empty.",
                "Give each utterance one label, or a transcript that is more than punctuation.",
            )
        elif file := files.get(row.path):
            with listing.problems.at(row.place):
                digest, channel = file.digest, _channel(row, file)
                # Files that mix down alike may still differ in each channel.
                digest = first_copy.get(digest, digest) if channel is None else digest
                items.append(Item(row, digest, *_span(row, file), channel, label))

    def order(item: Item) -> tuple[object, ...]:
        # Names decide only among copies, of which the first is kept.
        among_copies = files[item.row.path].digest, not item.row.speaker, item.row.speaker
        channel = -1 if item.channel is None else item.channel
        return item.file, channel, item.start, item.seconds, *among_copies, item.row.path.name

    return sorted(items, key=order)


def repeats(items: list[Item]) -> Iterator[list[Item]]:
    """Each run of items that are the same audio."""
    return (list(run) for _, run in groupby(items, lambda each: each.audio))


def overlaps(items: list[Item]) -> Iterator[tuple[int, int]]:
    """Enough pairs of positions to connect all items that share a stretch of one channel."""
    for _, same_file in groupby(range(len(items)), lambda at: (items[at].file, items[at].channel)):
        furthest, reach = 0, 0.0
        for at in same_file:
            if items[at].start < reach - _ROUNDING:
                yield furthest, at
            if (end := items[at].start + items[at].seconds) > reach:
                furthest, reach = at, end


def _files(listing: Listing) -> dict[Path, _File]:
    places = {row.path: row.place for row in reversed(listing.rows)}
    files = {}
    with progress_bar("Checking the dataset") as update:
        for done, (path, place) in enumerate(reversed(places.items())):
            update(done, len(places))
            with listing.problems.at(place):
                digest, header = source_digest(path), read_header(path)
                files[path] = _File(digest, header.seconds, path, place, header.channels)
    return files


def _first_copies(files: list[_File], problems: Problems) -> dict[str, str]:
    """Of files that differ in their bytes but not in their samples, the lowest digest."""

    def heard(file: _File, seconds: float) -> str:
        starts = range(0, max(1, int(min(seconds, file.seconds))), LONGEST_SECONDS)
        spans = list(pairwise([*starts, seconds if seconds < file.seconds else math.inf]))
        samples = hashlib.sha256()
        with problems.at(file.listed_at):
            for decoded in decode_spans(file.path, spans):
                samples.update(decoded.tobytes())
            return samples.hexdigest()
        return file.digest

    # Each test costs more than the one before, and is put only to what is still alike.
    tests: list[Callable[[_File], str]] = [
        lambda file: f"{file.seconds:.4f}",
        lambda file: heard(file, _OPENING_SECONDS),
        lambda file: heard(file, math.inf),
    ]
    alike = [sorted({file.digest: file for file in files}.values())]
    with progress_bar("Looking for copies in the dataset"):
        for test in tests:
            parted = (same for group in alike for same in grouped(group, test).values())
            alike = [same for same in parted if len(same) > 1]
    return {file.digest: same[0].digest for same in alike for file in same}


def _channel(row: Row, file: _File) -> int | None:
    """The only channel of a file is that file."""
    if row.channel is not None:
        check_channel(row.path, row.channel, file.channels)
    return row.channel if file.channels > 1 else None


def _span(row: Row, file: _File) -> tuple[float, float | None, float]:
    """The same however a layout writes it: a span over a whole file is that file."""
    length = file.seconds
    start = round(float(row.start), 6)
    end = length if row.end is None else round(float(row.end), 6)
    if start >= min(end, length) or end > length + OVERSHOOT_SECONDS:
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
