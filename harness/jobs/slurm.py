"""Calls a function once per item, as the tasks of a Slurm array."""

from __future__ import annotations

import io
import os
import shlex
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext, redirect_stderr, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Generic, TypeVar

from harness.basics.terminal import progress_bar, say
from harness.errors import RESUME, HarnessError, InputError

if TYPE_CHECKING:  # submitit is slow to import, and most runs are local.
    from submitit import Job
    from submitit.helpers import DelayedSubmission

T = TypeVar("T")
R = TypeVar("R")

# Ends a task that can make no progress within its time limit.
MAX_REQUEUES = 20

_COMMANDS = ("sbatch", "scancel", "scontrol", "squeue", "srun")
# How to reach the cluster, and the user's defaults for every job. No allocation sets these.
_USERS_SETTINGS = ("SLURM_CONF", "SLURM_CLUSTERS", "SLURM_JWT", "SBATCH_")
_LONGEST_POLL_SECONDS = 30.0
_REMEDIES = {"OUT_OF_MEMORY": "Raise --memory. ", "TIMEOUT": "Raise --time. "}


@dataclass(frozen=True)
class SlurmOptions:
    """What each task asks for. None leaves the choice to the cluster."""

    partition: str | None = None
    account: str | None = None
    gpus: int = 0
    minutes: int = 240
    cpus: int | None = None
    memory_gb: int | None = None


@dataclass(frozen=True)
class _Task(Generic[T, R]):
    function: Callable[[T], R]

    def __call__(self, item: T) -> R | HarnessError:
        # submitit ignores SIGTERM, but the worker gets it too. A task that outlived its worker
        # would report a pre-emption as the worker's failure.
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        try:
            return self.function(item)
        except HarnessError as error:
            return error

    def checkpoint(self, item: T) -> DelayedSubmission:
        """What submitit requeues: the same call, which finds its progress in the store."""
        from submitit.helpers import DelayedSubmission

        return DelayedSubmission(self, item)


def map_on_slurm(
    function: Callable[[T], R], items: Sequence[T], options: SlurmOptions, folder: Path
) -> list[R | HarnessError]:
    """Each item's result, or why it has none. The nodes must see `folder`, which takes the logs."""
    if not items:
        return []
    jobs = _submit(_Task(function), items, options, folder)
    array = jobs[0].job_id.partition("_")[0]
    try:
        say(f"Submitted Slurm job {array}; its logs go to {jobs[0].paths.folder}.")
        _wait(array, len(jobs))
    except BaseException:
        subprocess.run(["scancel", array], capture_output=True)
        raise
    return [_outcome(job) for job in jobs]


def _submit(
    task: _Task[T, R], items: Sequence[T], options: SlurmOptions, folder: Path
) -> list[Job[R | HarnessError]]:
    from submitit import SlurmExecutor
    from submitit.core.utils import FailedJobError

    if missing := [name for name in _COMMANDS if not shutil.which(name)]:
        raise HarnessError(
            f"Slurm's {missing[0]} is not on PATH.",
            "Run this on the cluster's login node, or leave out --executor slurm.",
        )
    folder.mkdir(parents=True, exist_ok=True)
    executor = SlurmExecutor(
        # Job ids repeat between clusters, and an old result must not pass for a new one.
        tempfile.mkdtemp(prefix=time.strftime("%Y%m%d-%H%M%S-"), dir=folder),
        max_num_timeout=MAX_REQUEUES,
        python=shlex.join([sys.executable, "-P"]),
    )
    executor.update_parameters(**_parameters(options))
    try:
        # submitit would print the refusal as well.
        with redirect_stderr(io.StringIO()), _outside_any_allocation():
            return executor.map_array(task, items)
    except FailedJobError as error:
        if "Unable to contact" in str(error):
            raise HarnessError(f"Slurm does not answer:\n{error}\n", "Try again later.") from error
        raise InputError(
            f"Slurm refused the job:\n{error}\n",
            "Check --partition, --account, --gpus, --cpus, --memory and --time against `sinfo`.",
        ) from error


@contextmanager
def _outside_any_allocation() -> Iterator[None]:
    """Tasks would inherit an interactive job's binding to its cores, and its memory."""
    from submitit.helpers import clean_env

    settings = {name: text for name, text in os.environ.items() if name.startswith(_USERS_SETTINGS)}
    with clean_env() if "SLURM_JOB_ID" in os.environ else nullcontext():
        os.environ.update(settings)
        yield


def _parameters(options: SlurmOptions) -> dict[str, object]:
    return {
        "job_name": "minisuperb",
        "partition": options.partition,
        "account": options.account,
        "time": options.minutes,
        "gres": f"gpu:{options.gpus}" if options.gpus else None,
        "cpus_per_task": options.cpus,
        # Some releases of srun do not inherit this from the job.
        "srun_args": [f"--cpus-per-task={options.cpus}"] if options.cpus else None,
        **({"mem": f"{options.memory_gb}G"} if options.memory_gb else {}),
        "signal_delay_s": min(90, 15 * options.minutes),
        "stderr_to_stdout": True,
        "wckey": None,
        "additional_parameters": {"requeue": True},
    }


def _wait(array: str, total: int) -> None:
    """Until no task is queued or running. A result file proves nothing: its task may be rerun."""
    started, empty_polls = time.monotonic(), 0
    requeues: Counter[str] = Counter()
    with progress_bar(f"Slurm job {array}") as update:
        # A task that is being requeued can be missing from one listing.
        while empty_polls < 2:
            patience = 0 if empty_polls else (time.monotonic() - started) / 20
            time.sleep(min(0.5 + patience, _LONGEST_POLL_SECONDS))
            _requeue_interrupted(array, requeues)
            if (active := _list_tasks(array)) is not None:
                empty_polls = 0 if active else empty_polls + 1
                update(total - len(active), total)


def _requeue_interrupted(array: str, requeues: Counter[str]) -> None:
    """Slurm's warning before the time limit can fail to come, and some clusters never requeue."""
    for task in _list_tasks(array, "--states=TIMEOUT,PREEMPTED,NODE_FAIL") or []:
        if requeues[task] < MAX_REQUEUES:
            requeues[task] += 1
            subprocess.run(["scontrol", "requeue", task], capture_output=True)


def _list_tasks(job: str, *filters: str, field: str = "%i") -> list[str] | None:
    """By default, the ids of unfinished tasks. None while the controller does not answer."""
    command = ["squeue", "--noheader", "--all", "--array", f"--format={field}", f"--jobs={job}"]
    # A user's SQUEUE_STATES or SQUEUE_PARTITION would hide tasks.
    variables = {name: text for name, text in os.environ.items() if not name.startswith("SQUEUE_")}
    done = subprocess.run([*command, *filters], capture_output=True, text=True, env=variables)
    if done.returncode and "Invalid job id" not in done.stderr:
        return None
    return done.stdout.split()


def _outcome(job: Job[R | HarnessError]) -> R | HarnessError:
    from submitit.core.utils import UncompletedJobError

    # A shared file system may show the file late; `result` allows for that.
    if job.paths.result_pickle.exists() or _state(job) == "COMPLETED":
        with suppress(UncompletedJobError):
            return job.result()
    state = _state(job)
    log = job.paths.stdout
    where = f"Its log is {log}." if log.exists() else f"It wrote no log to {log.parent}."
    return HarnessError(
        f"Slurm job {job.job_id} ended in state {state} with no result.",
        f"{where} {_REMEDIES.get(state, '')}{RESUME}",
    )


def _state(job: Job[R]) -> str:
    """The controller knows first, but forgets within minutes; the accounts, if any, then know."""
    recent = _list_tasks(job.job_id, "--states=all", field="%T")
    return (recent or job.get_info().get("State", "UNKNOWN").split())[0]
