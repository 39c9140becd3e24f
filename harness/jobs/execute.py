"""Runs jobs through a runtime, each at most once per content key."""

import json
import math
import sys
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from threading import Event
from typing import TypeVar
from uuid import uuid4

from harness.basics.hashing import value_digest
from harness.basics.terminal import say
from harness.contract.base import (
    ENVIRONMENT_FILE,
    FAILURE_FILE,
    JOB_FILE,
    LOG_FILE,
    RESULT_FILE,
    Device,
    Input,
    Job,
    Record,
)
from harness.contract.cores import CORES_VARIABLE
from harness.contract.environment import WorkerEnvironment
from harness.contract.pinning import ATTEMPTS, Unchanged, confirm
from harness.environments.families import Family
from harness.errors import HarnessError, InputChangedError
from harness.jobs.servers import Servers
from harness.jobs.supervise import supervise
from harness.jobs.worker_source import stage_digest, worker_files
from harness.results.run import Environment, JobRecord
from harness.runtimes.base import Launch, Runtime
from harness.runtimes.utf8_paths import utf8_path
from harness.store.entries import PARTIAL_SUFFIX, Store

R = TypeVar("R", bound=Record)

_CPUS = Path("/proc/cpuinfo")
# As `python -m`, from a folder. PYTHONPATH cannot name one that has a colon in its path.
_RUN_MODULE_FROM = (
    "import runpy, sys; sys.path.insert(0, sys.argv.pop(1)); "
    "runpy.run_module(sys.argv.pop(1), run_name='__main__', alter_sys=True)"
)
_WORKER_VARIABLES = {
    "PYTHONNOUSERSITE": "1",
    "PYTHONSAFEPATH": "1",
    "PYTHONDONTWRITEBYTECODE": "1",
    "PYTHONUNBUFFERED": "1",
    "PYTHONUTF8": "1",
    "PYTHONHASHSEED": "0",
    # torch asks for a user name, and a container has none for the caller's id.
    "USER": "worker",
    "HF_HUB_OFFLINE": "1",
    # The profiler needs no kernels; otherwise DeepSpeed looks for nvcc when it is imported.
    "DS_ACCELERATOR": "cpu",
    # cuBLAS is deterministic only with a fixed workspace.
    "CUBLAS_WORKSPACE_CONFIG": ":4096:8",
    # Keep freed memory: returning it to the system after each layer costs page faults.
    "MALLOC_MMAP_THRESHOLD_": str(2**30),
    "MALLOC_TRIM_THRESHOLD_": str(2**30),
    # Otherwise each thread keeps its own.
    "MALLOC_ARENA_MAX": "1",
}


def new_run_id() -> str:
    return uuid4().hex


@dataclass(frozen=True)
class Finished:
    folder: Path
    record: JobRecord

    def result(self, kind: type[R]) -> R:
        return kind.read(self.folder / RESULT_FILE)


@dataclass(frozen=True)
class Executor:
    store: Store
    runtime: Runtime
    gpu: str | None = None
    # How many cores a job may use; None for all.
    cores: int | None = None
    force: bool = False
    stall_seconds: float = math.inf
    cancelled: Event = field(default_factory=Event)
    # With `force`, a run still reuses its own work: shared jobs, and a requeued task's progress.
    run_id: str = field(default_factory=new_run_id)
    servers: Servers | None = None

    @property
    def device(self) -> Device:
        return "cpu" if self.gpu is None else "cuda"

    @property
    def has_bfloat16(self) -> bool:
        """Whether jobs run on a CPU that has instructions for it. Without them it is slower."""
        return self.gpu is None and _CPUS.exists() and b" avx512_bf16" in _CPUS.read_bytes()

    @property
    def made_by(self) -> str | None:
        """Whose stored work counts; None for anyone's."""
        return self.run_id if self.force else None

    def key(self, job: Job, family: Family) -> str:
        """The result will lie at `store.path(job.stage, key)`."""
        content, _ = _content_and_inputs(job)
        return value_digest([content, self.runtime.environment_id(family), stage_digest(job.stage)])

    def forced(self) -> "Executor":
        return replace(self, force=True)

    def partial_folder(self, job: Job, family: Family) -> Path:
        """Where an unfinished job's log lies."""
        return self.store.path(job.stage, self.key(job, family) + PARTIAL_SUFFIX)

    def is_done(self, job: Job, family: Family) -> bool:
        return self.store.has(job.stage, self.key(job, family), made_by=self.made_by)

    def run(self, job: Job, family: Family, *, model: str, label: str) -> Finished:
        key = self.key(job, family)
        title = f"{model}: {label}"
        entry = self.store.ensure(
            job.stage,
            key,
            lambda folder: self._work(job, family, folder, title),
            made_by=self.made_by,
        )
        environment = Environment.read(entry.path / ENVIRONMENT_FILE)
        say(f"{title} {'is stored' if entry.reused else f'took {environment.seconds:.1f} s'}")
        record = JobRecord(label=label, key=key, reused=entry.reused, environment=environment)
        return Finished(entry.path, record)

    def _work(self, job: Job, family: Family, folder: Path, title: str) -> None:
        """A worker stops at any change to its files. If their bytes are back, it starts again."""
        files = list(map(confirm, _content_and_inputs(job)[1]))
        for attempt in range(1, ATTEMPTS + 1):
            try:
                self._launch(job, family, folder, title)
                return
            except HarnessError as error:
                # Whatever failed, a mount or a loader, a file that is gone is the cause.
                files = list(map(confirm, files))
                if attempt == ATTEMPTS or not isinstance(error, InputChangedError):
                    raise

    def _launch(self, job: Job, family: Family, folder: Path, title: str) -> None:
        build = self.runtime.build(family)
        code = self.store.snapshot(worker_files())
        for stale in (FAILURE_FILE, RESULT_FILE):
            (folder / stale).unlink(missing_ok=True)
        work, code_path = utf8_path(folder), utf8_path(code.path)
        _with_utf8_paths(job).write(folder / JOB_FILE)
        _, inputs = _content_and_inputs(job)
        is_adapter = bool(getattr(getattr(job, "model", None), "adapter", None))
        cores = {CORES_VARIABLE: str(self.cores)} if self.cores else {}
        worker = ["harness.worker", "--lifeline", str(work / JOB_FILE)]
        launch = Launch(
            arguments=["-c", _RUN_MODULE_FROM, str(code_path), *worker],
            variables={**_WORKER_VARIABLES, **cores},
            inputs=sorted({code_path, *(utf8_path(each.path) for each in inputs)}),
            folder=work,
            gpu=self.gpu if job.device == "cuda" else None,
        )
        # Neither CUDA nor macOS survives a fork.
        if self.servers and job.device == "cpu" and sys.platform == "linux":
            # What an adapter imports is watched, so its server must not have done that for it.
            launch = replace(launch, shortcut=partial(self.servers.start, is_adapter))
        # An adapter's weights may be mapped from their file, and be read after its last pass.
        held = Unchanged(inputs if is_adapter else [])
        with held, self.runtime.start(family, launch) as process:
            supervise(process, folder / LOG_FILE, title, self.stall_seconds, self.cancelled)
        inside = WorkerEnvironment.read(folder / ENVIRONMENT_FILE)
        Environment(**dict(inside), **dict(build)).write(folder / ENVIRONMENT_FILE)


def _content_and_inputs(job: Job) -> tuple[object, list[Input]]:
    """The job's fields with each input as its digest alone, and those inputs."""
    inputs: list[Input] = []
    return job.model_dump(context=inputs), inputs


def _with_utf8_paths(job: Job) -> Job:
    fields = json.dumps(job.model_dump(by_alias=True), default=lambda path: str(utf8_path(path)))
    return job.model_validate(json.loads(fields))
