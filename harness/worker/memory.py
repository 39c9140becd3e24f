"""The most memory that a job has held."""

import re
import resource
import sys
import time
from contextlib import suppress
from pathlib import Path
from threading import Thread

import psutil

_SHORTEST_INTERVAL_SECONDS = 0.25
# A reading walks every page of every process, so it takes longer the more there is to read.
_TIME_SHARE = 0.02


def resident_peak_bytes() -> int:
    """Of this process alone."""
    if sys.platform == "darwin":
        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    # Linux's getrusage would count the parent's memory at the moment when it started this process.
    status = Path("/proc/self/status").read_text(encoding="utf-8")
    return 1024 * int(re.findall(r"VmHWM:\s*(\d+) kB", status)[0])


class MemoryWatch(Thread):
    """Also covers the processes that a stage forks. Pages that they share count once."""

    def __init__(self) -> None:
        super().__init__(daemon=True)
        self._with_children = 0

    def run(self) -> None:
        this, cost = psutil.Process(), 0.0
        while sys.platform == "linux":
            time.sleep(max(_SHORTEST_INTERVAL_SECONDS, cost / _TIME_SHARE))
            started = time.thread_time()
            with suppress(psutil.Error):
                if children := this.children():
                    held = sum(each.memory_full_info().pss for each in (this, *children))
                    self._with_children = max(self._with_children, held)
            cost = time.thread_time() - started

    def peak_bytes(self) -> int:
        return max(resident_peak_bytes(), self._with_children)
