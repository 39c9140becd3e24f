"""Messages and progress bars, on standard error so that --json has standard output to itself."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn

# Users' names and paths must never be read as markup.
console = Console(stderr=True, markup=False, emoji=False, highlight=False, soft_wrap=True)

_bars = Progress(
    TextColumn("{task.description}", markup=False),
    BarColumn(),
    TaskProgressColumn(),
    TimeRemainingColumn(),
    console=console,
    transient=True,
    redirect_stdout=False,
    disable=not console.is_terminal,
)
_bars_lock = threading.Lock()


def results_console(json: bool = False) -> Console:
    """Standard output, unless JSON has it."""
    return Console(stderr=json, markup=False, emoji=False, highlight=False)


def say(message: str, style: str | None = None) -> None:
    console.print(message, style=style)


@contextmanager
def progress_bar(label: str) -> Iterator[Callable[[int, int | None], None]]:
    """Yields `update(done, total)`. Several threads may each show a bar."""
    with _bars_lock:
        _bars.start()
        bar = _bars.add_task(label, total=None)
    try:
        yield lambda done, total: _bars.update(bar, completed=done, total=total)
    finally:
        with _bars_lock:
            _bars.remove_task(bar)
            if not _bars.tasks and console.is_terminal:
                _bars.stop()
