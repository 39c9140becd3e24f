"""Fixtures for Docker, Apptainer and Slurm. The scripts in .ci/ start them and name the settings.

A test finds a service only through its setting, and is skipped without it. Each fixture also sets
the environment, so that the `harness` fixture's command uses the same service.
"""

import os
from contextlib import closing
from pathlib import Path

import docker
import pytest

from harness.runtimes.apptainer.runtime import ApptainerRuntime
from harness.runtimes.docker.runtime import DockerRuntime
from tests.support import KEPT


def setting(name):
    return os.environ.get(name) or pytest.skip(f"set {name}; see CONTRIBUTING.md")


@pytest.fixture(scope="session", autouse=True)
def _no_services_by_accident(tmp_path_factory):
    """Neither `--runtime auto` nor `--executor slurm` may find the machine's own services."""
    nowhere = tmp_path_factory.mktemp("no-services")
    (nowhere / "slurm.conf").touch()
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HARNESS_APPTAINER", str(nowhere / "apptainer"))
        patch.setenv("SLURM_CONF", str(nowhere / "slurm.conf"))
        patch.delenv("HARNESS_BASE_IMAGE", raising=False)
        yield


@pytest.fixture
def docker_engine(monkeypatch):
    """A client of the test engine."""
    monkeypatch.setenv("DOCKER_HOST", setting("HARNESS_TEST_DOCKER_HOST"))
    monkeypatch.setenv("HARNESS_BASE_IMAGE", setting("HARNESS_TEST_BASE_IMAGE"))
    with closing(docker.from_env()) as client:
        yield client


@pytest.fixture
def docker_runtime(docker_engine, store):
    return DockerRuntime(store, setting("HARNESS_TEST_BASE_IMAGE"))


@pytest.fixture
def apptainer_runtime(store, monkeypatch):
    base = setting("HARNESS_TEST_APPTAINER_BASE")
    monkeypatch.setenv("HARNESS_APPTAINER", setting("HARNESS_TEST_APPTAINER"))
    monkeypatch.setenv("HARNESS_BASE_IMAGE", base)
    images = Path(os.environ.get("HARNESS_TEST_APPTAINER_STORE", KEPT)) / "apptainer"
    images.mkdir(parents=True, exist_ok=True)
    (store.root / "apptainer").symlink_to(images)
    return ApptainerRuntime(store, base)


@pytest.fixture
def slurm_cluster(monkeypatch):
    """Two cores. A job in `urgent` pre-empts: Slurm requeues jobs in `main`, not in `spare`."""
    monkeypatch.setenv("SLURM_CONF", setting("HARNESS_TEST_SLURM_CONF"))
