"""A recording of any length as a stream of blocks, and spans cut from that stream."""

from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray

from harness.corpora.containers import parts_of
from harness.errors import InputError

if TYPE_CHECKING:
    from av import AudioFrame

Samples = NDArray[np.float32]

# A lossy decoder needs what came before.
_RUN_UP_SECONDS = 1
# Up to here it is quick enough, and exact, to decode from the start.
_NEAR_SECONDS = 60


class Block(NamedTuple):
    # Frames since the start of the recording, at this rate.
    first: int
    rate: int
    # [channels, frames], with full scale at 1.
    channels: Samples

    @property
    def end(self) -> float:
        return (self.first + len(self.channels[0])) / self.rate

    def within(self, start: float, end: float) -> "Block":
        times = (min(start, self.end), min(end, self.end))
        low, high = (max(0, round(time * self.rate) - self.first) for time in times)
        return Block(self.first + low, self.rate, self.channels[:, low:high])


def measure(path: Path) -> tuple[float, int, int]:
    """Seconds, rate and channels, without decoding. A lossy file's length may be a frame off."""
    from harness.corpora.track import open_track

    found = []
    for part in parts_of(path):
        with open_track(path, part) as track:
            found.append((track.seconds(), track.stream.rate, track.stream.channels))
    return sum(each[0] for each in found), *found[0][1:]


def blocks(path: Path, start: float = 0, *, roughly: bool = False) -> Iterator[Block]:
    """From `start` or earlier. Only WAV, FLAC and the like skip ahead, unless `roughly` will do."""
    rate, first = 0, 0
    for frame, landed in _frames(path, start, roughly):
        if frame.rate != rate:
            first, rate = round((first / rate if rate else landed) * frame.rate), frame.rate
        yield Block(first, rate, _as_floats(frame))
        first += frame.samples


def cut(source: Iterator[Block], spans: list[tuple[float, float]]) -> Iterator[list[Block]]:
    """The blocks of each span. Spans come in the order of their starts, and may overlap."""
    held: deque[Block] = deque()
    for start, end in spans:
        while True:
            while held and held[0].end <= start:
                held.popleft()
            if (held and held[-1].end >= end) or (block := next(source, None)) is None:
                break
            held.append(block)
        yield [each for each in (block.within(start, end) for block in held) if each.channels.size]


def _frames(path: Path, start: float, roughly: bool) -> Iterator[tuple["AudioFrame", float]]:
    """Each with the time at which the first lies."""
    from av import FFmpegError

    from harness.corpora.track import open_track

    parts = parts_of(path)
    if start > _RUN_UP_SECONDS and len(parts) == 1:
        with open_track(path, parts[0]) as track:
            frames, opening = track.frames(start - _RUN_UP_SECONDS), None
            # FFmpeg's timestamps are wrong after a seek in compressed WAV.
            will_do = roughly and start > _NEAR_SECONDS and track.format != "wav"
            # A seek may fail or overshoot; then the file is read from its start.
            with suppress(FFmpegError, InputError):
                opening = next(frames, None) if will_do or track.is_plain else None
            if opening and (landed := track.time_of(opening)) <= start:
                yield from ((frame, landed) for frame in chain([opening], frames))
                return
    for part in parts:
        with open_track(path, part) as track:
            yield from ((frame, 0) for frame in track.frames())


def _as_floats(frame: "AudioFrame") -> Samples:
    values = frame.to_ndarray()
    if not frame.format.is_planar:
        values = values.reshape(frame.samples, -1).T
    if values.dtype.kind == "f":
        with np.errstate(over="ignore"):
            return values.astype(np.float32, copy=False)
    floats = values.astype(np.float32)
    floats *= 2.0 ** (1 - 8 * values.itemsize)
    return floats - 1 if values.dtype.kind == "u" else floats
