"""Reads a recording as 16 kHz mono."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from io import FileIO
from pathlib import Path

import numpy as np
import soundfile
import soxr
from numpy.typing import NDArray

from harness.contract.audio import SAMPLE_RATE
from harness.corpora.folders import unreadable
from harness.errors import InputError

Samples = NDArray[np.float32]

LONGEST_SECONDS = 600
_CONVERT = "Convert it to WAV or FLAC, for example with `ffmpeg -i IN OUT.flac`."
REPLACE = "Replace it with a whole copy."

_BLOCK_FRAMES = 2**18
_UNKNOWN_FRAMES = 2**63 - 1
# A program that writes WAV to a pipe cannot know the size, and declares at least this.
_PLACEHOLDER_BYTES = 0x7FFF0000
# One frame of padding and a closing tag.
_MP3_TRAILER_BYTES = 2048


@dataclass(frozen=True)
class Header:
    frames: int
    rate: int
    channels: int

    @property
    def samples(self) -> int:
        """The length at 16 kHz that the header promises."""
        return round(self.frames * SAMPLE_RATE / self.rate)

    @property
    def conversions(self) -> list[str]:
        resampled = [f"resampled from {self.rate} Hz"] if self.rate != SAMPLE_RATE else []
        mixed = [f"mixed down from {self.channels} channels"] if self.channels > 1 else []
        return resampled + mixed


def read_header(path: Path) -> Header:
    with _opened(path) as (file, _):
        return Header(file.frames, file.samplerate, file.channels)


def utterance_header(path: Path) -> Header:
    """The header of a recording that will be decoded whole."""
    header = read_header(path)
    if (seconds := header.frames / header.rate) > LONGEST_SECONDS:
        raise InputError(
            f"{path} lasts {seconds:,.1f} s; the limit for one utterance is {LONGEST_SECONDS} s.",
            "Cut it into utterances, for example with `ffmpeg -f segment`.",
        )
    return header


def decode(path: Path) -> Samples:
    header = utterance_header(path)
    with _opened(path) as (file, stream):
        mono = _read_mono(file, header.frames)
        if file.format == "MP3":
            _check_mp3_ended(path, stream, stopped_by_header=len(mono) == header.frames)
        elif len(mono) < header.frames:
            raise _truncated(path)
    return _at_16_khz(path, mono, header.rate)


def decode_excerpt(path: Path, position: float, seconds: int) -> Samples:
    """Up to `seconds` of a recording of any length; position 0 is its start and 1 its end."""
    with _opened(path) as (file, _):
        frames = min(file.frames, seconds * file.samplerate)
        file.seek(int(position * (file.frames - frames)))
        return _at_16_khz(path, _read_mono(file, frames), file.samplerate)


def decode_span(path: Path, frames: range) -> Samples:
    with _opened(path) as (file, _):
        file.seek(frames.start)
        return _at_16_khz(path, _read_mono(file, len(frames)), file.samplerate)


def _read_mono(file: soundfile.SoundFile, frames: int) -> Samples:
    # Otherwise soundfile seeks after each block, which upsets the MP3 decoder.
    file.seekable = lambda: False
    blocks = [np.empty(0, np.float32)]
    while len(block := file.read(min(frames, _BLOCK_FRAMES), "float32", always_2d=True)):
        frames -= len(block)
        blocks.append(block.mean(axis=1))
    return np.concatenate(blocks)


def _at_16_khz(path: Path, mono: Samples, rate: int) -> Samples:
    if not np.isfinite(mono).all():
        raise InputError(f"{path} has samples that are NaN or infinite.", "Repair or remove it.")
    if rate != SAMPLE_RATE:
        mono = soxr.resample(mono, rate, SAMPLE_RATE, quality="VHQ")
    if not len(mono):
        raise _empty(path)
    return mono


@contextmanager
def _opened(path: Path) -> Iterator[tuple[soundfile.SoundFile, FileIO]]:
    try:
        # libsndfile closes its descriptor even when it fails, so it gets a twin.
        with FileIO(path) as stream, soundfile.SoundFile(os.dup(stream.fileno())) as file:
            _check_length(path, file)
            yield file, stream
    except OSError as error:
        raise unreadable(path, error) from None
    except soundfile.LibsndfileError as error:
        raise _undecodable(path, error.error_string) from None


def _check_mp3_ended(path: Path, stream: FileIO, *, stopped_by_header: bool) -> None:
    """An MP3's length may be a guess from its first frame, and libsndfile stops there."""
    if stopped_by_header and path.stat().st_size - stream.tell() > _MP3_TRAILER_BYTES:
        raise InputError(f"{path} holds more audio than its header says.", _CONVERT)


def _check_length(path: Path, file: soundfile.SoundFile) -> None:
    # libsndfile takes a cut WAV file for a shorter one, and says so only in its log.
    declared = re.search(r"^data : (\d+) \(should be (\d+)\)", file.extra_info, re.MULTILINE)
    if declared and int(declared[2]) < int(declared[1]) < _PLACEHOLDER_BYTES:
        raise _truncated(path)
    if file.frames == _UNKNOWN_FRAMES:
        raise InputError(f"{path} does not state its length.", _CONVERT)
    if not file.frames:
        raise _empty(path)


def _undecodable(path: Path, reason: str) -> InputError:
    with path.open("rb") as file:
        start = file.read(1024)
    if not start:
        return _empty(path)
    if start.startswith(b"NIST_1A") and b"shorten" in start:
        return InputError(
            f"{path} is shorten-compressed SPHERE, which cannot be read.",
            "Convert it with `sph2pipe -f wav IN OUT.wav`.",
        )
    return InputError(
        f"{path} is truncated, damaged or in a format that cannot be read ({reason.strip('. ')}).",
        f"{REPLACE} If it plays elsewhere, convert it to WAV or FLAC.",
    )


def _truncated(path: Path) -> InputError:
    return InputError(f"{path} is truncated: it holds less audio than its header says.", REPLACE)


def _empty(path: Path) -> InputError:
    return InputError(f"{path} is empty.", "Replace or remove it.")
