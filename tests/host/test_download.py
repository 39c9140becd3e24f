import hashlib
import random
import socket
import time

import pytest

from harness.errors import HarnessError, UnreachableError
from harness.fetch import network
from harness.fetch.download import Download, fetch
from harness.store.pruning import prune
from tests.download_server import serve

CONTENT = random.Random(0).randbytes(1_000_000)
SHA256 = hashlib.sha256(CONTENT).hexdigest()


@pytest.fixture
def server(tmp_path, monkeypatch):
    monkeypatch.delenv("HARNESS_OFFLINE")
    (tmp_path / "served").mkdir()
    (tmp_path / "served" / "model.pt").write_bytes(CONTENT)
    with serve(tmp_path / "served") as running:
        yield running


def test_a_file_is_downloaded_once_and_then_found_offline(server, store, monkeypatch):
    download = Download(url=f"{server.url}/model.pt", sha256=SHA256.upper())
    assert fetch(store, download).read_bytes() == CONTENT
    monkeypatch.setenv("HARNESS_OFFLINE", "1")
    assert fetch(store, download).read_bytes() == CONTENT
    assert len(server.requests) == 1


def test_a_cut_download_resumes_where_it_stopped(server, store):
    download = Download(url=f"{server.url}/model.pt", sha256=SHA256)
    server.cut_after = 4 * 2**16
    with pytest.raises(UnreachableError, match="was cut"):
        fetch(store, download)
    assert fetch(store, download).read_bytes() == CONTENT
    assert server.requests[-1][1] == f"bytes={3 * server.cut_after}-"


def test_a_file_that_changed_since_the_cut_is_not_spliced(server, store):
    download = Download(url=f"{server.url}/model.pt")
    server.cut_after = 2**16
    with pytest.raises(UnreachableError):
        fetch(store, download)
    (server.folder / "model.pt").write_bytes(CONTENT[::-1])
    server.cut_after = None
    assert fetch(store, download).read_bytes() == CONTENT[::-1]


@pytest.mark.parametrize("pin", [{"sha256": SHA256}, {"md5": hashlib.md5(CONTENT).hexdigest()}])
def test_a_corrupt_download_is_an_error_and_is_not_kept(server, store, pin):
    download = Download(url=f"{server.url}/model.pt", **pin)
    (server.folder / "model.pt").write_bytes(CONTENT[:-1] + b"?")
    with pytest.raises(HarnessError, match="has checksum") as raised:
        fetch(store, download)
    assert not isinstance(raised.value, UnreachableError)
    (server.folder / "model.pt").write_bytes(CONTENT)
    assert fetch(store, download).read_bytes() == CONTENT


def test_a_wrong_checksum_in_a_manifest_does_not_cost_the_stored_file(server, store):
    url = f"{server.url}/model.pt"
    stored = fetch(store, Download(url=url, sha256=SHA256))
    with pytest.raises(HarnessError, match="has checksum"):
        fetch(store, Download(url=url, sha256="0" * 64))
    assert stored.read_bytes() == CONTENT


def test_a_new_checksum_fetches_the_file_that_replaced_the_stored_one(server, store):
    url = f"{server.url}/model.pt"
    fetch(store, Download(url=url, sha256=SHA256))
    (server.folder / "model.pt").write_bytes(b"newer")
    newer = Download(url=url, sha256=hashlib.sha256(b"newer").hexdigest())
    assert fetch(store, newer).read_bytes() == b"newer"


def test_the_first_downloads_checksum_is_enforced_even_after_pruning(server, store):
    download = Download(url=f"{server.url}/model.pt")
    fetch(store, download)
    prune(store, ["downloads"], 0)
    (server.folder / "model.pt").write_bytes(b"replaced")
    with pytest.raises(HarnessError, match="differs from the first download"):
        fetch(store, download)


def test_a_login_page_is_not_taken_for_the_file(server, store):
    (server.folder / "model.html").write_text("Please sign in")
    with pytest.raises(UnreachableError, match="web page"):
        fetch(store, Download(url=f"{server.url}/model.html"))


def test_an_error_shows_the_address_without_its_secrets(server, store):
    url = server.url.replace("//", "//me:hunter2@") + "/absent.pt?token=hunter2"
    with pytest.raises(UnreachableError, match=r"absent\.pt answered 404") as raised:
        fetch(store, Download(url=url))
    assert "hunter2" not in str(raised.value)


def test_a_mirror_stands_in_for_every_host(server, store, monkeypatch):
    monkeypatch.setenv("HARNESS_MIRROR", server.url)
    (server.folder / "publisher.test").mkdir()
    (server.folder / "publisher.test" / "a.pt").write_text("mirrored")
    assert fetch(store, Download(url="https://publisher.test/a.pt")).read_text() == "mirrored"


def test_a_silent_server_is_waited_for_only_once(store, monkeypatch):
    monkeypatch.delenv("HARNESS_OFFLINE")
    monkeypatch.setattr(network, "PATIENCE_SECONDS", 0.5)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        started = time.monotonic()
        for number in range(15):
            with pytest.raises(UnreachableError, match="gave no answer"):
                fetch(store, Download(url=f"http://127.0.0.1:{silent.getsockname()[1]}/{number}"))
    assert time.monotonic() - started < 4
