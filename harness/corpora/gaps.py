"""Gaps: where a recording's timestamps jump ahead, as they do while a caller is muted."""

from __future__ import annotations

import math
from collections.abc import Iterator
from itertools import islice, pairwise, tee
from pathlib import Path
from typing import NamedTuple, cast

import av
import numpy as np
from av.container import InputContainer
from numpy.typing import NDArray

from harness.corpora.containers import truncated
from harness.errors import InputError

# Timestamps may run this far ahead of the sound. Shorter gaps are filled once they add up to it.
JITTER_SECONDS = 0.06
# A clock that drifts gains less than this from one frame to the next.
_DRIFT_SECONDS = 0.004
# Packets that were only held up are on time again within this many frames.
_FRAMES_AHEAD = 50
_MOST_HOURS = 3
# FFmpeg skips damage in these formats, whose packets lie at most so many bytes apart.
_FRAMING_BYTES = {
    "matroska": 256,
    "flv": 256,
    "asf": 2048,
    "mpeg": 2048,
    "mpegts": 2048,
    "rm": 2048,
}


class Piece(NamedTuple):
    # Seconds into the recording.
    time: float
    rate: int
    # [channels, frames], with full scale at 1.
    channels: NDArray[np.float32]

    @property
    def seconds(self) -> float:
        return len(self.channels[0]) / self.rate


def with_silence(pieces: Iterator[Piece], heard: float | None, tick: float) -> Iterator[Piece]:
    """From `heard` seconds, or else from the first piece's time. Times are rounded to a `tick`."""
    lag = 0.0
    while piece := next(pieces, None):
        heard = piece.time if heard is None else heard
        lag, earlier_lag = piece.time - heard, lag
        if lag > JITTER_SECONDS + tick and lag - earlier_lag > _DRIFT_SECONDS + tick:
            pieces, ahead = tee(pieces)
            gap = min(_lags([piece, *islice(ahead, _FRAMES_AHEAD)], heard))
            del ahead  # It would keep all that follows in memory.
            if gap > JITTER_SECONDS + tick:
                yield from _silence(heard, gap, piece)
                heard, lag = heard + gap, lag - gap
        yield piece._replace(time=heard)
        heard += piece.seconds


def audio_packets(
    path: Path, container: InputContainer, format_name: str
) -> Iterator[av.Packet[av.AudioStream]]:
    """Time that is missing where bytes are missing too is no gap, but damage."""
    if not (framing := _FRAMING_BYTES.get(format_name)):
        yield from container.demux(container.streams.audio[0])
        return
    place, read_to, reached = 0, 0, math.inf
    has_skipped = has_jumped = False
    for packet in container.demux():
        # Packets that share a place, or have none, follow each other.
        if packet.pos is not None and packet.pos > place:
            has_skipped |= 0 < read_to < packet.pos - framing
            if has_skipped and has_jumped:
                raise truncated(path)
            place, read_to, has_jumped = packet.pos, packet.pos, False
        read_to += packet.size
        if packet.stream.type != "audio":
            continue
        if packet.pts is not None:
            has_jumped |= (packet.pts - reached) * float(packet.time_base) > JITTER_SECONDS
            if has_skipped and has_jumped:
                raise truncated(path)
            reached, has_skipped = packet.pts + (packet.duration or 0), False
        yield cast("av.Packet[av.AudioStream]", packet)


def check_gaps(path: Path, times: list[float]) -> None:
    steps = (later - earlier for earlier, later in pairwise(sorted(times)))
    if (hours := sum(step for step in steps if step > 1) / 3600) > _MOST_HOURS:
        raise InputError(
            f"The timestamps of {path} skip {hours:,.1f} hours; the limit is {_MOST_HOURS}.",
            "If they are wrong, keep the sound alone: `ffmpeg -i IN -map 0:a:0 OUT.wav`.",
        )


def _lags(pieces: list[Piece], heard: float) -> Iterator[float]:
    for piece in pieces:
        yield piece.time - heard
        heard += piece.seconds


def _silence(start: float, seconds: float, like: Piece) -> Iterator[Piece]:
    second = np.zeros((len(like.channels), like.rate), np.float32)
    frames = round(seconds * like.rate)
    for done in range(0, frames, like.rate):
        yield Piece(start + done / like.rate, like.rate, second[:, : frames - done])
