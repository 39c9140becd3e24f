"""The publishers' addresses, served from a mirror on loopback."""

import hashlib
import io
import zipfile
from dataclasses import replace

import pytest

from harness.corpora import voxceleb
from harness.corpora.catalogue import ARCHIVES, LIBRIMIX_RECIPES, Sources, fetch_corpus
from harness.errors import HarnessError, UnreachableError
from tests.download_server import serve


@pytest.fixture
def publish(tmp_path, monkeypatch):
    def put(url, content):
        file = tmp_path / "served" / url.removeprefix("https://")
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(content)

    with serve(tmp_path / "served") as server:
        monkeypatch.setenv("HARNESS_MIRROR", server.url)
        monkeypatch.delenv("HARNESS_OFFLINE")
        yield put


@pytest.mark.parametrize(
    "path",
    [
        "server/api/core/bitstreams/dec213d3-bf57-4777-9663-c24bdce92d5e/content",
        "bitstream/handle/10283/2791/clean_testset_wav.zip",
    ],
)
def test_voicebank_is_unpacked_from_either_of_its_addresses(store, publish, monkeypatch, path):
    stream, part = io.BytesIO(), "clean_testset_wav"
    with zipfile.ZipFile(stream, "w") as zipped:
        zipped.writestr(f"{part}/p232_001.wav", "sound")
    publish(f"datashare.ed.ac.uk/{path}", stream.getvalue())
    md5 = hashlib.md5(stream.getvalue()).hexdigest()
    download = ARCHIVES[part].download.model_copy(update={"md5": md5})
    monkeypatch.setitem(ARCHIVES, part, replace(ARCHIVES[part], download=download))
    folder = Sources(store, {}).root("voicebank", part)
    assert (folder / part / "p232_001.wav").read_text() == "sound"


def test_librispeech_from_its_mirror_is_held_to_the_same_checksum(store, publish):
    publish("openslr.elda.org/resources/12/test-clean.tar.gz", b"another file")
    with pytest.raises(HarnessError, match=r"has checksum \w+, not 39fde525"):
        fetch_corpus(store, "librispeech")


def test_an_altered_librimix_recipe_is_refused_at_its_first_download(store, publish):
    publish(LIBRIMIX_RECIPES["train-clean-100"].url, b"altered")
    with pytest.raises(HarnessError, match=r"has checksum \w+, not 4de1fdee"):
        fetch_corpus(store, "librimix")


def test_the_authors_speaker_list_is_preferred_to_the_whole_split(
    store, publish, tmp_path, monkeypatch
):
    def split_list():
        return voxceleb.VoxCeleb.find(Sources(store, {"voxceleb1": tmp_path / "vox"})).split_list

    (tmp_path / "vox" / "id10001").mkdir(parents=True)
    with pytest.raises(UnreachableError, match=r"mini_veri_test_class\.txt answered 404.*Put"):
        split_list()
    publish(voxceleb.VOXCELEB_SPLIT.url, b"whole")
    assert split_list().read_text() == "whole"
    pinned = {"sha256": hashlib.sha256(b"cut").hexdigest()}
    authors = voxceleb.VOXCELEB_AUTHORS_LIST.model_copy(update=pinned)
    monkeypatch.setattr(voxceleb, "VOXCELEB_AUTHORS_LIST", authors)
    publish(authors.url, b"cut")
    assert split_list().read_text() == "cut"


def test_voxceleb_must_be_requested_from_its_present_home(store):
    with pytest.raises(HarnessError, match=r"mm\.kaist\.ac\.kr/datasets/voxceleb"):
        voxceleb.VoxCeleb.find(Sources(store, {}))
