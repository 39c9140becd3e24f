"""Reads a recording as 16 kHz mono."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import groupby
from pathlib import Path

import numpy as np
import soxr

from harness.contract.audio import SAMPLE_RATE
from harness.corpora.blocks import Block, blocks, cut, measure
from harness.corpora.blocks import Samples as Samples
from harness.corpora.containers import empty, plain_header, truncated
from harness.corpora.folders import unreadable
from harness.errors import InputError

LONGEST_SECONDS = 600
# Tables round their times, and lossy formats pad or trim a frame.
OVERSHOOT_SECONDS = 0.1
# Mixing and reverberation take floats a little past 1. Integers saved as floats go far past this.
_LOUDEST = 32


@dataclass(frozen=True)
class Header:
    frames: int
    rate: int
    channels: int

    @property
    def seconds(self) -> float:
        return self.frames / self.rate

    @property
    def samples(self) -> int:
        """The length at 16 kHz that the header promises."""
        return round(self.frames * SAMPLE_RATE / self.rate)


@dataclass(frozen=True)
class Decoded:
    samples: Samples
    conversions: tuple[str, ...] = ()


def read_header(path: Path) -> Header:
    try:
        stat = path.stat()
    except OSError as error:
        raise unreadable(path, error) from None
    if stat.st_size and (plain := plain_header(path, stat.st_size)):
        return Header(*plain)
    return _header(path, (stat.st_ino, stat.st_size, stat.st_ctime_ns))


def utterance_header(path: Path) -> Header:
    """The header of a recording that will be decoded whole."""
    if (header := read_header(path)).seconds > LONGEST_SECONDS:
        raise _too_long(path, f"{header.seconds:,.1f}")
    return header


def decode(path: Path) -> Samples:
    return decode_whole(path).samples


def decode_whole(path: Path) -> Decoded:
    held = []
    for block in blocks(path):
        held.append(block)
        if block.end > LONGEST_SECONDS:
            utterance_header(path)
            raise _too_long(path, f"over {LONGEST_SECONDS}")
    return _converted(path, held)


def decode_excerpt(path: Path, position: float, seconds: int) -> Samples:
    """Up to `seconds` of a recording of any length; position 0 is its start and 1 its end."""
    header = read_header(path)
    start = int(position * max(0, header.frames - seconds * header.rate)) / header.rate
    [held] = cut(blocks(path, start, roughly=True), [(start, start + seconds)])
    return _converted(path, held).samples


def decode_spans(
    path: Path, spans: list[tuple[float, float]], channel: int | None = None
) -> Iterator[Samples]:
    """Spans in seconds, in the order of their starts, from one pass through the file.

    Without a `channel`, which counts from 0, the channels are mixed.
    """
    for (_, end), held in zip(spans, cut(blocks(path, spans[0][0]), spans), strict=True):
        if not held or held[-1].end + OVERSHOOT_SECONDS < end < math.inf:
            raise truncated(path)
        yield _converted(path, (_only(path, block, channel) for block in held)).samples


def check_channel(path: Path, channel: int, channels: int) -> None:
    if not 0 <= channel < channels:
        has = "is mono" if channels == 1 else f"has {channels} channels"
        raise InputError(
            f"{path} {has}, so it has no channel {channel}, counted from 0.",
            "Give a channel that the recording has.",
        )


def check_whole(path: Path) -> None:
    """Raise what decoding any part of a recording would."""
    read_header(path)
    for block in blocks(path):
        _check_values(path, block.channels)


# Segments and noise ask for one long file again and again, and an MP3 must be scanned to its end.
@lru_cache(maxsize=4096)
def _header(path: Path, _version: object) -> Header:
    seconds, rate, channels = measure(path)
    if not seconds:
        raise empty(path)
    return Header(round(seconds * rate), rate, channels)


def _only(path: Path, block: Block, channel: int | None) -> Block:
    if channel is None:
        return block
    check_channel(path, channel, len(block.channels))
    return block._replace(channels=block.channels[channel, None])


def _converted(path: Path, held: Iterable[Block]) -> Decoded:
    pieces, conversions = [], []
    # Recordings that were joined may differ in rate and channels.
    for (rate, count), run in groupby(held, lambda block: (block.rate, len(block.channels))):
        channels = np.concatenate([block.channels for block in run], axis=1)
        _check_values(path, channels)
        mono, mixing = _mixed_down(channels) if count > 1 else (channels[0], None)
        if rate != SAMPLE_RATE:
            mono = soxr.resample(mono, rate, SAMPLE_RATE, quality="VHQ")
            conversions.append(f"resampled from {rate} Hz")
        conversions += [mixing] if mixing else []
        pieces.append(mono)
    if not any(map(len, pieces)):
        raise empty(path)
    return Decoded(np.concatenate(pieces), tuple(dict.fromkeys(conversions)))


def _mixed_down(channels: Samples) -> tuple[Samples, str]:
    mean, powers = channels.mean(axis=0), [float(channel.var()) for channel in channels]
    # The mean of N unrelated channels has 1/N of their power; well below that, they cancel.
    if mean.var() >= np.mean(powers) / len(channels) / 2:
        return mean, f"mixed down from {len(channels)} channels"
    loudest = powers.index(max(powers))
    return channels[loudest], f"reduced to channel {loudest + 1}, since the channels cancel"


def _check_values(path: Path, channels: Samples) -> None:
    peak = np.maximum(channels.max(), -channels.min())
    if not np.isfinite(peak):
        raise InputError(f"{path} has samples that are NaN or infinite.", "Repair or remove it.")
    if peak > _LOUDEST:
        raise InputError(
            f"{path} has floating-point samples far beyond full scale, which is 1.",
            "If they are 16-bit values, divide them by 32,768 or save them as integers.",
        )


def _too_long(path: Path, seconds: str) -> InputError:
    return InputError(
        f"{path} lasts {seconds} s; the limit for one utterance is {LONGEST_SECONDS} s.",
        "Cut it into utterances, for example with `ffmpeg -f segment`.",
    )
