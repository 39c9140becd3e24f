"""kill -9 at a random moment of extraction or probing changes no bit of the result.

HARNESS_TEST_KILLS sets the number of trials.
"""

import json
import os
import random
import re
import shutil
import subprocess
import time
from contextlib import suppress

import psutil
import pytest

from tests.corpora.layouts import small_quick
from tests.end_to_end.support import VENV, models_of, started, wait_for, workers_in, write_model
from tests.support import new_store

TRIALS = int(os.environ.get("HARNESS_TEST_KILLS", "3"))
WORK = ("extraction", "asr", "linear", "ss", "extraction", "sid", "linear", "se")
STAGES = {"extraction": ("extract", "features"), "linear": ("linear", "linear_probes")}
# Enough for training to outlast the interval between checkpoints.
UPDATES = {"asr": 36, "sid": 4500, "se": 24, "ss": 36}


class Job:
    """One job of a run, which can be made to happen again."""

    def __init__(self, work, folder, data):
        self.folder, self.store = folder, new_store(folder / "store")
        self.stage, self.figure = STAGES.get(work, ("probe", "probes"))
        pause = "time.sleep(0.05)" if work == "extraction" else ""
        manifest = write_model(folder, "tiny", in_forward=pause)
        # The zero point itself brings no second model along.
        self.arguments = ["run", manifest if work == "extraction" else "fbank", "--json", *VENV]
        slice_ = f"--data=librispeech={data}/librispeech-slice"
        if work == "extraction":
            self.arguments += [f"--data=librispeech={data}/LibriSpeech"]
        elif work == "linear":
            self.arguments += ["--suite=linear", "--tasks=asr", slice_]
        else:
            recipe, updates = small_quick(folder), UPDATES[work]
            longer = json.dumps(
                {"updates": updates, "batch_size": 2, "evaluate_every": updates // 3}
            )
            recipe.write_text(re.sub(rf"(?<={work}: ){{updates.*", longer, recipe.read_text()))
            self.arguments += ["--suite", recipe, "--tasks", work, slice_]
        self.uninterrupted = self.seconds = None

    def finish(self):
        """Run to the end; the first time, also note how long the job itself works."""
        with started(*self.arguments, cwd=self.folder) as host:
            if self.seconds is None:
                began = self._wait_until_at_work()
                wait_for(lambda: not self._partial())
                self.seconds = time.monotonic() - began
            output, errors = host.communicate()
        assert host.returncode == 0, errors
        (model,) = models_of(subprocess.CompletedProcess([], 0, output)).values()
        return model[self.figure]

    def kill(self, delay, whom):
        """Whether the job was still unfinished."""
        shutil.rmtree(self.store.root / self.stage)
        with started(*self.arguments, cwd=self.folder) as host:
            self._wait_until_at_work()
            time.sleep(delay)
            for victim in [host] if whom == "host" else workers_in(self.store):
                with suppress(psutil.NoSuchProcess):
                    victim.kill()
            host.communicate()
        wait_for(lambda: not workers_in(self.store), seconds=10)
        return bool(self._partial())

    def _partial(self, inner=""):
        return list(self.store.root.glob(f"{self.stage}/*.partial{inner}"))

    def _wait_until_at_work(self):
        first_sign = {"extract": "/frames", "probe": "/checkpoints", "linear": "/worker.log"}
        wait_for(lambda: self._partial(first_sign[self.stage]))
        return time.monotonic()


@pytest.fixture(scope="module")
def jobs():
    return {}


@pytest.mark.parametrize("seed", range(TRIALS))
def test_a_killed_run_resumes_to_the_same_bits(seed, jobs, data, tmp_path_factory, monkeypatch):
    draw, work = random.Random(seed), WORK[seed % len(WORK)]
    if work not in jobs:
        jobs[work] = Job(work, tmp_path_factory.mktemp(work), data)
    job = jobs[work]
    monkeypatch.setenv("HARNESS_HOME", str(job.store.root))
    job.uninterrupted = job.uninterrupted or job.finish()

    delay, whom = draw.uniform(0, job.seconds), draw.choice(["host", "worker"])
    while not job.kill(delay, whom):
        delay /= 2
    assert job.finish() == job.uninterrupted
