"""Prints a Markdown table: each figure is a median with its range, and the peak memory."""

import argparse
import os
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.benchmarks.doors import doors, job_start, saved_runs, start_up
from tests.benchmarks.extraction import extraction, extraction_error
from tests.benchmarks.feature_store import feature_store
from tests.benchmarks.live import live_module
from tests.benchmarks.measure import Bench
from tests.benchmarks.profiling import eleven_models, many_files, one_model
from tests.benchmarks.ranking import depths, digits, first_linear_run
from tests.benchmarks.scaling import many_manifests, many_rows
from tests.benchmarks.training import sequence_steps, sid_sweep

BENCHMARKS = {
    benchmark.__name__: benchmark
    for benchmark in (
        *(first_linear_run, depths, digits, many_rows, extraction, live_module),
        *(one_model, eleven_models, many_files, many_manifests, sequence_steps, sid_sweep),
        *(doors, saved_runs, start_up, job_start, extraction_error, feature_store),
    )
}

parser = argparse.ArgumentParser(prog="make perf")
parser.add_argument("--only", nargs="+", choices=BENCHMARKS, default=list(BENCHMARKS))
parser.add_argument("--repeats", type=int, default=3)
arguments = parser.parse_args()

print("| work | ours | baseline | ratio |\n| --- | --- | --- | --- |")
with TemporaryDirectory(prefix="harness-perf-") as scratch:
    os.environ.update(HARNESS_OFFLINE="1", HARNESS_TORCH_INDEX=f"{scratch}/no-index")
    bench = Bench(Path(scratch), arguments.repeats)
    for name in arguments.only:
        for row in BENCHMARKS[name](bench):
            print(f"| {' | '.join(row)} |", flush=True)
