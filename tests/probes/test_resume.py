"""However a run is interrupted, and on however many cores, it gives the same bits."""

import errno
import os
import random
import resource
import signal
import subprocess
import sys
import time

import pytest
import torch

from harness.contract.base import JOB_FILE, RESULT_FILE
from harness.worker.probes import snapshot
from harness.worker.probes.optimiser import Optimiser
from harness.worker.probes.snapshot import Snapshot
from harness.worker.probes.stage import CHECKPOINTS
from tests.probes.problems import FAST, make_job, run_probe
from tests.support import ROOT

SID_SWEEP = {"seeds": [1, 2], "learning_rates": [1e-4, 1e-3, 1e-2], "accumulation": 2}

# The real worker, but saving at every update, so that most kills strike during a write.
EAGER_WORKER = """
from harness.worker.probes.snapshot import Snapshot
from harness.worker.__main__ import main
Snapshot.is_due = lambda self: True
raise SystemExit(main())
"""


class CutError(Exception):
    pass


def run_with_steps(job, folder, limit):
    """Stop after so many optimiser steps. Returns the result, if any, and the steps taken."""
    step, taken = Optimiser.step, []

    def counted(*arguments):
        if len(taken) >= limit:
            raise CutError
        taken.append(1)
        return step(*arguments)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Optimiser, "step", counted)
        patch.setattr(Snapshot, "is_due", lambda _: len(taken) >= limit)
        try:
            return run_probe(job, folder), len(taken)
        except CutError:
            return None, len(taken)


@pytest.mark.parametrize(("task", "settings"), [("asr", {}), ("asr", FAST), ("se", {}), ("ss", {})])
def test_a_run_resumed_on_other_cores_equals_an_uninterrupted_one(
    tmp_path, monkeypatch, task, settings
):
    numbers = {"sizes": (7, 2, 2), "width": 200, "updates": 5, "evaluate_every": 2}
    job = make_job(tmp_path, task, **numbers, **settings)
    monkeypatch.setenv("HARNESS_CORES", "1")
    expected = run_probe(job, tmp_path / "whole")
    monkeypatch.setenv("HARNESS_CORES", "4")

    assert run_with_steps(job, tmp_path / "cut", 3) == (None, 3)
    assert run_with_steps(job, tmp_path / "cut", 99) == (expected, 2)
    assert run_with_steps(job, tmp_path / "cut", 99) == (expected, 0)


def test_a_sweep_killed_at_random_moments_equals_an_uninterrupted_one(tmp_path):
    job = make_job(tmp_path, "sid", updates=40, evaluate_every=7, **SID_SWEEP)
    expected = run_probe(job, tmp_path / "whole")
    folder, moments = tmp_path / "killed", random.Random(0)
    folder.mkdir()
    job.write(folder / JOB_FILE)
    command = [sys.executable, "-c", EAGER_WORKER, folder / JOB_FILE]

    def stamp():
        return {file.stat().st_mtime_ns for file in folder.glob(f"{CHECKPOINTS}/*.safetensors")}

    for cores in ("1", "2"):
        before, environment = stamp(), os.environ | {"HARNESS_CORES": cores}
        with subprocess.Popen(command, cwd=ROOT, env=environment) as worker:
            while stamp() == before and worker.poll() is None:
                time.sleep(0.002)
            time.sleep(moments.uniform(0, 0.05))
            worker.kill()
        assert worker.returncode == -signal.SIGKILL
        assert not (folder / RESULT_FILE).exists()

    result, steps = run_with_steps(job, folder, 9999)
    assert result == expected
    assert 0 < steps < 6 * 40
    assert not (folder / CHECKPOINTS).exists()


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: data[: len(data) // 2],
        lambda data: data[:-9] + bytes([data[-9] ^ 1]) + data[-8:],
        lambda data: data.replace(b'updates\\":3', b'updates\\":4'),
    ],
    ids=["cut short", "a weight changed", "the history changed"],
)
def test_a_damaged_checkpoint_is_noticed_and_trained_again(tmp_path, capsys, damage):
    job = make_job(tmp_path, "sid", updates=6)
    run_with_steps(job, tmp_path / "cut", 3)
    (file,) = (tmp_path / "cut" / CHECKPOINTS).iterdir()
    file.write_bytes(damage(file.read_bytes()))

    assert run_with_steps(job, tmp_path / "cut", 99) == (run_probe(job, tmp_path / "whole"), 6)
    assert "is damaged" in capsys.readouterr().out


def test_a_failed_write_keeps_the_last_checkpoint_and_gives_the_systems_error(tmp_path):
    saved = Snapshot(tmp_path / "state.safetensors")
    saved.save("first", [torch.ones(2)])
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (2**20, limits[1]))
    try:
        with pytest.raises(OSError, match="too large") as raised:
            saved.save("second", [torch.ones(2**19)])
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert raised.value.errno == errno.EFBIG
    assert saved.load()[0] == "first"


def test_a_checkpoint_falls_due_after_the_interval_and_not_again_at_once(tmp_path, monkeypatch):
    monkeypatch.setattr(snapshot, "SHORTEST_INTERVAL_SECONDS", 0.2)
    saved = Snapshot(tmp_path / "state.safetensors")
    time.sleep(0.2)
    assert saved.is_due()
    saved.save("", [torch.ones(2)])
    assert not saved.is_due()
