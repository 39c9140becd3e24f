"""Spreads work over single-threaded processes, one for each CPU core.

One thread for each item is faster than sharing each product between cores, and it makes results
independent of the number of cores. The processes are forked, so they share what has been loaded,
and the work need not be thread-safe.
"""

import multiprocessing
import os
import pickle
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor, ProcessPoolExecutor, as_completed
from concurrent.futures.process import BrokenProcessPool
from typing import TypeVar

from harness.contract.cores import usable_cores
from harness.errors import HarnessError
from harness.worker.memory import available_bytes

T = TypeVar("T")

# macOS's own libraries do not survive a fork.
CAN_FORK = sys.platform == "linux"

_inherited_work: Callable[[int], object]


def count_processes(bytes_each: int) -> int:
    return max(1, min(usable_cores(), available_bytes() // bytes_each)) if CAN_FORK else 1


def in_processes(
    work: Callable[[int], T], indices: Sequence[int], processes: int, *, in_order: bool = False
) -> Iterator[T]:
    """The result of `work` for each index, by default in the order in which they finish."""
    if processes <= 1:
        yield from map(work, indices)
        return
    pool = ProcessPoolExecutor(
        processes, multiprocessing.get_context("fork"), _start_process, (work,)
    )
    try:
        yield from map(pickle.loads, in_pool(pool, _work_in_process, indices, in_order=in_order))
    except BrokenProcessPool as error:
        raise HarnessError(
            "One of the job's processes was killed, most likely for lack of memory.",
            "Allow the job more memory or fewer cores, and run again to resume.",
        ) from error


def in_pool(
    pool: Executor, work: Callable[[int], T], indices: Sequence[int], *, in_order: bool = False
) -> Iterator[T]:
    try:
        if in_order:
            yield from pool.map(work, indices)
        else:
            for finished in as_completed(pool.submit(work, index) for index in indices):
                yield finished.result()
    finally:
        pool.shutdown(cancel_futures=True)


def _start_process(work: Callable[[int], object]) -> None:
    """`work` arrives through the fork; sending it with each index would pickle the model."""
    global _inherited_work
    _inherited_work = work
    threading.Thread(target=_end_with_parent, daemon=True).start()


def _work_in_process(index: int) -> bytes:
    # The pool's own pickler would put tensors into shared memory, of which containers have little.
    return pickle.dumps(_inherited_work(index))


def _end_with_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent is not None
    parent.join()
    os._exit(1)
