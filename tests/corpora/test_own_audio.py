import os
import re
import shutil
import tracemalloc
from functools import partial

import numpy as np
import pytest

from harness.corpora import profiling_audio
from harness.corpora.audio_set import store_audio
from harness.corpora.decode import LONGEST_SECONDS
from harness.corpora.mixing import NoisySpeech, RecordedNoise
from harness.errors import HarnessError, InputError
from tests.corpora.encodings import FILES
from tests.corpora.layouts import read_audio_set, write_audio, write_text

own_audio = partial(profiling_audio.own_audio, named=True)


def tone(seconds=0.5, rate=16_000, hertz=440):
    return 0.5 * np.sin(2 * np.pi * hertz * np.arange(round(seconds * rate)) / rate)


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "mine").mkdir()
    return tmp_path / "mine"


def test_real_files_in_many_formats_are_measured_and_their_conversions_recorded(store, data):
    utterances, _ = own_audio(store, data / "awkward")
    found = {each.id: (each.samples, each.conversions) for each in utterances.utterances}
    stereo = "mixed down from 2 channels"
    assert found == {
        "198-209-0000.ogg": (222_561, ["resampled from 22050 Hz"]),
        "LJ002-0020.wav": (24_634, ["resampled from 22050 Hz"]),
        "libri-1088-134315-0000_rvb.wav": (256_640, []),
        "mono_c0.wav": (8_000, ["resampled from 8000 Hz"]),
        "stereo.mp3": (16_000, ["resampled from 8000 Hz", stereo]),
        "stereo.opus": (16_087, ["resampled from 48000 Hz", stereo]),
        "stereo_44k1.flac": (112_157, ["resampled from 44100 Hz", stereo]),
        "stereo_8bit.flac": (123_346, ["resampled from 44100 Hz", stereo]),
    }
    assert utterances.id.startswith("own-")


@pytest.mark.parametrize(
    ("name", "rate", "options"),
    [
        ("a.WAV", 96_000, {"subtype": "PCM_24"}),
        ("a.wav", 22_050, {"subtype": "DOUBLE"}),
        ("a.Flac", 44_100, {}),
        ("a.sph", 8_000, {"format": "NIST", "subtype": "ULAW"}),
        ("timit.WAV", 16_000, {"format": "NIST"}),
    ],
)
def test_any_rate_depth_and_channel_count_gives_the_same_sound(store, folder, name, rate, options):
    channels = tone(rate=rate)[:, None] * [1.5, 1.0, 0.5]
    write_audio(folder / name, channels, rate, **options)
    [tracks] = read_audio_set(own_audio(store, folder)[1]).values()
    assert tracks.shape == (1, 8_000)
    np.testing.assert_allclose(tracks[0, 200:-200], tone()[200:-200], atol=0.02)


def test_a_folder_as_people_keep_it_gives_each_recording_once(store, folder, tmp_path):
    for name in ["take 1.wav", "take 1.flac", "été/Ünï.WAV", "a/b/take 1.wav", ".trash/old.wav"]:
        write_audio(folder / name, tone())
    for name in ["._take 1.wav", ".DS_Store", "notes.txt", "__MACOSX/x.wav", "cover.jpg"]:
        write_text(folder / name, "not audio")
    (folder / "linked").symlink_to(write_audio(tmp_path / "far/away.wav", tone()).parent)
    (folder / "a" / "loop").symlink_to(folder)
    shutil.copyfile(folder / "take 1.wav", os.fsencode(folder) + b"/caf\xe9.wav")
    assert [each.id for each in own_audio(store, folder)[0].utterances] == [
        "a/b/take 1.wav",
        "caf\\xe9.wav",
        "linked/away.wav",
        "take 1.flac",
        "take 1.wav",
        "été/Ünï.WAV",
    ]


@pytest.mark.parametrize(
    "buckets",
    [
        "short",
        "short long",
        "short medium long",
        "short short medium medium long long longer longer",
    ],
)
def test_buckets_follow_the_rank_of_the_length(store, folder, buckets):
    for rank, _ in enumerate(buckets.split()):
        write_audio(folder / f"{9 - rank}.wav", tone(0.1 * (rank + 1)))
    utterances = own_audio(store, folder)[0].utterances
    assert [each.bucket for each in reversed(utterances)] == buckets.split()


def cut(path, **options):
    content = write_audio(path, tone(2), **options).read_bytes()
    path.write_bytes(content[: len(content) // 2])


def shorten(path):
    fields = "sample_coding -s27 ulaw,embedded-shorten-v2.00\nchannel_count -i 1\nend_head\n"
    path.write_bytes(f"NIST_1A\n   1024\n{fields}".encode().ljust(2048))


@pytest.mark.parametrize(
    ("name", "make", "cause"),
    [
        ("memo.M4A", lambda path: path.write_bytes(b"ftyp"), "format that cannot be read"),
        ("wsj.sph", shorten, "sph2pipe"),
        ("nothing.wav", lambda path: path.touch(), "is empty"),
        ("header.wav", lambda path: write_audio(path, []), "is empty"),
        ("nan.wav", lambda path: write_audio(path, [0, np.nan], subtype="FLOAT"), "NaN"),
        ("cut.wav", cut, "truncated"),
        ("cut.flac", cut, "truncated"),
        ("text.wav", lambda path: path.write_text("hello" * 9), "cannot be read"),
        ("link.wav", lambda path: path.symlink_to("gone"), "No such file"),
    ],
)
def test_a_file_that_cannot_be_used_is_named(store, folder, name, make, cause):
    write_audio(folder / "good.wav", tone())
    make(folder / name)
    with pytest.raises(InputError, match=cause) as raised:
        own_audio(store, folder)
    assert name in raised.value.cause
    assert raised.value.remedy


def test_all_bad_files_are_named_at_once_and_nothing_else_is_printed(store, folder, capfd):
    for number in range(5):
        write_audio(folder / f"good{number}.wav", tone())
    (folder / "link.wav").symlink_to("gone")
    (folder / "nothing.m4a").touch()
    cut(folder / "cut.flac")
    cut(folder / "cut.mp3")
    write_audio(folder / "nan.wav", [0, np.nan], subtype="FLOAT")
    with pytest.raises(InputError) as raised:
        own_audio(store, folder)
    named = re.findall(r"mine/(\S+)", raised.value.cause)
    assert named == ["cut.flac", "cut.mp3", "link.wav", "nan.wav", "nothing.m4a"]
    assert capfd.readouterr() == ("", "")


def test_both_bad_sources_of_one_mixture_are_named(store, folder):
    speech, noise = folder / "speech.flac", folder / "noise.flac"
    cut(speech)
    cut(noise)
    with pytest.raises(InputError, match=r"(?s)noise\.flac is trunc.*speech\.flac is trunc"):
        store_audio(store, [NoisySpeech("a", speech, 99, RecordedNoise(noise, 0), 0)], "mixtures")
    assert not list(store.root.rglob("samples.f32"))


def test_ids_are_distinct_and_lead_back_to_the_files(store, tmp_path):
    folder = tmp_path / os.fsdecode(b"donn\xe9es: 1")
    folder.mkdir()
    files = [folder / os.fsdecode(name) for name in (b"\\xe9.m4a", b"\xe9.m4a")]
    for file in files:
        file.write_bytes(FILES["alac.m4a"]())
    ids = [each.id for each in own_audio(store, folder)[0].utterances]
    assert profiling_audio.own_recordings(folder, named=True) == dict(zip(ids, files, strict=True))


def test_channels_that_cancel_are_listed_on_every_run(store, folder):
    write_audio(folder / "a.wav", tone()[:, None] * [1, -1], subtype="FLOAT")
    for _ in range(2):
        [utterance] = own_audio(store, folder)[0].utterances
        assert utterance.conversions == ["reduced to channel 1, since the channels cancel"]


def test_an_overlong_recording_is_refused_before_anything_is_stored(store, folder):
    write_audio(folder / "lecture.wav", np.zeros(100 * (LONGEST_SECONDS + 1)), 100)
    with pytest.raises(InputError, match=r"lecture\.wav lasts 601\.0 s; the limit .* is 600 s"):
        own_audio(store, folder)
    assert not list(store.root.rglob("samples.f32"))


@pytest.mark.parametrize(
    ("name", "cause"),
    [("", "no recordings"), ("gone", "does not exist"), ("notes.txt", "is not a folder")],
)
def test_a_place_without_recordings_is_an_error(store, folder, name, cause):
    write_text(folder / "notes.txt", "")
    with pytest.raises(InputError, match=cause):
        own_audio(store, folder / name)


def test_a_moved_folder_is_not_decoded_again(store, folder, tmp_path):
    write_audio(folder / "a.wav", tone())
    _, first = own_audio(store, folder)
    written = (first.path / "samples.f32").stat().st_mtime_ns
    os.utime(folder / "a.wav", (0, 0))
    assert own_audio(store, folder.rename(tmp_path / "elsewhere"))[1] == first
    assert (first.path / "samples.f32").stat().st_mtime_ns == written


def test_a_recording_changed_in_place_is_never_served_from_the_store(store, folder):
    before = write_audio(folder / "a.wav", tone()).stat()
    _, first = own_audio(store, folder)
    write_audio(folder / "a.wav", tone(hertz=880))
    os.utime(folder / "a.wav", ns=(before.st_atime_ns, before.st_mtime_ns))
    _, second = own_audio(store, folder)
    assert second.sha256 != first.sha256
    np.testing.assert_allclose(read_audio_set(second)["a.wav"][0], tone(hertz=880), atol=1e-4)


def test_the_digest_is_of_the_sound_and_not_of_its_encoding(store, folder):
    samples = (tone() * 2**15).astype("int16")
    write_audio(folder / "a.wav", samples)
    _, first = own_audio(store, folder)
    write_audio(folder / "a.wav", samples, format="NIST")
    _, second = own_audio(store, folder)
    assert (second.path != first.path, second.sha256) == (True, first.sha256)


def test_disk_space_is_checked_before_decoding(store, folder, monkeypatch):
    write_audio(folder / "a.wav", tone())
    usage = shutil.disk_usage(folder)._replace(free=4 * 8_000 - 1)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage)
    with pytest.raises(HarnessError, match="Decoding your recordings needs"):
        own_audio(store, folder)
    assert not list(store.root.rglob("samples.f32"))


def test_memory_does_not_grow_with_the_audio(store, folder):
    for number in range(30):
        write_audio(folder / f"{number}.wav", tone(4))
    tracemalloc.start()
    _, audio = own_audio(store, folder)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < (audio.path / "samples.f32").stat().st_size / 5
