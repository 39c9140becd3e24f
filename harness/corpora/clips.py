"""Clips: how each utterance of an audio set is made from files.

A clip's fields, with each path replaced by its file's digest, fully determine its samples.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

import numpy as np

from harness.contract.audio import SAMPLE_RATE
from harness.corpora.decode import (
    LONGEST_SECONDS,
    REPLACE,
    Samples,
    decode,
    decode_span,
    read_header,
    utterance_header,
)
from harness.errors import InputError

# Tables round their times, and lossy formats pad or trim a frame.
_OVERSHOOT_SECONDS = 0.1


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


@dataclass(frozen=True)
class Recording(Clip):
    kind = "Recording"
    path: Path
    expected_samples: int | None = None

    def size(self) -> int:
        return utterance_header(self.path).samples

    def render(self) -> Samples:
        samples = decode(self.path)
        if self.expected_samples not in (None, len(samples)):
            raise InputError(
                f"{self.path} has {len(samples):,} samples at 16 kHz, "
                f"but the original has {self.expected_samples:,}.",
                "Replace it with the corpus's own file.",
            )
        return samples[None]


@dataclass(frozen=True)
class Segment(Clip):
    """Seconds `start` to `end` of a recording of any length; without an `end`, all the rest."""

    kind = "Segment"
    path: Path
    start: float
    end: float | None

    def size(self) -> int:
        return round(len(self._frames()) * SAMPLE_RATE / read_header(self.path).rate)

    def render(self) -> Samples:
        return decode_span(self.path, self._frames())[None]

    def _frames(self) -> range:
        header = read_header(self.path)
        seconds = header.frames / header.rate
        end = seconds if self.end is None else self.end
        span = f"The span from {self.start:g} s to {end:g} s of {self.path}"
        if not 0 <= self.start < min(end, seconds) or end > seconds + _OVERSHOOT_SECONDS:
            raise InputError(
                f"{span} is empty or lies outside the recording, which lasts {seconds:,.2f} s.",
                "Give its start and end in seconds from the start of the recording.",
            )
        if end - self.start > LONGEST_SECONDS:
            raise InputError(
                f"{span} is too long; the limit for one utterance is {LONGEST_SECONDS} s.",
                "Cut it into utterances.",
            )
        return range(round(self.start * header.rate), min(round(end * header.rate), header.frames))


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


def cut_to_shortest(sources: list[Samples]) -> Samples:
    length = min(map(len, sources))
    return np.stack([source[:length] for source in sources])


def with_sum(sources: Samples) -> Samples:
    return np.vstack([sources.sum(axis=0), sources])
