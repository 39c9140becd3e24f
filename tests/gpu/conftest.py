"""`make gpu-check` runs this folder alone, so nothing here may need the host's libraries."""

import os
import subprocess
import sys
import time
from dataclasses import dataclass
from itertools import count
from pathlib import Path

import pytest
import torch

from harness.contract.base import JOB_FILE, RESULT_FILE

ROOT = Path(__file__).resolve().parents[2]
# "cpu" rehearses the check, at a small size, where there is no GPU.
DEVICE = os.environ.get("HARNESS_TEST_DEVICE", "cuda")
HEADINGS = ("work", "CPU, s", f"{DEVICE}, s", "on the CPU", f"on {DEVICE}", "allowed difference")


@dataclass(frozen=True)
class Done:
    folder: Path
    seconds: float

    def result(self, kind):
        return kind.read(self.folder / RESULT_FILE)


@pytest.fixture
def device():
    if DEVICE == "cuda" and not torch.cuda.is_available():
        pytest.skip("no CUDA device")
    return DEVICE


@pytest.fixture
def work(device, tmp_path):
    """Runs a job in a worker of this interpreter: on the CPU, then twice on the device."""
    numbers = count()
    variables = {"PYTHONPATH": str(ROOT), "CUBLAS_WORKSPACE_CONFIG": ":4096:8"}

    def once(job):
        folder = tmp_path / f"job-{next(numbers)}"
        folder.mkdir()
        job.write(folder / JOB_FILE)
        started = time.perf_counter()
        command = [sys.executable, "-m", "harness.worker", folder / JOB_FILE]
        done = subprocess.run(command, env=os.environ | variables, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout[-2000:] + done.stderr[-4000:]
        return Done(folder, time.perf_counter() - started)

    def thrice(job):
        return [once(job.model_copy(update={"device": each})) for each in ("cpu", device, device)]

    return thrice


@pytest.fixture
def report(record_property):
    """Adds a row to the table. Call it before any assertion, so that a failure shows there too."""

    def add(title, on_cpu, on_device, *figures):
        times = (f"{each.seconds:.1f}" for each in (on_cpu, on_device))
        cells = (f"{each:.4g}" if isinstance(each, float) else str(each) for each in figures)
        record_property("gpu_row", [title, *times, *cells])

    return add


def pytest_terminal_summary(terminalreporter):
    reports = [*terminalreporter.getreports("passed"), *terminalreporter.getreports("failed")]
    rows = [row for each in reports for name, row in each.user_properties if name == "gpu_row"]
    if rows:
        card = torch.cuda.get_device_name() if DEVICE == "cuda" else "No GPU"
        machine = f"{card}, torch {torch.__version__}, {os.cpu_count()} cores"
        terminalreporter.write_line(f"\n{machine}\n")
        for row in (HEADINGS, ["---"] * len(HEADINGS), *rows):
            terminalreporter.write_line(f"| {' | '.join(row)} |")
