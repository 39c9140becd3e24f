"""Clips: how each utterance of an audio set is made from files.

A clip's fields, with each path replaced by its file's digest, fully determine its samples.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

import numpy as np

from harness.corpora.decode import REPLACE, Samples, decode, utterance_header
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
