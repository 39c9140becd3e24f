"""What is particular to a Docker engine."""

import json
import os
import select
import socket
import time
from contextlib import suppress
from dataclasses import replace
from threading import Event, Thread

import pytest

from harness.errors import HarnessError
from harness.jobs.supervise import supervise
from harness.runtimes.docker.runtime import DockerRuntime
from tests.end_to_end.support import wait_for
from tests.runtimes.support import TORCHAUDIO, WAIT_FOR_HOST, python
from tests.support import ROOT


@pytest.fixture
def containers(docker_engine, docker_runtime, folder):
    """Lists the containers of this test, running or not."""
    docker_runtime.build(TORCHAUDIO)
    return lambda: docker_engine.api.containers(all=True, filters={"volume": str(folder)})


class Relay(Thread):
    """A socket that leads to the engine, and notes what passes, until it is cut."""

    def __init__(self, path, engine_path):
        super().__init__()
        self.listener = socket.create_server(str(path), family=socket.AF_UNIX)
        self.engine_path, self.passed, self.cut = engine_path, b"", Event()

    def run(self):
        peers = {}
        while not self.cut.is_set():
            for ready in select.select([self.listener, *peers], [], [], 0.05)[0]:
                if ready is self.listener:
                    near, far = ready.accept()[0], socket.socket(socket.AF_UNIX)
                    far.connect(self.engine_path)
                    peers |= {near: far, far: near}
                elif ready in peers and not self._forward(ready, peers[ready]):
                    other = peers.pop(ready)
                    peers.pop(other).close()
                    other.close()
        for each in (self.listener, *peers):
            each.close()

    def _forward(self, source, target):
        with suppress(ConnectionError):
            data = source.recv(65_536)
            self.passed += data
            target.sendall(data)
            return data


@pytest.fixture
def relay(containers, tmp_path_factory, monkeypatch):
    path = tmp_path_factory.mktemp("relay") / "s"
    thread = Relay(path, os.environ["DOCKER_HOST"].removeprefix("unix://"))
    monkeypatch.setenv("DOCKER_HOST", f"unix://{path}")
    thread.start()
    yield thread
    thread.cut.set()
    thread.join()


def test_the_fairseq_image_counts_as_the_virtualenv_does(docker_engine, harness):
    in_docker, in_venv = (
        json.loads(harness("profile", "wav2vec2", "--json", "--runtime", name).stdout)["models"][0]
        for name in ("auto", "venv")
    )
    assert in_docker["cost"] == in_venv["cost"]
    assert in_docker["cost"]["params"] == 95_044_608
    environment = in_docker["environment"]
    assert environment["runtime"] == "docker"
    assert environment["packages"] == in_venv["environment"]["packages"]
    assert docker_engine.images.get(environment["image_id"]).tags[0].startswith("minisuperb-eval/")
    assert environment["base_image"] == os.environ["HARNESS_BASE_IMAGE"]


def test_a_container_is_confined_and_then_removed(
    docker_engine, docker_runtime, containers, folder
):
    with docker_runtime.start(TORCHAUDIO, python(folder, WAIT_FOR_HOST)):
        [running] = containers()
        details = docker_engine.api.inspect_container(running)
    assert details["HostConfig"]["NetworkMode"] == "none"
    assert details["HostConfig"]["Init"]
    assert details["Config"]["User"] == f"{os.getuid()}:{os.getgid()}"
    assert containers() == []


def test_a_gpu_is_requested_by_its_id_and_a_failed_start_leaves_nothing(
    docker_runtime, containers, folder, relay
):
    with (
        pytest.raises(HarnessError, match=r"GPU 99.*container toolkit"),
        docker_runtime.start(TORCHAUDIO, python(folder, "", gpu="99")),
    ):
        pass
    assert b'"DeviceIDs": ["99"], "Capabilities": [["gpu"]]' in relay.passed
    assert containers() == []


def test_running_out_of_memory_is_named(docker_engine, docker_runtime, containers, folder):
    code = """
import os, time
while not os.path.exists("limited"): time.sleep(0.01)
b"x" * 2**29"""
    with docker_runtime.start(TORCHAUDIO, python(folder, code)) as process:
        docker_engine.api.update_container(containers()[0], mem_limit="64m", memswap_limit="64m")
        (folder / "limited").touch()
        with pytest.raises(HarnessError, match="The worker ran out of memory"):
            supervise(process, folder / "log", "job", 60, Event())


def test_extraction_uses_fewer_cores_under_a_memory_limit(
    docker_engine, docker_runtime, containers, folder
):
    # A process for ten seconds of audio is allowed 320 MB, and torch takes about as much.
    code = """
import os, sys, time, torch
sys.path.append(sys.argv[1])
from harness.worker.processes import count_processes
os.environ["HARNESS_CORES"] = "4"
print(count_processes(320_000_000))
while not os.path.exists("limited"): time.sleep(0.01)
print(count_processes(320_000_000))"""
    launch = python(folder, code, ROOT, inputs=[ROOT / "harness"])
    with docker_runtime.start(TORCHAUDIO, launch) as process:
        counts = map(int, process.lines())
        assert next(counts) == 4
        docker_engine.api.update_container(containers()[0], mem_limit="1g", memswap_limit="1g")
        (folder / "limited").touch()
        assert next(counts) in (1, 2)


def test_losing_the_engine_is_named_and_the_container_still_ends(
    docker_runtime, containers, folder, relay
):
    def lose_the_engine():
        with docker_runtime.start(TORCHAUDIO, python(folder, WAIT_FOR_HOST)) as process:
            assert containers()
            relay.cut.set()
            supervise(process, folder / "log", "job", 60, Event())

    with pytest.raises(HarnessError, match=r"Docker engine .* stopped answering.*resume"):
        lose_the_engine()
    wait_for(lambda: not containers(), 20)


def test_an_input_that_the_engine_cannot_see_is_named(docker_runtime, containers, folder):
    launch = replace(python(folder, ""), inputs=[folder.parent / "absent"])
    with pytest.raises(HarnessError, match="absent"), docker_runtime.start(TORCHAUDIO, launch):
        pass
    assert containers() == []


def test_an_engine_that_accepts_but_never_answers_is_given_up_on(
    store, tmp_path_factory, monkeypatch
):
    path = tmp_path_factory.mktemp("silent") / "s"
    monkeypatch.setenv("DOCKER_HOST", f"unix://{path}")
    with socket.create_server(str(path), family=socket.AF_UNIX):
        started = time.monotonic()
        assert f"No Docker engine answers at unix://{path}" in DockerRuntime(store).problem()
    assert time.monotonic() - started < 4
