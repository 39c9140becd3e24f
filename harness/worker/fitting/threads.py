"""Parallel work whose arithmetic does not depend on the number of cores.

A kernel's sums change with its thread count. So every kernel runs on one thread, and the work is
cut into parts that depend only on the job.
"""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import torch

T = TypeVar("T")
R = TypeVar("R")


def set_up_thread() -> None:
    torch.set_num_threads(1)
    # A confident model's gradients underflow, and some CPUs are very slow on denormal numbers.
    torch.set_flush_denormal(True)


def thread_pool(threads: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(max(1, threads), initializer=set_up_thread)


def parallel_map(function: Callable[[T], R], items: Iterable[T], threads: int) -> list[R]:
    with thread_pool(threads) as pool:
        return list(pool.map(function, items))
