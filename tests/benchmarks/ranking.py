"""A ranking, from an empty store to the report."""

import shutil
import subprocess
import sys

from tests.benchmarks.measure import Race
from tests.end_to_end.support import VENV
from tests.support import ROOT, WAV2VEC2_960H, hub_folder

# The release whose only short way to a ranking was `quick`.
FIRST_RELEASE = "50d4f98"
MODEL = "wav2vec2-960h"


def _from_nothing(bench, run):
    """Environments and weights stay."""
    for entry in bench.store.root.iterdir():
        if entry.is_dir() and not entry.is_symlink():
            shutil.rmtree(entry)
    return run()


def first_linear_run(bench):
    hub_folder(*WAV2VEC2_960H)
    released = bench.new_folder()
    archive = subprocess.check_output(["git", "archive", FIRST_RELEASE], cwd=ROOT)
    subprocess.run(["tar", "-x", "-C", released], input=archive, check=True)
    data = (
        f"--data=librispeech={bench.data}/librispeech-slice",
        f"--data=noise={bench.data}/noise",
    )
    arguments = ("run", MODEL, *data, *VENV)

    def quick():
        command = [sys.executable, "-m", "harness", *arguments, "--suite=quick"]
        return bench.command(command, {"PYTHONPATH": str(released)})

    yield Race(
        "a first `linear` run of a Base model",
        lambda: _from_nothing(bench, lambda: bench.harness(*arguments, "--suite=linear")),
        lambda: _from_nothing(bench, quick),
    ).run(bench.repeats)


def digits(bench):
    hub_folder(*WAV2VEC2_960H)
    arguments = ("run", MODEL, f"--dataset=digits={bench.data}/fsdd/digits.csv", *VENV)
    yield Race(
        "spoken digits with a Base model, every layer",
        lambda: _from_nothing(bench, lambda: bench.harness(*arguments)),
    ).run(bench.repeats)
