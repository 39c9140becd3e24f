"""Spreads states or folds over the cores, each on one thread, so that no sum depends on them."""

from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

from harness.worker.fitting.threads import set_up_thread, thread_pool
from harness.worker.processes import count_processes, in_pool, in_processes

T = TypeVar("T")
R = TypeVar("R")

_BYTES_A_PROCESS = 500 * 2**20
# With more, a Base model would need over 4 GB.
_MOST_PROCESSES = 7


def workers(work: Callable[[T], R], items: Sequence[T]) -> Iterator[R]:
    """The results, in the items' order. Threads would spend much of their time on Python's lock."""

    def work_on(index: int) -> R:
        set_up_thread()
        return work(items[index])

    indices = range(len(items))
    count = min(count_processes(_BYTES_A_PROCESS), len(items), _MOST_PROCESSES)
    if count > 1:
        return in_processes(work_on, indices, count, in_order=True)
    return in_pool(thread_pool(1), work_on, indices, in_order=True)
