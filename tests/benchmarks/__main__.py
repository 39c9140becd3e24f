"""Prints a Markdown table: each figure is a median with its range, and the peak memory."""

import argparse
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.benchmarks.extraction import extraction
from tests.benchmarks.feature_store import feature_store
from tests.benchmarks.measure import Bench
from tests.benchmarks.profiling import eleven_models, one_model, start_up
from tests.benchmarks.ranking import digits, first_linear_run
from tests.benchmarks.scaling import many_manifests, many_utterances
from tests.benchmarks.training import sequence_steps, sid_sweep

BENCHMARKS = {
    benchmark.__name__: benchmark
    for benchmark in (
        *(first_linear_run, digits, one_model, eleven_models, start_up, extraction),
        *(sequence_steps, sid_sweep, feature_store, many_utterances, many_manifests),
    )
}

parser = argparse.ArgumentParser(prog="make perf")
parser.add_argument("--only", nargs="+", choices=BENCHMARKS, default=list(BENCHMARKS))
parser.add_argument("--repeats", type=int, default=3)
arguments = parser.parse_args()

print("| work | ours | baseline | ratio |\n| --- | --- | --- | --- |")
with TemporaryDirectory(prefix="harness-perf-") as scratch:
    bench = Bench(Path(scratch), arguments.repeats)
    for name in arguments.only:
        for row in BENCHMARKS[name](bench):
            print(f"| {' | '.join(row)} |", flush=True)
