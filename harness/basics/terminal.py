"""Messages and progress, on standard error so that --json has standard output to itself."""

import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn

Update = Callable[[int, int | None], None]

# Where no bar can be drawn: the wait for the first line of progress, and the longest wait.
FIRST_LINE_SECONDS = 15.0
LINE_SECONDS = 60.0

_lock = threading.Lock()
_silences = 0
# All threads' bars share one display, which exists while any is shown.
_bars: Progress | None = None


@contextmanager
def silenced() -> Iterator[None]:
    """Within this, no thread of the process shows a message or progress."""
    global _silences
    with _lock:
        _silences += 1
    try:
        yield
    finally:
        with _lock:
            _silences -= 1


def results_console(json: bool = False) -> Console:
    """Standard output, unless JSON has it."""
    return _console(stderr=json, soft_wrap=False)


def say(message: str, style: str | None = None) -> None:
    if not _silences:
        bars = _bars
        (bars.console if bars else _console()).print(message, style=style)


@contextmanager
def progress_bar(label: str) -> Iterator[Update]:
    """Yields `update(done, total)`. A log or a notebook gets a line now and then instead."""
    if _silences:
        yield lambda done, total: None
    else:
        # rich alone would trust FORCE_COLOR, which notebooks set.
        drawable = sys.stderr.isatty() and _console().is_interactive
        with (_bar if drawable else _lines)(label) as update:
            yield update


class _Console(Console):
    def on_broken_pipe(self) -> None:
        """rich would end the process. A run must not be lost because nobody reads along."""
        self.quiet = True


def _console(*, stderr: bool = True, soft_wrap: bool = True) -> Console:
    # Users' names and paths must never be read as markup.
    return _Console(
        stderr=stderr,
        soft_wrap=soft_wrap,
        markup=False,
        emoji=False,
        highlight=False,
        force_jupyter=False,
    )


@contextmanager
def _bar(label: str) -> Iterator[Update]:
    global _bars
    with _lock:
        bars = _bars = _bars or Progress(
            TextColumn("{task.description}", markup=False),
            BarColumn(),
            TaskProgressColumn(),
            TimeRemainingColumn(),
            console=_console(),
            transient=True,
            redirect_stdout=False,
        )
        bars.start()
        bar = bars.add_task(label, total=None)
    try:
        yield lambda done, total: bars.update(bar, completed=done, total=total)
    finally:
        with _lock:
            bars.remove_task(bar)
            if not bars.tasks:
                bars.stop()
                _bars = None


@contextmanager
def _lines(label: str) -> Iterator[Update]:
    started, ended, state = time.monotonic(), threading.Event(), "still working"

    def update(done: int, total: int | None) -> None:
        nonlocal state
        if total:
            state = f"{100 * done // total}%"

    def report() -> None:
        pause = FIRST_LINE_SECONDS
        while not ended.wait(pause):
            say(f"{label}: {state} after {timedelta(seconds=round(time.monotonic() - started))}")
            pause = min(2 * pause, LINE_SECONDS)

    reporter = threading.Thread(target=report, daemon=True)
    reporter.start()
    try:
        yield update
    finally:
        ended.set()
        reporter.join()
