"""One command in a container that does not outlive it, or this process."""

import io
import os
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from socket import SocketIO

import docker
import requests
from docker.errors import APIError
from docker.types import DeviceRequest, LogConfig, Mount
from docker.utils.socket import frames_iter

from harness.errors import HarnessError
from harness.runtimes.base import Exit, Launch, Process
from harness.runtimes.docker.engine import ENGINE_ERRORS, engine_lost

LABEL = "minisuperb-eval.job"

# One stream keeps a warning from landing in the middle of a progress line.
_ENTRYPOINT = ["/bin/sh", "-c", 'exec "$0" "$@" 2>&1']


class ContainerProcess:
    def __init__(
        self, api: docker.APIClient, container: str, stream: SocketIO, ending: requests.Response
    ) -> None:
        self._api = api
        self._container = container
        self._stream = stream
        self._ending = ending

    def lines(self) -> Iterator[str]:
        pending = b""
        for _, chunk in frames_iter(self._stream, tty=False):
            *whole, pending = (pending + chunk).split(b"\n")
            for line in whole:
                yield from _decode(line + b"\n")
        yield from _decode(pending)

    def wait(self) -> Exit:
        answer = self._ending.json()
        if answer.get("Error") and answer["Error"].get("Message"):
            raise engine_lost()
        status = answer["StatusCode"]
        return Exit(status, out_of_memory=status != 0 and self._ran_out_of_memory())

    def kill(self) -> None:
        with suppress(*ENGINE_ERRORS):
            self._api.kill(self._container)

    def _ran_out_of_memory(self) -> bool:
        """The container has removed itself, so only the engine's events can tell."""
        now = time.time()
        filters = {"container": self._container, "event": "oom"}
        events = self._api.events(f"{now - 60:.3f}", f"{now:.3f}", filters, decode=True)
        return any(event["Action"] == "oom" for event in events)


def _decode(data: bytes) -> io.TextIOWrapper:
    return io.TextIOWrapper(io.BytesIO(data), encoding="utf-8", errors="replace")


@contextmanager
def start_container(
    api: docker.APIClient, image: str, python: str, launch: Launch
) -> Iterator[Process]:
    # A host that was killed between creating a container and starting it left that one behind.
    with suppress(APIError):
        api.prune_containers({"label": LABEL, "until": "10m"})
    container = _create(api, image, python, launch)
    try:
        with _attach(api, container) as stream, _await_exit(api, container) as ending:
            _start(api, container, launch)
            yield ContainerProcess(api, container, stream, ending)
    finally:
        _remove(api, container)


def _create(api: docker.APIClient, image: str, python: str, launch: Launch) -> str:
    # In a rootless engine, the container's root is the caller.
    rootless = "name=rootless" in (api.info().get("SecurityOptions") or [])
    gpus = [] if launch.gpu is None else [launch.gpu]
    host_config = api.create_host_config(
        auto_remove=True,
        init=True,
        network_mode="none",
        read_only=True,
        cap_drop=["ALL"],
        # Under SELinux, the alternative is to relabel the user's files.
        security_opt=["no-new-privileges", "label=disable"],
        userns_mode=None if rootless else "host",
        group_add=[] if rootless else os.getgroups(),
        tmpfs={"/tmp": "exec,mode=1777"},
        shm_size="2g",
        mounts=[*(_bind(path, True) for path in launch.inputs), _bind(launch.folder, False)],
        device_requests=[DeviceRequest(device_ids=[gpu], capabilities=[["gpu"]]) for gpu in gpus],
        log_config=LogConfig(type=LogConfig.types.NONE),
    )
    created = api.create_container(
        image,
        entrypoint=[*_ENTRYPOINT, python],
        command=launch.arguments,
        environment={
            "HOME": "/tmp",
            **({} if gpus else {"CUDA_VISIBLE_DEVICES": ""}),
            **launch.variables,
        },
        user="0:0" if rootless else f"{os.getuid()}:{os.getgid()}",
        working_dir=str(launch.folder),
        # Not detached, so the engine closes standard input when our connection ends.
        stdin_open=True,
        labels=[LABEL],
        host_config=host_config,
        use_config_proxy=False,
    )
    return str(created["Id"])


def _bind(path: Path, read_only: bool) -> Mount:
    return Mount(str(path), str(path), type="bind", read_only=read_only)


@contextmanager
def _attach(api: docker.APIClient, container: str) -> Iterator[SocketIO]:
    stream = api.attach_socket(container, {"stdin": 1, "stdout": 1, "stderr": 1, "stream": 1})
    with closing(stream._response):
        yield stream


def _await_exit(api: docker.APIClient, container: str) -> requests.Response:
    """Ask for the exit status before the start: afterwards the container may already be gone.

    The SDK's own `wait` would block until the answer.
    """
    url = f"{api.base_url}/v{api.api_version}/containers/{container}/wait"
    response: requests.Response = api.post(url, params={"condition": "next-exit"}, stream=True)
    return response


def _start(api: docker.APIClient, container: str, launch: Launch) -> None:
    try:
        api.start(container)
    except APIError as error:
        if launch.gpu is None:
            raise
        raise HarnessError(
            f"Docker could not start a container with GPU {launch.gpu}: {error.explanation}.",
            "Install NVIDIA's container toolkit and restart the engine, "
            "or use --runtime venv or --device cpu.",
        ) from error


def _remove(api: docker.APIClient, container: str) -> None:
    # If the engine is gone, it removes the container when it comes back.
    with suppress(*ENGINE_ERRORS):
        try:
            api.remove_container(container, v=True, force=True)
        except APIError:  # Its own removal is under way, or done.
            api.wait(container, timeout=60, condition="removed")
