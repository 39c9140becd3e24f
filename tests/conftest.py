"""Fixtures for every test. A test reaches only its own store, engine and download server."""

import os
import signal
import subprocess
from pathlib import Path

import pytest
from hypothesis import settings

from harness.environments.families import Family
from harness.jobs.execute import Executor
from harness.pipeline import live
from harness.runtimes.current import CurrentRuntime
from harness.runtimes.venv import VenvRuntime
from harness.store.entries import Store
from tests.support import ROOT, WAV2VEC2_960H, WHISPER_TINY, hub_folder, new_store

pytest_plugins = ["tests.services"]

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=50)
settings.load_profile("seeded")

# A shell's background jobs ignore Ctrl-C and pass that on, but some tests press it.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """A file's tests share one process, and so do all that list the engine's containers."""
    for item in items:
        on_engine = "docker_engine" in item.fixturenames or "docker" in item.name
        item.add_marker(pytest.mark.xdist_group("engine" if on_engine else item.path.stem))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    """CI provides everything but a GPU, so any other skip there hides a fault."""
    report = yield
    if report.skipped and os.environ.get("CI") and not item.get_closest_marker("gpu"):
        report.outcome = "failed"
        report.longrepr = f"skipped in CI: {report.longrepr}"
    return report


@pytest.fixture(scope="session", autouse=True)
def _closed_world(tmp_path_factory):
    nowhere = tmp_path_factory.mktemp("nowhere")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HARNESS_HOME", str(new_store(nowhere / "store").root))
        patch.setenv("HARNESS_OFFLINE", "1")
        patch.setenv("HARNESS_TORCH_INDEX", f"{nowhere}/no-index")
        patch.setenv("DOCKER_HOST", f"unix://{nowhere}/no-engine.sock")
        yield


@pytest.fixture(scope="module", autouse=True)
def _no_lasting_server():
    """A live module's server lasts as long as its process, and other files count their own."""
    yield
    live._close_servers()


@pytest.fixture(scope="session")
def data():
    """The folder of real recordings."""
    folder = Path(os.environ.get("HARNESS_TEST_DATA", ROOT.parent / "shared" / "data"))
    if not folder.is_dir():
        pytest.skip("no real recordings: set HARNESS_TEST_DATA")
    return folder.resolve()


@pytest.fixture(scope="session")
def wav2vec2_960h():
    return hub_folder(*WAV2VEC2_960H)


@pytest.fixture(scope="session")
def whisper_tiny():
    return hub_folder(*WHISPER_TINY)


@pytest.fixture
def store(tmp_path, monkeypatch):
    """An empty store, which the command uses too."""
    made = new_store(tmp_path / "store")
    monkeypatch.setenv("HARNESS_HOME", str(made.root))
    return made


@pytest.fixture
def executor(store):
    """Runs jobs in the pinned virtualenvs."""
    return Executor(store, VenvRuntime(store))


@pytest.fixture
def current_executor(store):
    return Executor(store, CurrentRuntime())


@pytest.fixture(scope="session")
def family_python(_closed_world):
    """The interpreter of a family's virtualenv, by the family's name."""
    runtime = VenvRuntime(Store.default())

    def find(name):
        runtime.build(Family.bundled(name))
        return runtime.python(Family.bundled(name))

    return find


@pytest.fixture
def harness(store, tmp_path):
    """Runs the command as `make install` leaves it, with no torch, and checks its exit status."""

    def run(*arguments, status=0, **options):
        done = subprocess.run(
            [ROOT / ".venv" / "bin" / "harness", *map(str, arguments)],
            **{"cwd": tmp_path, "capture_output": True, "text": True, "input": "", **options},
        )
        assert done.returncode == status, done.stdout + done.stderr
        assert "Traceback" not in done.stderr
        return done

    return run
