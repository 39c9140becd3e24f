import hashlib
import random
import socket
import time
from types import SimpleNamespace

import pytest

from harness.errors import HarnessError, UnreachableError
from harness.fetch import network, transfer
from harness.fetch.download import Download, fetch
from harness.store.pruning import prune
from tests.download_server import serve

CONTENT = random.Random(0).randbytes(1_000_000)
SHA256 = hashlib.sha256(CONTENT).hexdigest()
HANG_UP = (0, {})


@pytest.fixture(autouse=True)
def pauses(monkeypatch):
    """The waits between attempts, noted and not waited."""
    noted = []
    monkeypatch.setattr(transfer, "time", SimpleNamespace(sleep=noted.append))
    return noted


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


def test_any_number_of_cuts_is_survived_while_bytes_arrive(server, store, pauses, capsys):
    server.cut_after = 30_001
    assert fetch(store, Download(url=f"{server.url}/model.pt")).read_bytes() == CONTENT
    assert [held for _, held in server.requests[1:]] == [
        f"bytes={start}-" for start in range(30_001, len(CONTENT), 30_001)
    ]
    assert pauses == []
    assert capsys.readouterr().err == "Downloading model.pt (1 MB).\n"


def test_an_outage_in_the_middle_is_waited_out(server, store, pauses):
    server.cut_after = 400_000
    server.first_answers = [None, *[HANG_UP] * 4, None, *[HANG_UP] * 4]
    assert fetch(store, Download(url=f"{server.url}/model.pt")).read_bytes() == CONTENT
    assert pauses == [1, 2, 4, 8] * 2


def test_a_server_that_starts_again_after_each_cut_is_given_up(server, store):
    server.cut_after, server.honours_ranges = 400_000, False
    with pytest.raises(UnreachableError, match="was cut"):
        fetch(store, Download(url=f"{server.url}/model.pt"))


@pytest.mark.parametrize(
    ("content", "sent"), [(CONTENT, 900_000), (CONTENT[::-1], 1_000_000)], ids=["same", "changed"]
)
def test_the_next_run_resumes_the_same_file_and_never_splices_a_changed_one(
    server, store, content, sent
):
    download = Download(url=f"{server.url}/model.pt")
    server.cut_after, server.first_answers = 100_000, [None, *[HANG_UP] * 6]
    with pytest.raises(UnreachableError, match="to resume"):
        fetch(store, download)
    (server.folder / "model.pt").write_bytes(content)
    server.cut_after, server.requests = sent, []
    assert fetch(store, download).read_bytes() == content
    assert server.requests == [("/model.pt", "bytes=100000-")]


def test_throttling_is_waited_out_for_as_long_as_the_server_asks(server, store, pauses):
    server.first_answers = [(429, {"Retry-After": "7"}), (503, {}), (503, {"Retry-After": "soon"})]
    assert fetch(store, Download(url=f"{server.url}/model.pt")).read_bytes() == CONTENT
    assert pauses == [7, 2, 4]


@pytest.mark.parametrize("answers", [[(429, {})] * 6, [(429, {"Retry-After": "86400"})]])
def test_throttling_that_does_not_end_is_named(server, store, answers):
    server.first_answers = answers
    with pytest.raises(UnreachableError, match=r"answered 429.*later"):
        fetch(store, Download(url=f"{server.url}/model.pt"))


def test_slow_redirects_may_outlast_the_limit_on_connecting(server, store, monkeypatch):
    monkeypatch.setattr(network, "PATIENCE_SECONDS", 0.6)
    server.delay, server.first_answers = 0.25, [(302, {"Location": "/model.pt"})] * 3
    assert fetch(store, Download(url=f"{server.url}/moved.pt")).read_bytes() == CONTENT


@pytest.mark.parametrize("first", ["absent.pt", "wrong.pt", "login.html"])
def test_a_second_source_stands_in_for_one_that_fails(server, store, first, capsys):
    for name in ("wrong.pt", "login.html"):
        (server.folder / name).write_text("something else")
    sources = (f"{server.url}/{first}", f"{server.url}/model.pt")
    file = fetch(store, Download(url=f"{server.url}/named.pt", sha256=SHA256, sources=sources))
    assert (file.name, file.read_bytes()) == ("named.pt", CONTENT)
    assert f"Trying {sources[1]}" in capsys.readouterr().err


def test_a_wrong_file_does_not_pass_for_a_missing_one(server, store):
    sources = (f"{server.url}/absent.pt", f"{server.url}/model.pt")
    with pytest.raises(HarnessError, match="has checksum"):
        fetch(store, Download(url=sources[0], sha256="0" * 64, sources=sources))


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


@pytest.mark.parametrize("hangs", ["look-up", "answer"])
def test_a_silent_server_is_waited_for_only_once(store, monkeypatch, hangs):
    monkeypatch.delenv("HARNESS_OFFLINE")
    monkeypatch.setattr(network, "PATIENCE_SECONDS", 0.5)
    if hangs == "look-up":
        monkeypatch.setattr(socket, "getaddrinfo", lambda *_: time.sleep(5) or [])
    else:
        monkeypatch.setattr(network, "ANSWER_SECONDS", 0.5)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        started = time.monotonic()
        for number in range(15):
            with pytest.raises(UnreachableError, match="gave no answer"):
                fetch(store, Download(url=f"http://127.0.0.1:{silent.getsockname()[1]}/{number}"))
    assert time.monotonic() - started < 4
