"""A recording keeps the time that its timestamps give."""

import io
import tracemalloc
from fractions import Fraction

import av
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from harness.corpora.clips import Segment
from harness.corpora.decode import decode, read_header
from harness.corpora.gaps import JITTER_SECONDS, Piece, with_silence
from harness.errors import InputError
from tests.corpora.encodings import CLIP, picture

CODECS = {
    "webm": "libopus",
    "mp4": "libopus",
    "ogg": "libopus",
    "ipod": "aac",
    "matroska": "pcm_s16le",
    "flv": "aac",
    "asf": "wmav2",
    "mpegts": "mp2",
}


def unchanged(time):
    return time


def call(path, container, when=unchanged, *, video=False):
    """`when` gives each packet of the clip its time in the file, or None to leave it out."""
    file = io.BytesIO()
    with av.open(file, "w", container) as output:
        sound = output.add_stream(CODECS[container], 16_000, layout="mono", bit_rate=48_000)
        packets = []
        if video:
            stream = output.add_stream("libvpx", 1, width=16, height=16)
            frame = av.VideoFrame.from_ndarray(np.zeros((16, 16, 3), "uint8"))
            packets += [*stream.encode(frame), *stream.encode(None)]
        for at in range(0, len(CLIP), 320):
            samples = np.int16(CLIP[None, at : at + 320] * 2**15)
            frame = av.AudioFrame.from_ndarray(samples, "s16", "mono")
            frame.rate, frame.pts, frame.time_base = 16_000, at, Fraction(1, 16_000)
            packets += sound.encode(frame)
        for packet in [*packets, *sound.encode(None)]:
            time = float(packet.pts * packet.time_base)
            if (time := when(time) if packet.stream.type == "audio" else time) is not None:
                packet.pts = packet.dts = round(time / packet.time_base)
                output.mux(packet)
    path.write_bytes(file.getvalue())
    return path


def muted(start, end):
    return lambda time: None if start <= time < end else time


def assert_in_time(samples, whole, start, end):
    """Within 2 ms: the stretch matches that of the whole recording best where it should."""
    first, last = round(start * 16_000), round(end * 16_000)
    match = np.correlate(whole[first - 1600 : last + 1600], samples[first:last])
    assert abs(match.argmax() - 1600) <= 32


@pytest.mark.parametrize("container", CODECS)
def test_a_gap_is_silence(tmp_path, container):
    whole = decode(call(tmp_path / "whole", container))
    path = call(tmp_path / "gap", container, muted(1.2, 2.7))
    samples = decode(path)
    assert abs(len(samples) - len(whole)) <= 32
    assert read_header(path).seconds == pytest.approx(len(samples) / 16_000, abs=0.05)
    # Ogg stamps pages of a second, not packets, so the gap may lie anywhere on its page.
    assert not samples[24_000:38_000].any()
    assert_in_time(samples, whole, 0.3, 0.8)
    assert_in_time(samples, whole, 3.2, 3.7)
    np.testing.assert_allclose(
        Segment("a", path, 3.2, 3.7).render()[0][400:-400], samples[51_600:58_800], atol=1e-3
    )


@pytest.mark.parametrize("container", ["webm", "mp4", "ogg"])
def test_a_gap_just_before_the_end_counts(tmp_path, container):
    path = call(tmp_path / "gap", container, muted(3.3, 3.9))
    assert len(decode(path)) / 16_000 == pytest.approx(4, abs=0.02)
    assert read_header(path).seconds == pytest.approx(4, abs=0.02)


def test_a_recording_starts_with_its_first_picture_or_sound(tmp_path):
    whole = decode(call(tmp_path / "whole", "webm"))
    late = decode(call(tmp_path / "late", "webm", muted(-1, 1.5), video=True))
    assert not late[:23_000].any()
    assert_in_time(late, whole, 2, 2.5)
    assert len(decode(call(tmp_path / "cut", "webm", lambda time: time + 60))) < 4.1 * 16_000


@pytest.mark.parametrize(
    "when",
    [
        lambda time: time + (time > 0) * 0.009 * np.sin(1000 * time),
        lambda time: time * 1.03,
        lambda time: max(time, 1.4) if time > 1 else time,
        lambda time: time - time % 0.1 if time > 0 else time,
    ],
    ids=["jitter", "drift", "held up", "coarse"],
)
def test_uneven_timestamps_change_no_sample(tmp_path, when):
    uneven, even = (call(tmp_path / f"{id(each)}", "matroska", each) for each in (when, unchanged))
    np.testing.assert_array_equal(decode(uneven), decode(even))


def test_a_long_gap_is_not_held_and_an_absurd_one_is_refused(tmp_path):
    long = call(tmp_path / "long", "webm", lambda time: time + 3600 * (time > 2))
    tracemalloc.start()
    assert Segment("a", long, 3602.5, 3603.5).render().std() > 0.2
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 10_000_000
    absurd = call(tmp_path / "absurd", "webm", lambda time: time + 3.6e8 * (time > 2))
    for read in (decode, read_header):
        with pytest.raises(InputError, match=r"absurd skip 100,000\.0 hours"):
            read(absurd)


@pytest.mark.parametrize("container", ["webm", "ogg", "matroska", "flv", "asf", "mpegts"])
def test_damage_does_not_pass_for_a_gap(tmp_path, container):
    path = call(tmp_path / "call", container)
    content = path.read_bytes()
    at, size = len(content) // 3, len(content) // 5
    path.write_bytes(content[:at] + picture(size) + content[at + size :])
    with pytest.raises(InputError, match="truncated or damaged"):
        decode(path)


@settings(max_examples=50, deadline=None, derandomize=True, database=None)
@given(st.lists(st.sampled_from([1, 1, 1, 2, 3, 60]), min_size=1, max_size=200))
def test_however_packets_are_lost_the_rest_stay_in_time(steps):
    times = np.cumsum(steps) * 0.02
    pieces = (Piece(time, 1000, np.ones((1, 20), "float32")) for time in times)
    filled = np.concatenate([piece.channels[0] for piece in with_silence(pieces, 0, 0.001)])
    heard_at = np.flatnonzero(filled)[::20] / 1000
    assert np.all((heard_at <= times + 1e-6) & (heard_at >= times - JITTER_SECONDS - 0.002))
