"""Follows a running worker: keeps its log, shows its progress, and explains how it ended."""

import signal
import time
from contextlib import ExitStack
from pathlib import Path
from threading import Event, Thread

from harness.basics.terminal import progress_bar
from harness.contract.base import FAILURE_FILE, PROGRESS_PREFIX, RESULT_FILE, Failure, Progress
from harness.errors import RESUME, GpuFullError, HarnessError, InputChangedError, InputError
from harness.runtimes.base import Exit, Process


class _Watchdog(Thread):
    """Kills a worker that has fallen silent, or whose run was cancelled."""

    def __init__(self, process: Process, stall_seconds: float, cancelled: Event) -> None:
        super().__init__(daemon=True)
        self._process = process
        self._stall_seconds = stall_seconds
        self._cancelled = cancelled
        self.last_heard = time.monotonic()
        self.stalled = False
        self.dismissed = Event()

    def run(self) -> None:
        while not self.dismissed.wait(0.2):
            self.stalled = time.monotonic() - self.last_heard > self._stall_seconds
            if self.stalled or self._cancelled.is_set():
                self._process.kill()
                return


def supervise(
    process: Process, log: Path, title: str, stall_seconds: float, cancelled: Event
) -> None:
    """Return once the worker has left its result beside the log; otherwise raise why not."""
    watchdog = _Watchdog(process, stall_seconds, cancelled)
    watchdog.start()
    try:
        _follow(process, log, title, watchdog)
        ended = process.wait()
    finally:
        watchdog.dismissed.set()
    if cancelled.is_set():
        raise KeyboardInterrupt
    if watchdog.stalled:
        raise HarnessError(
            f"The worker made no progress for {stall_seconds:g} s and was stopped.",
            f"Its log is {log}. If it is only slow, raise --stall-timeout. {RESUME}",
        )
    if ended.status or not log.with_name(RESULT_FILE).exists():
        raise _explain(ended, log)


def _follow(process: Process, log: Path, title: str, watchdog: _Watchdog) -> None:
    with log.open("a", encoding="utf-8", buffering=1) as file, ExitStack() as bar:
        label, done, update = None, 0, bar.enter_context(progress_bar(title))
        for line in process.lines():
            watchdog.last_heard = time.monotonic()
            text, marked, report = line.partition(PROGRESS_PREFIX)
            file.write(text)
            if not marked:
                continue
            progress = Progress.model_validate_json(report)
            if progress.label != label:
                label, done = progress.label, 0
                bar.close()
                update = bar.enter_context(progress_bar(f"{title} ({label})"))
            done = max(done, progress.done)  # A forked process repeats the count that it inherited.
            update(done, progress.total)


def _explain(ended: Exit, log: Path) -> HarnessError:
    if (reported := log.with_name(FAILURE_FILE)).exists():
        failure = Failure.read(reported)
        if failure.bad_input:
            kind = InputChangedError if failure.input_changed else InputError
            return kind(failure.cause, failure.remedy)
        other = GpuFullError if failure.gpu_full else HarnessError
        return other(failure.cause, f"{failure.remedy} The log is {log}.".strip())
    if ended.out_of_memory or ended.status == 128 + signal.SIGKILL:
        certainty = "ran" if ended.out_of_memory else "was killed, most likely because it ran"
        return HarnessError(
            f"The worker {certainty} out of memory.",
            f"Allow it more memory, or lower --jobs. {RESUME}",
        )
    last_lines = "\n".join(log.read_text(encoding="utf-8").splitlines()[-5:])
    return HarnessError(
        f"The worker ended with status {ended.status} and no result:\n{last_lines}\n",
        f"The log is {log}.",
    )
