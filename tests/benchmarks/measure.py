"""Times work that child processes do, and watches their memory."""

import os
import subprocess
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from statistics import median
from threading import Event, Thread

import psutil

from harness.environments.families import Family
from harness.jobs.execute import Executor
from harness.runtimes.venv import VenvRuntime
from tests.support import ROOT, new_store

# Of one core. Reading memory is slow, and would otherwise hold back the work that is timed.
WATCHING_SHARE = 0.02


@dataclass(frozen=True)
class Sample:
    seconds: float
    peak_bytes: int
    output: object = None


def measured(work):
    """Memory is the largest sum of the children's proportional set sizes."""
    peak, done = 0, Event()

    def watch():
        nonlocal peak
        cost = 0.0
        while not done.wait(max(0.1, cost / WATCHING_SHARE)):
            started = time.thread_time()
            with suppress(psutil.Error):
                children = psutil.Process().children(recursive=True)
                peak = max(peak, sum(child.memory_full_info().pss for child in children))
            cost = time.thread_time() - started

    Thread(target=watch, daemon=True).start()
    started = time.perf_counter()
    try:
        output = work()
    finally:
        done.set()
    return Sample(time.perf_counter() - started, peak, output)


@dataclass(frozen=True)
class Race:
    title: str
    ours: Callable[[], Sample]
    baseline: Callable[[], Sample] | None = None

    def run(self, repeats):
        """The sides take turns, so that both meet the same state of the machine."""
        rounds = [(self.ours(), self.baseline and self.baseline()) for _ in range(repeats)]
        ours, baseline = zip(*rounds, strict=True)
        if self.baseline is None:
            return [self.title, _summary(ours), "", ""]
        ratios = [theirs.seconds / mine.seconds for mine, theirs in rounds]
        return [self.title, _summary(ours), _summary(baseline), spread(ratios, "x")]


def spread(values, unit):
    middle, low, high = (f"{float(f'{pick(values):.3g}'):g}" for pick in (median, min, max))
    return f"{middle}{unit}" + (f" ({low} to {high})" if len(values) > 1 else "")


def _summary(samples):
    peak = max(sample.peak_bytes for sample in samples)
    return f"{spread([sample.seconds for sample in samples], ' s')}, {peak / 1e9:.2f} GB"


class Bench:
    """An empty store in a scratch folder, and the means to run things against it."""

    def __init__(self, folder, repeats):
        self.folder, self.repeats = folder, repeats
        self.data = Path(os.environ.get("HARNESS_TEST_DATA", ROOT.parent / "shared" / "data"))
        self.store = new_store(folder / "store")
        self.runtime = VenvRuntime(self.store)
        self._numbers = count()

    def new_folder(self):
        folder = self.folder / str(next(self._numbers))
        folder.mkdir()
        return folder

    def harness(self, *arguments):
        return self.command([ROOT / ".venv" / "bin" / "harness", *arguments], {})

    def job(self, job, family):
        self.runtime.build(Family.bundled(family))
        executor = Executor(self.store, self.runtime, force=True)
        return measured(
            lambda: executor.run(job, Family.bundled(family), model="-", label=job.stage)
        )

    def baseline(self, family, name, *arguments):
        """A function of baselines.py, in a family's virtualenv with default settings."""
        self.runtime.build(Family.bundled(family))
        python = self.runtime.python(Family.bundled(family))
        command = [python, "-m", "tests.benchmarks.baselines", name, *arguments]
        return self.command(command, {"PYTHONPATH": str(ROOT), "DS_ACCELERATOR": "cpu"})

    def command(self, command, variables):
        variables = {"HARNESS_HOME": str(self.store.root), "HARNESS_OFFLINE": "1", **variables}

        def run():
            options = {"cwd": self.folder, "capture_output": True, "text": True}
            done = subprocess.run(list(map(str, command)), env=os.environ | variables, **options)
            assert done.returncode == 0, done.stdout + done.stderr
            return done.stdout

        return measured(run)
