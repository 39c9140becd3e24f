"""Runs one job and leaves its result, or why it failed, beside the job's file."""

import argparse
import gc
import json
import os
import signal
import sys
import threading
import time
import traceback
import typing
from contextlib import suppress
from functools import partial
from pathlib import Path
from pkgutil import resolve_name

from harness.contract.base import ENVIRONMENT_FILE, FAILURE_FILE, RESULT_FILE, Failure, Record
from harness.contract.stages import STAGES
from harness.errors import (
    DISK_FULL,
    GpuFullError,
    HarnessError,
    InputChangedError,
    InputError,
    explained,
    lack_of_memory,
)
from harness.worker.server import serve


def _run(job_file: Path) -> None:
    started = time.monotonic()
    from harness.worker.device import set_up_device
    from harness.worker.environment import read_environment
    from harness.worker.memory import MemoryWatch

    fields = json.loads(job_file.read_bytes())
    stage = STAGES[fields["stage"]]
    job = stage.job.model_validate(fields)
    set_up_device(job)
    memory = MemoryWatch()
    memory.start()
    result: Record = resolve_name(stage.entry_point)(job, job_file.parent)
    environment = read_environment(job.device, time.monotonic() - started, memory.peak_bytes())
    environment.write(job_file.with_name(ENVIRONMENT_FILE))
    result.write(job_file.with_name(RESULT_FILE))


def _describe(error: BaseException) -> Failure:
    error = lack_of_memory(error) or error
    # A full disk, too, may have been blamed on a user's code.
    for link in filter(None, (error, error.__cause__)):
        if isinstance(link, OSError) and link.errno in DISK_FULL:
            error = explained(link)
    if not isinstance(error, HarnessError):
        error = HarnessError(f"{type(error).__name__}: {error}.")
    # A path that is not UTF-8 cannot go into JSON as it is.
    cause, remedy = (
        text.encode(errors="backslashreplace").decode() for text in (error.cause, error.remedy)
    )
    return Failure(
        bad_input=isinstance(error, InputError),
        input_changed=isinstance(error, InputChangedError),
        gpu_full=isinstance(error, GpuFullError),
        cause=cause,
        remedy=remedy,
    )


def _die_with_host() -> None:
    """The host holds our standard input open; its end means that the host was killed."""
    with suppress(ConnectionError):
        while os.read(0, 1024):
            pass
    os.killpg(0, signal.SIGKILL)
    os._exit(1)  # A container's first process ignores its own signals.


def _work(job_file: Path, *, lifeline: bool) -> int:
    if lifeline:
        threading.Thread(target=_die_with_host, daemon=True).start()
    try:
        _run(job_file)
    except Exception as error:
        traceback.print_exc()
        failure = _describe(error)
        # Also in the log, which the host quotes if a full disk refuses the file.
        print(failure.cause, failure.remedy)
        with suppress(OSError):
            failure.write(job_file.with_name(FAILURE_FILE))
        return 1
    return 0


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m harness.worker")
    parser.add_argument("--lifeline", action="store_true", help="end when standard input closes")
    what = parser.add_mutually_exclusive_group(required=True)
    what.add_argument("--serve", action="store_true", help="fork for each job that is sent")
    what.add_argument("job", type=Path, nargs="?")
    arguments = parser.parse_args()
    # Imports make a million lasting objects, which the default threshold scans over and over.
    gc.set_threshold(100_000)
    # The parser under fairseq's hydra imports this module, which Python 3.13 removed.
    sys.modules.setdefault("typing.io", typing)
    work = partial(_work, lifeline=arguments.lifeline)
    if arguments.job:
        return work(arguments.job)
    serve(work)
    return 0


if __name__ == "__main__":
    status = main()
    sys.stdout.flush()
    os._exit(status)  # Unloading torch takes most of a second.
