"""One clip of four seconds, in the ways that programs really write it."""

import io
import struct
from functools import cache
from types import SimpleNamespace

import av
import numpy as np
import soundfile
import soxr

_TIME = np.arange(64_000) / 16_000
# A rising note, so that no stretch resembles another, with noise to keep it from compressing well.
_SOUND = 0.4 * np.sin(2 * np.pi * (200 + 60 * _TIME) * _TIME)
CLIP = np.round((_SOUND + np.random.default_rng(1).normal(0, 0.01, 64_000)) * 2**15) / 2**15


def by_ffmpeg(container, codec, samples=CLIP, rate=16_000, *, piped=False, tracks=1, **options):
    """Through a pipe, FFmpeg cannot go back to write the length."""
    file = io.BytesIO()
    if rate != 16_000:
        samples = soxr.resample(samples, 16_000, rate)
    target = SimpleNamespace(write=file.write) if piped else file
    with av.open(target, "w", container, options) as output:
        for stream in [output.add_stream(codec, rate, layout="mono") for _ in range(tracks)]:
            frame = av.AudioFrame.from_ndarray(_integers(samples)[None], "s16", "mono")
            frame.rate, frame.pts = rate, 0
            output.mux([*stream.encode(frame), *stream.encode(None)])
    return file.getvalue()


def by_libsndfile(container, subtype=None, samples=CLIP, rate=16_000, **options):
    file = io.BytesIO()
    if rate != 16_000:
        samples = soxr.resample(samples, 16_000, rate)
    values = samples if subtype in ("FLOAT", "DOUBLE") else _integers(samples)
    soundfile.write(file, values, rate, subtype, format=container, **options)
    return file.getvalue()


def wav_stating(size):
    whole = by_libsndfile("WAV")
    sizes = [struct.pack("<I", min(each, 2**32 - 1)) for each in (36 + size, size)]
    return b"RIFF" + sizes[0] + whole[8:40] + sizes[1] + whole[44:]


def shortened_sphere():
    """Shorten 2.0 at its plainest: blocks of 256 differences, each in a Rice code."""

    def rice(value, bits):
        return "0" * (value >> bits) + f"{1 << bits | value % (1 << bits):b}"

    def number(value):
        return rice(value.bit_length(), 2) + rice(value, value.bit_length())

    signed_16_bits, channels, first_difference, the_end = 5, 1, 1, 4
    codes = [*map(number, (signed_16_bits, channels, 256, 0, 0, 0))]
    for block in np.diff(_integers(CLIP).astype(int), prepend=0).reshape(-1, 256).tolist():
        codes += [rice(first_difference, 2), rice(11, 3)]
        codes += [rice(2 * step if step >= 0 else ~(2 * step), 12) for step in block]
    bits = "".join([*codes, rice(the_end, 2)])
    bits += "0" * (-len(bits) % 32)
    header = (
        f"NIST_1A\n   1024\nchannel_count -i 1\nsample_count -i {len(CLIP)}\n"
        "sample_rate -i 16000\nsample_n_bytes -i 2\nsample_byte_format -s2 01\n"
        "sample_coding -s26 pcm,embedded-shorten-v2.00\nend_head\n"
    )
    return header.encode().ljust(1024) + b"ajkg\2" + int(bits, 2).to_bytes(len(bits) // 8)


def picture(size=9000):
    """Like a JPEG, it has bytes that look like the start of an MP3 frame."""
    return np.random.default_rng(2).bytes(size)


def ape_tag():
    item = struct.pack("<II", len(picture()), 2) + b"Cover Art (Front)\0" + picture()
    header, footer = (
        struct.pack("<8s4I8x", b"APETAGEX", 2000, len(item) + 32, 1, flags << 29)
        for flags in (5, 4)
    )
    return header + item + footer


def id3_tag():
    frame = b"APIC" + struct.pack(">IH", len(picture()), 0) + picture()
    return b"ID3\3\0\0" + bytes([0, 0, *divmod(len(frame), 128)]) + frame


def _integers(samples):
    return np.round(samples * 2**15).astype("int16")


FIRST, REST = CLIP[:16_000], CLIP[16_000:]
ID3V1 = b"TAG" + b"A title".ljust(125)

LOSSLESS = {
    "plain.wav": lambda: by_libsndfile("WAV"),
    "24-bit.wav": lambda: by_libsndfile("WAVEX", "PCM_24"),
    "float.wav": lambda: by_libsndfile("WAV", "FLOAT"),
    "big-endian.wav": lambda: by_libsndfile("WAV", "PCM_24", endian="BIG"),
    "rf64.wav": lambda: by_libsndfile("RF64"),
    "piped.wav": lambda: by_ffmpeg("wav", "pcm_s16le", piped=True),
    "piped-by-sox.wav": lambda: wav_stating(0x7FFFF000),
    "unfinalised.wav": lambda: wav_stating(0),
    "tagged.wav": lambda: by_libsndfile("WAV") + id3_tag(),
    "padded.wav": lambda: by_libsndfile("WAV") + bytes(5000),
    "joined.wav": lambda: by_libsndfile("WAV", None, FIRST) + by_libsndfile("WAV", None, REST),
    "plain.flac": lambda: by_libsndfile("FLAC"),
    "piped.flac": lambda: by_ffmpeg("flac", "flac", piped=True),
    "tagged.flac": lambda: id3_tag() + by_libsndfile("FLAC") + ID3V1,
    "flac-by-another-name.wav": lambda: by_libsndfile("FLAC"),
    "flac.ogg": lambda: by_ffmpeg("ogg", "flac"),
    "flac.mka": lambda: by_ffmpeg("matroska", "flac"),
    "alac.mka": lambda: by_ffmpeg("matroska", "alac"),
    "alac.m4a": lambda: by_ffmpeg("ipod", "alac"),
    "alac.caf": lambda: by_libsndfile("CAF", "ALAC_16"),
    "plain.caf": lambda: by_libsndfile("CAF"),
    "plain.w64": lambda: by_libsndfile("W64"),
    "plain.sph": lambda: by_libsndfile("NIST"),
    "shortened.sph": shortened_sphere,
    "plain.aiff": lambda: by_libsndfile("AIFF"),
    "plain.au": lambda: by_libsndfile("AU"),
}
LOSSY = {
    "vorbis.ogg": lambda: by_libsndfile("OGG"),
    "chained.ogg": lambda: by_libsndfile("OGG", None, FIRST) + by_libsndfile("OGG", None, REST),
    "chained-unlike.ogg": lambda: (
        by_libsndfile("OGG", None, FIRST, 8_000) + by_ffmpeg("ogg", "libopus", REST)
    ),
    "plain.mp3": lambda: by_ffmpeg("mp3", "libmp3lame"),
    "vbr.mp3": lambda: by_libsndfile("MP3"),
    "piped.mp3": lambda: by_ffmpeg("mp3", "libmp3lame", piped=True),
    "headless-vbr.mp3": lambda: by_libsndfile("MP3").replace(b"Xing", bytes(4)),
    "ape-tag.mp3": lambda: by_libsndfile("MP3") + ape_tag(),
    "all-tags.mp3": lambda: id3_tag() + by_libsndfile("MP3") + ape_tag() + ID3V1,
    "aac.m4a": lambda: by_ffmpeg("ipod", "aac", rate=44_100),
    "fragments.m4a": lambda: by_ffmpeg("mp4", "aac", piped=True, movflags="empty_moov"),
    "adts.aac": lambda: by_ffmpeg("adts", "aac"),
    "opus.webm": lambda: by_ffmpeg("webm", "libopus"),
    "piped.webm": lambda: by_ffmpeg("webm", "libopus", piped=True),
    "mu-law.wav": lambda: by_libsndfile("WAV", "ULAW", rate=8_000),
    "8-bit.wav": lambda: by_libsndfile("WAV", "PCM_U8"),
    "gsm.wav": lambda: by_libsndfile("WAV", "GSM610", rate=8_000),
    "g721.wav": lambda: by_libsndfile("WAV", "G721_32"),
    "adpcm.wav": lambda: by_libsndfile("WAV", "MS_ADPCM"),
}
FILES = {name: cache(make) for name, make in (LOSSLESS | LOSSY).items()}
