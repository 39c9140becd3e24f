"""Times work that child processes do, and watches their memory."""

import os
import shutil
import subprocess
import sys
import time
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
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
FIRST_RELEASE = "50d4f98"
PYTHON = ROOT / ".venv" / "bin" / "python"


@dataclass(frozen=True)
class Sample:
    seconds: float
    peak_bytes: int
    output: object = None
    # Shown after the figures.
    remark: str = ""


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


def race(bench, title, ours, *baselines):
    """A row for each baseline, which is a pair of its name and its work.

    The sides take turns, so that all meet the same state of the machine.
    """
    mine, *others = bench.turns(ours, *(work for _, work in baselines))
    if not baselines:
        yield [title, summary(mine), "", ""]
    for (name, _), theirs in zip(baselines, others, strict=True):
        ratios = [their.seconds / my.seconds for my, their in zip(mine, theirs, strict=True)]
        yield [title, summary(mine), f"{name}: {summary(theirs)}", spread(ratios, "x")]
        title = "the same"


def spread(values, unit):
    middle, low, high = (f"{float(f'{pick(values):.3g}'):g}" for pick in (median, min, max))
    return f"{middle}{unit}" + (f" ({low} to {high})" if len(values) > 1 else "")


def summary(samples):
    peak = max(sample.peak_bytes for sample in samples)
    times = spread([sample.seconds for sample in samples], " s")
    return ", ".join(
        filter(None, [times, peak > 5e7 and f"{peak / 1e9:.1f} GB", samples[0].remark])
    )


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

    def turns(self, *works):
        """Each work's samples."""
        return list(zip(*([work() for work in works] for _ in range(self.repeats)), strict=True))

    def empty_store(self):
        """Environments and weights stay."""
        for entry in self.store.root.iterdir():
            if entry.is_dir() and not entry.is_symlink():
                shutil.rmtree(entry)

    def harness(self, *arguments, **variables):
        return self.command([PYTHON.with_name("harness"), *arguments], variables)

    def released(self, *arguments):
        """The same command of the first release."""
        command = [sys.executable, "-m", "harness", *arguments]
        return self.command(command, {"PYTHONPATH": str(self._first_release)})

    @cached_property
    def _first_release(self):
        folder = self.new_folder()
        archive = subprocess.check_output(["git", "archive", FIRST_RELEASE], cwd=ROOT)
        subprocess.run(["tar", "-x", "-C", folder], input=archive, check=True)
        return folder

    @cached_property
    def docker(self):
        """The variables that lead a command to the tests' engine."""
        names = {"DOCKER_HOST": "DOCKER_HOST", "HARNESS_BASE_IMAGE": "BASE_IMAGE"}
        return {name: os.environ[f"HARNESS_TEST_{setting}"] for name, setting in names.items()}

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

    def command(self, command, variables, folder=None):
        variables = {"HARNESS_HOME": str(self.store.root), **variables}

        def run():
            options = {"cwd": folder or self.folder, "capture_output": True, "text": True}
            done = subprocess.run(list(map(str, command)), env=os.environ | variables, **options)
            assert done.returncode == 0, done.stdout + done.stderr
            return done.stdout

        return measured(run)
