"""Spreads utterances over single-threaded processes, one for each CPU core.

One thread per utterance is faster than sharing each product between cores, and it makes the
features independent of the number of cores. The processes are forked, so they share the weights,
and a model need not be thread-safe.
"""

import multiprocessing
import os
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor, ProcessPoolExecutor, ThreadPoolExecutor, as_completed
from concurrent.futures.process import BrokenProcessPool
from typing import TypeVar, cast

from harness.contract.base import Device
from harness.errors import HarnessError
from harness.worker.device import usable_cores
from harness.worker.memory import available_bytes
from harness.worker.upstreams.file_hooks import EXTRACTION_THREAD

T = TypeVar("T")

# A wav2vec-style first convolution gives 410 bytes a sample; a process holds a few such tensors.
_BYTES_PER_SAMPLE = 2000
# While one thread runs the GPU, the others read, hash and write.
_GPU_THREADS = 4

# macOS's own libraries do not survive a fork. There one process has a fixed number of threads.
_CAN_FORK = sys.platform == "linux"
THREADS = 1 if _CAN_FORK else 4

_inherited_work: Callable[[int], object]


def count_processes(longest_samples: int) -> int:
    affordable = available_bytes() // (_BYTES_PER_SAMPLE * longest_samples)
    return max(1, min(usable_cores(), affordable)) if _CAN_FORK else 1


def run_in_processes(
    work: Callable[[int], T], indices: Sequence[int], device: Device, processes: int
) -> Iterator[T]:
    """The result of `work` for each index, in the order in which they finish."""
    processes = min(processes, len(indices))
    if device == "cuda":
        yield from _drain(ThreadPoolExecutor(_GPU_THREADS, EXTRACTION_THREAD), work, indices)
    elif processes <= 1:
        yield from map(work, indices)
    else:
        pool = ProcessPoolExecutor(
            processes, multiprocessing.get_context("fork"), _start_process, (work,)
        )
        yield from cast("Iterator[T]", _drain(pool, _work_in_process, indices))


def _drain(pool: Executor, work: Callable[[int], T], indices: Sequence[int]) -> Iterator[T]:
    try:
        for finished in as_completed(pool.submit(work, index) for index in indices):
            yield finished.result()
    except BrokenProcessPool as error:
        raise HarnessError(
            "An extraction process was killed, most likely for lack of memory.",
            "Allow the job more memory or fewer cores, and run again to resume.",
        ) from error
    finally:
        pool.shutdown(cancel_futures=True)


def _start_process(work: Callable[[int], object]) -> None:
    """`work` arrives through the fork; sending it with each index would pickle the model."""
    global _inherited_work
    _inherited_work = work
    threading.Thread(target=_end_with_parent, daemon=True).start()


def _work_in_process(index: int) -> object:
    return _inherited_work(index)


def _end_with_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent is not None
    parent.join()
    os._exit(1)
