"""Clips: how each utterance of an audio set is made from files.

A clip's fields, with each path replaced by its file's digest, fully determine its samples.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, is_dataclass
from pathlib import Path
from typing import ClassVar

import numpy as np

from harness.contract.audio import SAMPLE_RATE
from harness.corpora.containers import REPLACE
from harness.corpora.decode import (
    LONGEST_SECONDS,
    OVERSHOOT_SECONDS,
    Decoded,
    Samples,
    check_channel,
    decode,
    decode_spans,
    decode_whole,
    read_header,
    utterance_header,
)
from harness.errors import InputError


@dataclass(frozen=True)
class Clip(ABC):
    # Protocol ids hash this and the names of the fields, so neither may ever change.
    kind: ClassVar[str]
    id: str

    @abstractmethod
    def size(self) -> int:
        """The samples in all tracks, judged from headers alone."""

    @abstractmethod
    def render(self) -> Samples:
        """[tracks, samples]"""

    def decoded(self) -> Decoded:
        return Decoded(self.render())


@dataclass(frozen=True)
class Recording(Clip):
    kind = "Recording"
    path: Path
    expected_samples: int | None = None

    def size(self) -> int:
        return utterance_header(self.path).samples

    def render(self) -> Samples:
        return self.decoded().samples

    def decoded(self) -> Decoded:
        whole = decode_whole(self.path)
        if self.expected_samples not in (None, len(whole.samples)):
            raise InputError(
                f"{self.path} has {len(whole.samples):,} samples at 16 kHz, "
                f"but the original has {self.expected_samples:,}.",
                "Replace it with the corpus's own file.",
            )
        return Decoded(whole.samples[None], whole.conversions)


@dataclass(frozen=True)
class Segment(Clip):
    """Seconds `start` to `end` of a recording of any length; without an `end`, all the rest."""

    kind = "Segment"
    path: Path
    start: float
    end: float | None

    def size(self) -> int:
        start, end = self.span()
        end = min(end, read_header(self.path).seconds)
        return round(end * SAMPLE_RATE) - round(start * SAMPLE_RATE)

    def render(self) -> Samples:
        return next(rendered([self]))[1].samples

    def span(self) -> tuple[float, float]:
        header = read_header(self.path)
        seconds = header.seconds
        end = seconds if self.end is None else self.end
        span = f"The span from {self.start:g} s to {end:g} s of {self.path}"
        is_inside = self.start >= 0 and end <= seconds + OVERSHOOT_SECONDS
        if not is_inside or (min(end, seconds) - self.start) * min(header.rate, SAMPLE_RATE) < 1:
            raise InputError(
                f"{span} is empty or lies outside the recording, which lasts {seconds:,.2f} s.",
                "Give its start and end in seconds from the start of the recording.",
            )
        if end - self.start > LONGEST_SECONDS:
            raise InputError(
                f"{span} is too long; the limit for one utterance is {LONGEST_SECONDS} s.",
                "Cut it into utterances.",
            )
        return self.start, end if end < seconds else math.inf


@dataclass(frozen=True)
class Channel(Segment):
    """A segment of one channel, counted from 0."""

    kind = "Channel"
    channel: int

    def span(self) -> tuple[float, float]:
        check_channel(self.path, self.channel, read_header(self.path).channels)
        return super().span()


@dataclass(frozen=True)
class Crop(Clip):
    """At most `samples` of a recording; position 0 is its start and 1 its end."""

    kind = "Crop"
    path: Path
    samples: int
    position: float

    def size(self) -> int:
        return min(self.samples, utterance_header(self.path).samples)

    def render(self) -> Samples:
        whole = decode(self.path)
        start = int(self.position * max(0, len(whole) - self.samples))
        return whole[None, start : start + self.samples]


@dataclass(frozen=True)
class Premixed(Clip):
    """The model's input and then its clean sources, each in a file of its own."""

    kind = "Premixed"
    paths: tuple[Path, ...]

    def size(self) -> int:
        return sum(utterance_header(path).samples for path in self.paths)

    def render(self) -> Samples:
        tracks = [decode(path) for path in self.paths]
        for path, track in zip(self.paths, tracks, strict=True):
            if len(track) != len(tracks[0]):
                raise InputError(
                    f"{path} has {len(track):,} samples but {self.paths[0]} has "
                    f"{len(tracks[0]):,}; they must be aligned.",
                    REPLACE,
                )
        return np.stack(tracks)


@dataclass(frozen=True)
class GainMixture(Clip):
    """LibriMix's clean mixture in "min" mode."""

    kind = "GainMixture"
    paths: tuple[Path, ...]
    gains: tuple[float, ...]

    def size(self) -> int:
        return (1 + len(self.paths)) * min(utterance_header(path).samples for path in self.paths)

    def render(self) -> Samples:
        sources = cut_to_shortest([decode(path) for path in self.paths])
        return with_sum(sources * np.array(self.gains, np.float32)[:, None])


def rendered(clips: Sequence[Clip]) -> Iterator[tuple[Clip, Decoded]]:
    """Segments come last, file by file, so that a long recording is decoded once a channel."""
    by_source: dict[tuple[Path, int | None], list[Segment]] = {}
    for clip in clips:
        if isinstance(clip, Segment):
            channel = clip.channel if isinstance(clip, Channel) else None
            by_source.setdefault((clip.path, channel), []).append(clip)
        else:
            yield clip, clip.decoded()
    for (path, channel), segments in by_source.items():
        segments.sort(key=lambda segment: segment.start)
        spans = decode_spans(path, [segment.span() for segment in segments], channel)
        for segment, samples in zip(segments, spans, strict=True):
            yield segment, Decoded(samples[None])


def files_of(value: object) -> list[Path]:
    """Those that a clip reads, its noise's included."""
    if isinstance(value, Path):
        return [value]
    if is_dataclass(value):
        value = tuple(vars(value).values())
    return [path for part in value for path in files_of(part)] if isinstance(value, tuple) else []


def cut_to_shortest(sources: list[Samples]) -> Samples:
    length = min(map(len, sources))
    return np.stack([source[:length] for source in sources])


def with_sum(sources: Samples) -> Samples:
    return np.vstack([sources.sum(axis=0), sources])
