"""A ranking, from an empty store to the report."""

import json
import sys
from ctypes.util import find_library
from dataclasses import replace

from tests.benchmarks.measure import PYTHON, race
from tests.benchmarks.peers import REQUIREMENTS
from tests.end_to_end.support import VENV, data_options
from tests.support import ROOT, WAV2VEC2_960H, hub_folder

MODEL = "wav2vec2-960h"


def _first_run(bench, command, *options):
    hub_folder(*WAV2VEC2_960H)
    bench.empty_store()
    data = {"librispeech": bench.data / "librispeech-slice", "noise": bench.data / "noise"}
    return command("run", MODEL, *data_options(data), *options, *VENV)


def first_linear_run(bench):
    for command in (bench.harness, bench.released):
        command("build", MODEL, "fbank", "probes", *VENV)
    yield from race(
        bench,
        "a first `linear` run of a Base model",
        lambda: _first_run(bench, bench.harness, "--suite=linear"),
        ("`quick` of release 0.1.0", lambda: _first_run(bench, bench.released, "--suite=quick")),
    )


def depths(bench):
    yield from race(
        bench,
        "the same with `--depth 3,6,9,12`",
        lambda: _first_run(bench, bench.harness, "--suite=linear", "--depth=3,6,9,12"),
    )


def digits(bench):
    if not find_library("avutil"):  # X-ARES would only say that its data loader is empty.
        sys.exit("X-ARES reads audio with FFmpeg's shared libraries: `apt-get install ffmpeg`.")
    table, peers, uv = (
        bench.data / "fsdd" / "digits.csv",
        bench.new_folder(),
        PYTHON.with_name("uv"),
    )
    bench.command([uv, "venv", "--python=3.11", peers], {})
    bench.command([uv, "pip", "install", "--python", peers, "--compile", *REQUIREMENTS], {})
    weights = hub_folder(*WAV2VEC2_960H)

    def ours():
        done = _first_run(bench, bench.harness, f"--dataset=digits={table}", "--json")
        accuracy = json.loads(done.output)["models"][0]["tasks"]["digits"]["accuracy"]
        return replace(done, remark=f"{accuracy:.1f}% right")

    def peer(name):
        folder = bench.new_folder()
        variables = {"DIGITS": table, "MODEL": weights, "PYTHONPATH": ROOT, "HOME": folder}
        done = bench.command(
            [peers / "bin" / "python", "-m", f"tests.benchmarks.peers.with_{name}"],
            {key: str(value) for key, value in variables.items()} | {"HF_HUB_OFFLINE": "1"},
            folder,
        )
        return replace(done, remark=f"{float(done.output.split()[-1]):.1%} right")

    yield from race(
        bench,
        "`run --dataset` on 660 spoken digits, Base, every state",
        ours,
        ("X-ARES, last state", lambda: peer("xares")),
        ("MAEB, last state", lambda: peer("maeb")),
    )
