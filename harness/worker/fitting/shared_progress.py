"""One progress bar for work that several threads share."""

import time
from threading import Lock

from harness.worker.progress import report_progress

_SECONDS_BETWEEN_REPORTS = 0.2


class SharedProgress:
    def __init__(self, label: str, total: int) -> None:
        self._label = label
        self._total = total
        self._done = 0
        self._next_report = 0.0
        self._lock = Lock()

    def add(self, count: int) -> None:
        """Adding nothing still tells the host that the worker is alive."""
        with self._lock:
            self._done += count
            now = time.monotonic()
            if now >= self._next_report or (count and self._done == self._total):
                self._next_report = now + _SECONDS_BETWEEN_REPORTS
                report_progress(self._label, self._done, self._total)
