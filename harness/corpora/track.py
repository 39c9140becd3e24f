"""A file's audio track as FFmpeg reads it. Any audio that is lost on the way is an error."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import av
import numpy as np
from av.container import InputContainer
from av.stream import Disposition
from numpy.typing import NDArray

from harness.corpora.containers import REPLACE, Part, head_of, mp3_frames, tag_bytes, truncated
from harness.corpora.gaps import JITTER_SECONDS, Piece, audio_packets, check_gaps, with_silence
from harness.errors import InputError

# FFmpeg's names. None of these formats can point at another file or an address, as playlists do.
_PLAIN = {"wav", "w64", "flac", "aiff", "au", "caf", "nistsphere"}
_STATE_A_LENGTH = {"flac", "aiff", "au", "caf", "nistsphere", "ogg", "mov", "wv", "tta", "ape"}
_OTHERS = "mp3,matroska,asf,avi,flv,mpeg,mpegts,rm,aac,ac3,eac3,dts,amr,gsm,shn,voc,mpc,mpc8,tak"
_OPTIONS = {
    "format_whitelist": ",".join([*_PLAIN, *_STATE_A_LENGTH, _OTHERS]),
    "protocol_whitelist": "file,subfile",
}
# WAV and FLAC need no look ahead, and each packet has a cost in Python.
_QUICKLY = {"probesize": "32", "max_size": "8192"}
# Lossy formats count their encoder's delay and padding in different ways.
_LOSSY_SLACK_FRAMES = 4096
_LOSSLESS_SLACK_SECONDS = 0.005
# These formats say when each packet is heard. In the others, FFmpeg's timestamps are a count.
_STAMPED = {"matroska", "mov", "ogg", "avi", "asf", "flv", "mpeg", "mpegts", "rm"}
_MP3_FRAME_BYTES = 2048


@contextmanager
def open_track(path: Path, part: Part) -> Iterator[Track]:
    address = f"subfile,,start,{part.start},end,{part.end},,:file:{path}"
    options = _OPTIONS | (_QUICKLY if part.format else {})
    try:
        container = av.open(
            address, "r", part.format, container_options=options, metadata_errors="ignore"
        )
    except av.FFmpegError:
        raise _undecodable(path) from None
    with container:
        try:
            yield Track(path, container)
        except av.FFmpegError:
            raise truncated(path) from None


class Track:
    def __init__(self, path: Path, container: InputContainer) -> None:
        if len(streams := container.streams.audio) != 1:
            raise InputError(
                f"{path} has {len(streams) or 'no'} audio tracks.",
                "Remove it, or keep one track with `ffmpeg -i IN -map 0:a:0 OUT.flac`.",
            )
        [stream] = streams
        if not stream.codec_context or not stream.rate or not stream.time_base:
            raise _undecodable(path)
        self.path, self.container, self.stream = path, container, stream
        self.format = container.format.name.partition(",")[0]
        # Its length is known and its samples can be sought exactly.
        self.is_plain = self.format in _PLAIN and stream.codec.name.startswith(("pcm_", "flac"))
        self._tick, self._first_tick = float(stream.time_base), stream.start_time or 0
        self._tag_end = -_MP3_FRAME_BYTES
        self._slack = _LOSSY_SLACK_FRAMES / stream.rate
        if self.is_plain or not stream.codec.lossy:
            self._slack = 1.5 / stream.rate if self.is_plain else _LOSSLESS_SLACK_SECONDS
        # Where the picture starts before the sound, the recording starts with the picture.
        self._lead = max(map(self._seconds_after, container.streams.video), default=0)

    def seconds(self) -> float:
        """0 if the file is cut short, or its packets lack their lengths, as Shorten's do."""
        claimed = (self.stream.duration or 0) * self._tick
        if claimed and self.is_plain:
            return claimed
        if self.format == "mp3":  # Its timestamps count tags as sound.
            ticks = sum(packet.duration or 0 for packet in self._packets())
            found = max(0, ticks - self._first_tick) * self._tick
        else:
            ends = [0, self._ogg_end(), *map(self._end_of, self._packets())]
            check_gaps(self.path, ends)
            found = max(ends)
        if found < (stated := self._stated()) - self._slack:
            return 0
        return claimed if stated and abs(found - claimed) <= self._slack else found

    def pieces(self, start: float = 0) -> Iterator[Piece]:
        """From about `start`."""
        if start:
            tick = int((start - self._lead) / self._tick) + self._first_tick
            self.container.seek(tick, stream=self.stream)
        if self.format in _STAMPED:
            yield from with_silence(self._decoded(start), None if start else 0, self._tick)
        else:
            yield from self._decoded(start)

    def _decoded(self, start: float) -> Iterator[Piece]:
        decoder, piece = self._decoder(), None
        now, reached, delay = math.inf if start else 0, 0.0, 0.0
        for packet in self._packets():
            # FFmpeg also marks the last packet of PCM that was written to a pipe.
            if packet.is_corrupt and self.format not in ("wav", "caf"):
                raise truncated(self.path)
            try:
                frames = decoder.decode(packet)
            except av.InvalidDataError:
                if self._is_no_sound(packet.pos or 0, now):
                    continue
                raise
            for frame in frames:
                if frame.pts is not None and (now == math.inf or self.format in _STAMPED):
                    now = self._time_of(frame.pts)
                    # Some decoders drop their first frames, which is no gap.
                    if not piece and now < JITTER_SECONDS + self._slack:
                        delay = now
                    now -= delay
                if kept := max(0, frame.samples + min(0, _duration(packet))):
                    yield (piece := Piece(now, frame.rate, _as_floats(frame)[:, :kept]))
                    now += piece.seconds
            reached = max(reached, self._end_of(packet))
        if piece and self._ogg_end() > now + self._slack:
            yield Piece(now := self._ogg_end(), piece.rate, piece.channels[:, :0])
        ends_early = max(now, reached) < self._stated() - self._slack
        if ends_early or (self.format == "flac" and now < reached - self._slack):
            raise truncated(self.path)

    def _packets(self) -> Iterator[av.Packet[av.AudioStream]]:
        """Without an MP3's tags, which lie between joined files and at the end."""
        for packet in audio_packets(self.path, self.container, self.format):
            if self.format == "mp3" and packet.size and (place := packet.pos) is not None:
                if place >= self._tag_end and (size := tag_bytes(bytes(packet))):
                    self._tag_end = place + size
                if place < self._tag_end:
                    continue
            yield packet

    def _seconds_after(self, video: av.VideoStream) -> float:
        if Disposition.attached_pic in video.disposition or video.start_time is None:
            return 0
        lead = self._first_tick * self._tick - float(video.start_time * (video.time_base or 0))
        return lead if lead > JITTER_SECONDS + self._slack else 0

    def _ogg_end(self) -> float:
        return self._stated() if self.format == "ogg" else 0

    def _is_no_sound(self, place: int, heard: float) -> bool:
        """Whether a packet that fails to decode is no loss."""
        if self.format == "flac":
            # If the last frame holds what looks like a header, FFmpeg gives its tail once more.
            is_past_the_end = place >= (self.container.size or math.inf)
            return is_past_the_end or 0 < self._stated() <= heard + self._slack
        return place < self._tag_end + _MP3_FRAME_BYTES

    def _stated(self) -> float:
        """The length that the file states, or 0. FFmpeg's own is often a guess from the size."""
        stream = self.stream
        if self.format == "mp3":
            return mp3_frames(self.path) * stream.frame_size / stream.rate
        if self.format == "caf" and self.is_plain:
            return stream.frames / stream.rate
        if self.format == "matroska":
            # Beside a video, only a tag gives the sound's own length.
            tag = re.fullmatch(r"(\d+):(\d+):(\d+\.\d+)", stream.metadata.get("DURATION", ""))
            end = 3600 * int(tag[1]) + 60 * int(tag[2]) + float(tag[3]) if tag else 0
            whole = (self.container.duration or 0) / av.time_base
            end = whole if len(self.container.streams) == 1 else min(end, whole)
            return max(0, end - self._first_tick * self._tick)
        return (stream.duration or 0) * self._tick if self.format in _STATE_A_LENGTH else 0

    def _end_of(self, packet: av.Packet[av.AudioStream]) -> float:
        return 0 if packet.pts is None else self._time_of(packet.pts + _duration(packet))

    def _time_of(self, tick: int) -> float:
        return self._lead + (tick - self._first_tick) * self._tick

    def _decoder(self) -> av.AudioCodecContext:
        decoder, name = self.stream.codec_context, self.stream.codec.name
        if self.format == "wav" and name.endswith("le") and head_of(self.path)[:4] == b"RIFX":
            return self._instead(name.removesuffix("le") + "be")
        if self.format == "wav" and name == "g726" and decoder.codec_tag.startswith("\x40"):
            return self._instead("g726le", bits_per_coded_sample="4")  # G.721
        if name == "alac" and self.format == "caf":  # FFmpeg would trim its end twice.
            decoder.options = {"flags2": "+skip_manual"}
        elif name in ("flac", "wavpack", "tta"):
            decoder.options = {"err_detect": "crccheck+explode"}
        return decoder

    def _instead(self, name: str, **options: str) -> av.AudioCodecContext:
        """For files whose order of bytes or bits FFmpeg mistakes, and would play as noise."""
        decoder = av.CodecContext.create(name, "r")
        assert isinstance(decoder, av.AudioCodecContext)
        decoder.rate, decoder.layout = self.stream.rate, self.stream.layout
        decoder.options = options
        return decoder


@np.errstate(over="ignore")
def _as_floats(frame: av.AudioFrame) -> NDArray[np.float32]:
    """[channels, frames], with full scale at 1."""
    values = frame.to_ndarray()
    if not frame.format.is_planar:
        values = values.reshape(-1, frame.layout.nb_channels).T
    floats, kind = values.astype(np.float32), values.dtype.kind
    if kind != "f":
        floats *= 2.0 ** (1 - 8 * values.itemsize)
    return floats - 1 if kind == "u" else floats


def _duration(packet: av.Packet[av.AudioStream]) -> int:
    """A very short Vorbis file ends on a negative one, wrapped to 32 bits: the frames to drop."""
    return ((packet.duration or 0) + 2**31) % 2**32 - 2**31


def _undecodable(path: Path) -> InputError:
    return InputError(
        f"{path} is truncated, damaged or in a format that cannot be read.",
        f"{REPLACE} If it is raw PCM, or plays elsewhere, convert it to WAV or FLAC "
        "(SPHERE with `sph2pipe -f wav`).",
    )
