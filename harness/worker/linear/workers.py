"""Spreads states or folds over the cores, one thread for each, so that no sum depends on them."""

from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

from harness.contract.linear import LinearJob
from harness.worker.device import usable_cores
from harness.worker.probes.threads import thread_pool

T = TypeVar("T")
R = TypeVar("R")

# Each takes a few hundred megabytes, and more would only wait for Python's lock.
_MOST_THREADS = 4


def workers(job: LinearJob, work: Callable[[T], R], items: Sequence[T]) -> Iterator[R]:
    """The results, in the items' order."""
    with thread_pool(min(usable_cores(), _MOST_THREADS) if job.device == "cpu" else 1) as pool:
        yield from pool.map(work, items)
