"""What FFmpeg passes over in a file's framing: a missing end, and recordings joined end to end."""

import re
import struct
import zlib
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path
from typing import BinaryIO, Literal, NamedTuple

from harness.corpora.folders import unreadable
from harness.errors import InputError

REPLACE = "Replace it with a whole copy."

# Programs that write WAV to a pipe cannot know the size, and declare about 2 or 4 GiB.
_PLACEHOLDERS = (range(1), range(0x7FFF0000, 0x80010000), range(0xFFFF0000, 2**32))
_TAGS = (b"ID3", b"TAG", b"APETAGEX", b"LYRICSBEGIN")
_STRAY_BYTES = 1024
_OGG_HEADER_BYTES = 27
_REVERSED_BITS = bytes(int(f"{byte:08b}"[::-1], 2) for byte in range(256))
_MATROSKA_SEGMENT = b"\x18\x53\x80\x67"


class Part(NamedTuple):
    """A recording's bytes in its file."""

    start: int
    end: int
    # FFmpeg's name for one of the two common formats, which saves it from trying every other.
    format: str | None


def truncated(path: Path) -> InputError:
    return InputError(f"{path} is truncated or damaged: some of its audio is lost.", REPLACE)


def empty(path: Path) -> InputError:
    return InputError(f"{path} is empty.", "Replace or remove it.")


def parts_of(path: Path) -> list[Part]:
    """Nearly always there is one."""
    try:
        size = path.stat().st_size
        if not size:
            raise empty(path)
        with path.open("rb") as file:
            head = file.read(128)
            known = "flac" if head.startswith(b"fLaC") else None
            if head.startswith(b"OggS"):
                ends = list(_ogg_ends(file, size, path))
            elif head.startswith((b"RIFF", b"RIFX")) and head[8:12] == b"WAVE":
                known = "wav"
                ends = list(_wav_ends(file, size, path, big_endian=head.startswith(b"RIFX")))
            else:
                ends = [max(size, _stated_bytes(head))]
    except OSError as error:
        raise unreadable(path, error) from None
    if ends[-1] > size:
        raise truncated(path)
    return [Part(start, end, known) for start, end in pairwise([0, *ends])]


def head_of(path: Path, start: int = 0) -> bytes:
    try:
        with path.open("rb") as file:
            file.seek(start)
            return file.read(4096)
    except OSError as error:
        raise unreadable(path, error) from None


def plain_header(path: Path, size: int) -> tuple[int, int, int] | None:
    """Frames, rate and channels of the files that corpora hold, far sooner than FFmpeg."""
    head = head_of(path).ljust(44, b"\0")
    frames = rate = channels = 0
    if head.startswith(b"fLaC"):
        bits = int.from_bytes(head[18:26])
        frames, rate, channels = bits % 2**36, bits >> 44, (bits >> 41) % 8 + 1
    elif head.startswith(b"RIFF") and head[8:22] == b"WAVEfmt \x10\0\0\0\x01\0":
        channels, rate, width, name, length = struct.unpack("<HI4xH2x4sI", head[22:44])
        frames = length // width if width and (name, length) == (b"data", size - 44) else 0
    return (frames, rate, channels) if frames and rate else None


def mp3_frames(path: Path) -> int:
    """The count in an MP3 file's Xing or VBRI header, or 0."""
    start = 0
    while (head := head_of(path, start)).startswith(b"ID3"):
        start += tag_bytes(head) or 0
    if (xing := re.search(rb"(?:Xing|Info)\0{3}(.)(.{4})", head, re.DOTALL)) and xing[1][0] & 1:
        return int.from_bytes(xing[2])
    vbri = re.search(rb"VBRI\0\x01.{8}(.{4})", head, re.DOTALL)
    return int.from_bytes(vbri[1]) if vbri else 0


def tag_bytes(packet: bytes) -> int | None:
    """The size of the tag or padding with which a packet of an MP3 file starts, if it does."""
    if packet.startswith(b"\xff"):
        return None
    if packet.startswith(b"ID3"):
        return 10 + sum(byte << 7 * place for place, byte in enumerate(packet[9:5:-1]))
    if packet.startswith(b"APETAGEX"):
        return 32 + int.from_bytes(packet[12:16], "little")
    if packet.startswith(b"TAG"):
        return 128 + (tag_bytes(packet[128:]) or 0)
    return len(packet) if packet.startswith(_TAGS) or not any(packet) else None


def _ogg_ends(file: BinaryIO, size: int, path: Path) -> Iterator[int]:
    """FFmpeg would skip a damaged page, which would then pass for a gap."""
    place, was_opening = file.seek(0), True
    while (header := file.read(_OGG_HEADER_BYTES)).startswith(b"OggS"):
        is_opening = bool(header.ljust(6)[5] & 2)
        if is_opening and not was_opening:
            yield place
        was_opening, lengths = is_opening, file.read(header[-1])
        if not _is_intact(header + lengths + file.read(sum(lengths))):
            raise truncated(path)
        place = file.tell()
    if size - place > _STRAY_BYTES and _is_audio(header + file.read(2**20)):
        raise truncated(path)
    yield size


def _is_intact(page: bytes) -> bool:
    """Ogg's checksum is zlib's with the bits in reverse order, and without its inversions."""
    blanked = (page[:22] + bytes(4) + page[26:]).translate(_REVERSED_BITS)
    checksum = zlib.crc32(blanked, 0xFFFFFFFF) ^ 0xFFFFFFFF
    return checksum.to_bytes(4).translate(_REVERSED_BITS) == page[22:26]


def _wav_ends(file: BinaryIO, size: int, path: Path, *, big_endian: bool) -> Iterator[int]:
    order: Literal["big", "little"] = "big" if big_endian else "little"
    place, has_audio = file.seek(12), False
    while len(header := file.read(8)) == 8:
        name, length = header[:4], int.from_bytes(header[4:], order)
        end = place + 8 + length
        if name == b"RIFF" and has_audio:
            yield place
            end, has_audio = place + 12, False
        elif name == b"data" and not has_audio:
            if any(length in each for each in _PLACEHOLDERS):
                break
            size, has_audio = max(size, end), True
        elif has_audio and (end > size or not re.fullmatch(rb"[ -~]{4}", name)):
            # A recorder that dies leaves the size that it last wrote, and FFmpeg stops there.
            if size - place > _STRAY_BYTES and _is_audio(header + file.read(2**20)):
                raise InputError(
                    f"{path} holds more audio than its header says.",
                    "Mend it with `ffmpeg -ignore_length 1 -i IN OUT.flac`.",
                )
            break
        # Chunks should be padded to an even size, but some writers leave that out.
        file.seek(end)
        place = file.seek(end + (length % 2 and file.read(1) == b"\0"))
    yield size


def _is_audio(rest: bytes) -> bool:
    return any(rest) and not rest.startswith((*_TAGS, b"LIST", b"id3 "))


def _stated_bytes(head: bytes) -> int:
    if head.startswith((b"RF64", b"BW64")):
        return int.from_bytes(head[20:28], "little", signed=True)
    if head[8:12] == b"AVI " and (length := int.from_bytes(head[4:8], "little")) < 2**31:
        return length
    if head.startswith(b"riff"):  # Wave64
        return int.from_bytes(head[16:24], "little", signed=True)
    if head.startswith(b"\x1a\x45\xdf\xa3") and (field := head.partition(_MATROSKA_SEGMENT)[2]):
        # The first set bit gives the field's width, and a field of all ones means "unknown".
        width = 9 - field[0].bit_length()
        ones = 2 ** (7 * width) - 1
        length = int.from_bytes(field[:width]) & ones
        return 0 if length == ones else len(head) - len(field) + width + length
    return 0
