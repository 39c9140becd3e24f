"""A recording is read whole, or refused by name."""

import io
from contextlib import suppress

import av
import numpy as np
import pytest
import soundfile
from hypothesis import given, settings
from hypothesis import strategies as st

from harness.corpora.decode import decode, decode_excerpt, decode_whole, utterance_header
from harness.errors import InputError
from tests.corpora.encodings import (
    CLIP,
    FILES,
    ID3V1,
    LOSSLESS,
    LOSSY,
    by_ffmpeg,
    by_libsndfile,
    id3_tag,
    picture,
    wav_stating,
)
from tests.corpora.layouts import write_audio
from tests.download_server import serve

# Nothing in these says where the audio should end.
OPEN_ENDED = {"unfinalised.wav", "headless-vbr.mp3", "adts.aac"} | {
    name for name in FILES if "piped" in name
}


@pytest.fixture(autouse=True)
def _nothing_is_printed(capfd):
    yield
    assert capfd.readouterr() == ("", "")


def saved(path, content):
    path.write_bytes(content)
    return path


@pytest.mark.parametrize("name", LOSSLESS)
def test_a_lossless_file_gives_its_samples_bit_for_bit(tmp_path, name):
    path = saved(tmp_path / name, FILES[name]())
    np.testing.assert_array_equal(decode(path), CLIP)
    assert utterance_header(path).samples == len(CLIP)


@pytest.mark.parametrize("name", LOSSY)
def test_a_lossy_file_gives_all_of_its_sound(tmp_path, name):
    path = saved(tmp_path / name, FILES[name]())
    samples = decode(path)
    # Without a header that says so, the encoder's delay and padding stay.
    assert 0 <= len(samples) - len(CLIP) <= 2304
    assert abs(utterance_header(path).samples - len(samples)) <= 1024
    best = np.correlate(samples, CLIP).max() / np.linalg.norm(samples) / np.linalg.norm(CLIP)
    assert best > 0.98


@pytest.mark.parametrize("container", ["OGG", "MP3", "FLAC", "AIFF"])
@pytest.mark.parametrize("length", [101, 1601, 6403])
def test_a_very_short_file_keeps_its_length(tmp_path, container, length):
    path = saved(tmp_path / f"a.{container}", by_libsndfile(container, None, CLIP[:length]))
    assert len(decode(path)) == utterance_header(path).samples == length


def test_a_flac_whose_last_frame_seems_to_hold_another_is_whole(tmp_path):
    """Noise is stored verbatim, so these samples put a frame's header into the file."""
    samples = np.random.default_rng(3).integers(-(2**15), 2**15, 16_000, dtype="int16")
    plain = write_audio(tmp_path / "plain.flac", samples).read_bytes()
    first_frame = plain.index(b"\xff\xf8", 42)
    samples[13_000:13_004] = np.frombuffer(plain[first_frame:][:8], ">i2")
    path = write_audio(tmp_path / "a.flac", samples)
    with av.open(str(path)) as container:
        assert sum(packet.size > 0 for packet in container.demux()) == 5
    np.testing.assert_array_equal(decode(path) * 2**15, samples)


def test_joined_mp3s_are_read_to_the_end(tmp_path):
    halves = [by_libsndfile("MP3", None, CLIP, rate) for rate in (16_000, 44_100)]
    path = saved(tmp_path / "a.mp3", b"".join(id3_tag() + half + ID3V1 for half in halves))
    assert 0 <= len(decode(path)) - 2 * len(CLIP) <= 2304


@pytest.mark.parametrize("name", sorted(FILES.keys() - OPEN_ENDED))
@pytest.mark.parametrize("kept", [0.5, 0.7])
def test_a_cut_file_is_refused(tmp_path, name, kept):
    content = FILES[name]()
    audio_bytes = content.find(b"APETAGEX") % (len(content) + 1)
    path = saved(tmp_path / name, content[: int(kept * audio_bytes)])
    with pytest.raises(InputError, match=f"{name} is truncated"):
        decode(path)


@pytest.mark.parametrize(
    "name",
    ["plain.flac", "piped.flac", "flac.ogg", "vorbis.ogg", "chained.ogg", "plain.mp3", "opus.webm"],
)
@pytest.mark.parametrize("place", [0.3, 0.55, 0.8])
def test_damage_in_the_middle_is_refused(tmp_path, name, place):
    content = FILES[name]()
    at = int(place * len(content))
    path = saved(tmp_path / name, content[:at] + picture(900) + content[at + 900 :])
    with pytest.raises(InputError, match=f"{name} is truncated"):
        decode(path)


@settings(max_examples=100, deadline=None, derandomize=True, database=None)
@given(
    st.sampled_from(["plain.wav", "rf64.wav", "plain.flac", "plain.sph", "vbr.mp3", "flac.mka"]),
    st.dictionaries(st.integers(0, 90), st.integers(0, 255), max_size=4),
    st.integers(1, 9000),
)
def test_a_spoilt_header_gives_sound_or_a_message(tmp_path_factory, name, changes, size):
    content = bytearray(FILES[name]())
    for place, value in changes.items():
        content[place] = value
    path = saved(tmp_path_factory.mktemp("spoilt") / name, content[: size if size % 2 else None])
    with suppress(InputError):
        assert utterance_header(path).frames > 0
    with suppress(InputError):
        assert np.isfinite(decode(path)).all()


@pytest.mark.parametrize(
    ("name", "make", "cause"),
    [
        ("stale.wav", lambda: wav_stating(32_000), "more audio than its header says"),
        ("scaled.wav", lambda: by_libsndfile("WAV", "FLOAT", CLIP * 2**15), "beyond full scale"),
        ("calls.mka", lambda: by_ffmpeg("matroska", "flac", tracks=2), "has 2 audio tracks"),
        ("headless.raw", lambda: by_libsndfile("RAW", "PCM_16"), "format that cannot be read"),
    ],
)
def test_a_file_that_would_give_other_sound_than_was_meant_is_refused(tmp_path, name, make, cause):
    with pytest.raises(InputError, match=f"{name} .*{cause}"):
        decode(saved(tmp_path / name, make()))


def test_floats_a_little_past_full_scale_are_kept(tmp_path):
    path = saved(tmp_path / "a.wav", by_libsndfile("WAV", "FLOAT", CLIP * 4))
    np.testing.assert_array_equal(decode(path), CLIP * 4)


@pytest.mark.parametrize(
    ("gains", "gain", "conversion"),
    [
        ([1, -1], 1, "reduced to channel 1, since the channels cancel"),
        ([-0.5, 1], 1, "reduced to channel 2, since the channels cancel"),
        ([0, 1, -1, 0], 1, "reduced to channel 2, since the channels cancel"),
        ([1, 0], 0.5, "mixed down from 2 channels"),
        ([1] * 16, 1, "mixed down from 16 channels"),
        ([0, 0], 0, "mixed down from 2 channels"),
    ],
)
def test_channels_are_averaged_unless_they_cancel(tmp_path, gains, gain, conversion):
    whole = decode_whole(write_audio(tmp_path / "a.wav", CLIP[:, None] * gains, subtype="FLOAT"))
    np.testing.assert_array_equal(whole.samples, gain * CLIP)
    assert whole.conversions == (conversion,)


@pytest.mark.parametrize(
    "name", ["10:30.wav", "concat:a|b.wav", "take%03d.wav", "a,,b?c#d.flac", "-", "caf\udce9.wav"]
)
def test_any_name_is_only_a_name(tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    path = saved(tmp_path / name, by_libsndfile("WAV"))
    np.testing.assert_array_equal(decode(path.relative_to(tmp_path)), CLIP)


@pytest.mark.parametrize("suffix", [".wav", ".m3u8"])
@pytest.mark.parametrize(
    "text",
    [
        "ffconcat version 1.0\nfile other.mp3\n",
        "#EXTM3U\n#EXT-X-TARGETDURATION:4\n#EXTINF:4,\nother.mp3\n#EXT-X-ENDLIST\n",
        "#EXTM3U\n#EXT-X-TARGETDURATION:4\n#EXTINF:4,\n{url}/other.mp3\n#EXT-X-ENDLIST\n",
    ],
)
def test_a_playlist_leads_to_no_other_file(tmp_path, suffix, text):
    saved(tmp_path / "other.mp3", FILES["plain.mp3"]())
    with serve(tmp_path) as server:
        path = saved(tmp_path / f"list{suffix}", text.format(url=server.url).encode())
        with pytest.raises(InputError, match="format that cannot be read"):
            decode(path)
    assert server.requests == []


@pytest.mark.parametrize("container", ["WAV", "FLAC", "MP3"])
def test_an_excerpt_comes_from_its_place_in_a_long_recording(tmp_path, container):
    content = by_libsndfile(container, None, np.tile(CLIP, 20) * np.linspace(0.1, 1, 1_280_000))
    whole = soundfile.read(io.BytesIO(content))[0]
    for position in (0, 0.25, 0.875, 1):
        excerpt = decode_excerpt(saved(tmp_path / "noise", content), position, 3)
        expected = whole[int(position * 77 * 16_000) :][:48_000]
        np.testing.assert_allclose(excerpt, expected, atol=1e-5 if container == "MP3" else 0)
