import hashlib
import io
import shutil
import tarfile
import time
import zipfile
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
import soundfile

from harness.basics import hashing
from harness.corpora.catalogue import ARCHIVES, fetch_corpus
from harness.corpora.profiling import standard_lengths
from harness.corpora.profiling_audio import standard_audio
from harness.corpora.unpack import Archive, unpacked
from harness.errors import HarnessError, InputError, UnreachableError
from harness.fetch.download import Download
from harness.results.run import Settings
from harness.suites.prepare import prepare_suite
from harness.suites.recipe import load_suite
from tests.corpora.layouts import read_audio_set, slice_of, small_quick, write_audio
from tests.download_server import serve

FIRST = "test-clean/672/122797/672-122797-0033.flac"


@pytest.fixture
def copy(data, tmp_path):
    copied = tmp_path / "LibriSpeech"
    for file in (data / "LibriSpeech").rglob("*.flac"):
        target = copied / file.relative_to(data / "LibriSpeech")
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(file, target)
    return copied


@pytest.fixture
def server(tmp_path, monkeypatch):
    (tmp_path / "served").mkdir()
    with serve(tmp_path / "served") as running:
        monkeypatch.setenv("HARNESS_MIRROR", running.url)
        monkeypatch.delenv("HARNESS_OFFLINE")
        yield running


def publish(server, name, content):
    (server.folder / "example.org").mkdir(exist_ok=True)
    (server.folder / "example.org" / name).write_bytes(content)
    md5 = hashlib.md5(content).hexdigest()
    return Archive(Download(url=f"https://example.org/{name}", md5=md5), len(content))


def tarball(*members):
    stream = io.BytesIO()
    with tarfile.open(fileobj=stream, mode="w:gz", compresslevel=0) as tar:
        for member in members:
            if isinstance(member, tarfile.TarInfo):
                tar.addfile(member, io.BytesIO())
            else:
                tar.add(member, member.name)
    return stream.getvalue()


@pytest.fixture
def published(server, copy, monkeypatch):
    archive = publish(server, "test-clean.tar.gz", tarball(copy))
    monkeypatch.setitem(ARCHIVES, "test-clean", archive)
    return archive


def test_the_lengths_ship_in_four_buckets_of_eight():
    utterances = standard_lengths().utterances
    assert sum(each.samples for each in utterances) == 3_597_760
    assert list(Counter(each.bucket for each in utterances).values()) == [8] * 4


def test_the_recordings_are_stored_sample_for_sample(store, data):
    utterances, audio = standard_audio(store, {"librispeech": data / "LibriSpeech"})
    tracks = read_audio_set(audio)
    file = data / "LibriSpeech" / FIRST
    assert [(name, each.shape[1]) for name, each in tracks.items()] == [
        (each.id, each.samples) for each in standard_lengths().utterances
    ]
    np.testing.assert_array_equal(tracks[file.stem][0], soundfile.read(file)[0])
    assert utterances.utterances[0].sha256 == hashlib.sha256(file.read_bytes()).hexdigest()


def test_every_folder_level_gives_the_same_set(store, copy):
    (copy / "dev-clean").mkdir()
    levels = [copy.parent, copy, copy / "test-clean", copy / "test-clean/672", copy / "dev-clean"]
    assert len({standard_audio(store, {"librispeech": level})[1] for level in levels}) == 1


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda file: file.unlink(), "is missing"),
        (lambda file: file.write_bytes(file.read_bytes()[:9000]), "truncated"),
        (lambda file: write_audio(file, np.zeros(20_000)), "20,000 samples.*20,560"),
    ],
)
def test_a_spoilt_recording_is_named(store, copy, spoil, cause):
    spoil(copy / FIRST)
    with pytest.raises(InputError, match=cause) as raised:
        standard_audio(store, {"librispeech": copy})
    assert str(copy / FIRST) in raised.value.cause


def convert_to_wav(folder):
    for file in folder.rglob("*.flac"):
        write_audio(file.with_suffix(".wav"), soundfile.read(file, dtype="int16")[0])
        file.unlink()


def test_librispeech_converted_to_wav_gives_the_same_32(store, data, copy):
    _, original = standard_audio(store, {"librispeech": copy})
    convert_to_wav(copy)
    assert standard_audio(store, {"librispeech": copy})[1].sha256 == original.sha256
    shutil.copyfile(data / "LibriSpeech" / FIRST, copy / FIRST)
    (copy / FIRST).with_suffix(".wav").write_text("beside its original, a copy is not read")
    assert standard_audio(store, {"librispeech": copy})[1].sha256 == original.sha256


def test_librispeech_converted_to_wav_gives_a_suite_the_same_data(store, data, tmp_path):
    suite = load_suite(str(small_quick(tmp_path)))
    folder = tmp_path / "test-clean"
    for speaker in sorted((slice_of(data) / "test-clean").iterdir())[:6]:
        for file in speaker.glob("*/*"):
            target = folder.joinpath(*file.parts[-3:])
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(file, target)

    def prepared():
        tasks = prepare_suite(store, suite, {"librispeech": folder}, Settings(suite="quick")).tasks
        return {name: (task.audio.sha256, task.folds) for name, task in tasks.items()}

    original = prepared()
    convert_to_wav(folder)
    assert prepared() == original


def test_two_equally_near_copies_are_ambiguous(store, tmp_path):
    for name in ("one", "two"):
        (tmp_path / "corpora" / name / "test-clean").mkdir(parents=True)
    with pytest.raises(InputError, match=r"one/test-clean and .*two/test-clean"):
        standard_audio(store, {"librispeech": tmp_path / "corpora"})


@pytest.mark.usefixtures("published")
def test_a_wrong_folder_never_falls_back_to_the_download(store, data, server):
    for wrong in (data / "noise", data / "nowhere", slice_of(data)):
        with pytest.raises(InputError):
            standard_audio(store, {"librispeech": wrong})
    assert server.requests == []


def test_without_a_network_the_remedy_is_to_supply_the_folder(store):
    with pytest.raises(UnreachableError, match="--data librispeech=DIR"):
        standard_audio(store, {})


@pytest.mark.usefixtures("published")
def test_the_download_gives_the_same_set_and_is_needed_once(store, copy, server):
    assert standard_audio(store, {}) == standard_audio(store, {"librispeech": copy})
    shutil.rmtree(store.root / "downloads")
    standard_audio(store, {})
    assert len(server.requests) == 1


def test_an_untouched_corpus_is_not_hashed_again(store, published, monkeypatch):
    def slowly(path, digest=hashing.file_digest):
        time.sleep(0.001)  # A seal in the same clock tick as the last file proves nothing.
        return digest(path)

    monkeypatch.setattr(hashing, "file_digest", slowly)
    folder = unpacked(store, published)
    monkeypatch.setattr(hashing, "file_digest", None)
    assert unpacked(store, published) == folder


@pytest.mark.parametrize("damage", [lambda file: file.unlink(), lambda file: file.write_text("x")])
def test_a_damaged_corpus_is_unpacked_again(store, published, damage):
    before = standard_audio(store, {})
    damage(unpacked(store, published) / "LibriSpeech" / FIRST)
    assert standard_audio(store, {}) == before


def test_an_archive_writes_only_plain_files_inside_its_entry(store, server):
    link = tarfile.TarInfo("link")
    link.type, link.linkname = tarfile.SYMTYPE, ".."
    folder = unpacked(store, publish(server, "a.tgz", tarball(link, tarfile.TarInfo("link/file"))))
    assert (folder / "link/file").resolve() == folder / "link/file"
    with pytest.raises(InputError, match="outside its folder"):
        unpacked(store, publish(server, "b.tgz", tarball(tarfile.TarInfo("../../escaped"))))
    assert not list(store.root.rglob("escaped"))


def test_unpacking_checks_the_disk_first(store, published):
    with pytest.raises(HarnessError, match=r"Unpacking test-clean\.tar\.gz needs"):
        unpacked(store, replace(published, unpacked_bytes=10**18))


def test_fetching_a_corpus_unpacks_each_of_its_archives(store, server, monkeypatch):
    parts = [part for part in ARCHIVES if part.endswith("_wav")]
    for part in parts:
        stream = io.BytesIO()
        with zipfile.ZipFile(stream, "w") as zipped:
            zipped.writestr(f"{part}/p232_001.wav", "sound")
        monkeypatch.setitem(ARCHIVES, part, publish(server, f"{part}.zip", stream.getvalue()))
    folder = fetch_corpus(store, "voicebank")
    assert sorted(file.parent.name for file in folder.rglob("*.wav")) == sorted(parts)
    assert len(parts) == 4


@pytest.mark.parametrize("name", ["voxceleb1", "noise", "librimix", "librilight"])
def test_a_corpus_that_cannot_be_fetched_says_how_to_supply_it(store, name):
    with pytest.raises(UnreachableError, match=f"--data {name}=DIR"):
        fetch_corpus(store, name)


def test_an_unknown_corpus_gets_a_suggestion(store):
    with pytest.raises(InputError, match="Did you mean 'voxceleb1'"):
        fetch_corpus(store, "voxceleb")
