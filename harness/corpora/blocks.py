"""A recording of any length as a stream of blocks, and spans cut from that stream."""

from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from harness.corpora.containers import parts_of
from harness.errors import InputError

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
    """Seconds, rate and channels, mostly without decoding. A lossy length may be a frame off."""
    from harness.corpora.track import open_track

    found = []
    for part in parts_of(path):
        with open_track(path, part) as track:
            found.append((track.seconds(), track.stream.rate, track.stream.channels))
    lengths, rates, channels = zip(*found, strict=True)
    seconds = sum(lengths) if all(lengths) else max((each.end for each in blocks(path)), default=0)
    return seconds, rates[0], channels[0]


def blocks(path: Path, start: float = 0, *, roughly: bool = False) -> Iterator[Block]:
    """From `start` or earlier. Only WAV, FLAC and the like skip ahead, unless `roughly` will do."""
    first, rate = 0, 0
    for time, new_rate, channels in _pieces(path, start, roughly):
        if new_rate != rate:
            first, rate = round((first / rate if rate else time) * new_rate), new_rate
        yield Block(first, rate, channels)
        first += channels.shape[1]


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


def _pieces(path: Path, start: float, roughly: bool) -> Iterator[tuple[float, int, Samples]]:
    from av import FFmpegError

    from harness.corpora.track import open_track

    parts = parts_of(path)
    if start > _RUN_UP_SECONDS and len(parts) == 1:
        with open_track(path, parts[0]) as track:
            pieces, opening = track.pieces(start - _RUN_UP_SECONDS), None
            # FFmpeg's timestamps are wrong after a seek in compressed WAV.
            if track.is_plain or (roughly and start > _NEAR_SECONDS and track.format != "wav"):
                with suppress(FFmpegError, InputError):
                    opening = next(pieces, None)
            # If the seek failed or overshot, the file is read from its start.
            if opening and opening[0] <= start:
                yield from chain([opening], pieces)
                return
    for part in parts:
        with open_track(path, part) as track:
            yield from track.pieces()
