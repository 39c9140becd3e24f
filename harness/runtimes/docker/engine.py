"""The connection to a Docker engine, or to Podman's compatible socket."""

import os
from collections.abc import Iterator
from contextlib import closing, contextmanager

import docker
import requests
import urllib3
from docker.errors import APIError, DockerException

from harness.errors import RESUME, HarnessError

# What the SDK raises, or lets through from a stream. Errors of local files are not among them.
ENGINE_ERRORS = (
    DockerException,
    requests.RequestException,
    urllib3.exceptions.HTTPError,
    ConnectionError,
)

_PATIENCE_SECONDS = 120.0
_PING_SECONDS = 2.0


def engine_problem() -> str | None:
    try:
        _client(_PING_SECONDS).close()
    except ENGINE_ERRORS as error:
        if "Permission denied" in str(error):
            return (
                f"You may not use the Docker engine at {_address()}. "
                "Join the docker group, or point DOCKER_HOST at a rootless engine."
            )
        return f"No Docker engine answers at {_address()}. Start one, or point DOCKER_HOST at one."
    return None


@contextmanager
def connect() -> Iterator[docker.APIClient]:
    """A connection of the caller's own, whose failures become HarnessErrors."""
    try:
        with closing(_client(_PATIENCE_SECONDS)) as api:
            yield api
    except APIError as error:
        raise HarnessError(
            f"The Docker engine refused a request: {error.explanation}.",
            "Check it with `docker info`, or choose another --runtime.",
        ) from error
    except ENGINE_ERRORS as error:
        raise engine_lost() from error


def engine_lost() -> HarnessError:
    return HarnessError(
        f"The Docker engine at {_address()} stopped answering.", f"Start it again. {RESUME}"
    )


def _client(timeout: float) -> docker.APIClient:
    """Asks the engine for its version, so it fails if none answers."""
    return docker.from_env(timeout=timeout).api


def _address() -> str:
    return os.environ.get("DOCKER_HOST") or "the default socket"
