"""The memory that a job may still take, and the most that it has held."""

import re
import resource
import sys
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from threading import Thread

import psutil

_STATUS = Path("/proc/self/status")
_SHORTEST_INTERVAL_SECONDS = 0.25
# A reading walks every page of every process, so it takes longer the more there is to read.
_TIME_SHARE = 0.02
# By controller, which is unnamed in version 2 of cgroups.
_LIMIT_FILES = {"": "memory.max", "memory": "memory.limit_in_bytes"}


def available_bytes() -> int:
    """Slurm and Kubernetes limit a job through its cgroup, which the machine's figure ignores."""
    held = psutil.Process().memory_info().rss
    left = [limit - held for limit in cgroup_limits(Path("/"))]
    return int(min([psutil.virtual_memory().available, *left]))


def cgroup_limits(root: Path) -> Iterator[int]:
    """The memory limits of this process's cgroup and of those above it."""
    memberships = root / "proc/self/cgroup"
    if not memberships.exists():
        return
    for line in memberships.read_text(encoding="utf-8").splitlines():
        _, controller, path = line.split(":", 2)
        if controller in _LIMIT_FILES:
            group = Path(path.lstrip("/"))
            for level in (group, *group.parents):
                file = root / "sys/fs/cgroup" / controller / level / _LIMIT_FILES[controller]
                # A level may be hidden from a container, or hold "max".
                with suppress(OSError, ValueError):
                    yield int(file.read_bytes())


def resident_peak_bytes() -> int:
    """Of this process alone."""
    # Linux's getrusage would count the parent's memory at the moment when it started this process.
    with suppress(OSError, IndexError):
        return 1024 * int(re.findall(rb"VmHWM:\s*(\d+) kB", _STATUS.read_bytes())[0])
    unit = 1 if sys.platform == "darwin" else 1024
    return unit * resource.getrusage(resource.RUSAGE_SELF).ru_maxrss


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
