"""Confirms the device and makes its arithmetic repeatable."""

import os
import random
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import torch

from harness.contract.base import Job, Record
from harness.contract.cores import usable_cores
from harness.errors import HarnessError


def set_up_device(job: Job) -> None:
    random.seed(job.seed)
    np.random.seed(job.seed)
    torch.manual_seed(job.seed)
    torch.set_num_threads(usable_cores())
    if job.device == "cuda":
        # cuDNN keeps a plan of 200 kB for each length, in each thread: by default, 10,000.
        os.environ.setdefault("TORCH_CUDNN_V8_API_LRU_CACHE_LIMIT", "256")
        _run_test_kernel()
        torch.backends.cuda.matmul.allow_tf32 = job.tf32
        torch.backends.cudnn.allow_tf32 = job.tf32
        torch.backends.cudnn.benchmark = False
        torch.use_deterministic_algorithms(True, warn_only=True)
        # That mode also fills every new tensor, at a cost, though no kernel here reads one unset.
        torch.utils.deterministic.fill_uninitialized_memory = False  # type: ignore[attr-defined]


@contextmanager
def fastest_kernels() -> Iterator[None]:
    """For timing: a deployed model is not held to repeatable arithmetic."""
    deterministic = torch.are_deterministic_algorithms_enabled()
    warn_only = torch.is_deterministic_algorithms_warn_only_enabled()
    torch.use_deterministic_algorithms(False)
    try:
        yield
    finally:
        torch.use_deterministic_algorithms(deterministic, warn_only=warn_only)


def confirm(job: Job, folder: Path) -> Record:
    """The stage in which setting up the device is the whole job."""
    return Record()


def _run_test_kernel() -> None:
    """Some engines ignore a GPU request, and a wheel may lack kernels for the card."""
    try:
        ones = torch.ones(8, 8, device="cuda")
        (ones @ ones).sum().item()
    except (RuntimeError, AssertionError) as error:
        # What follows the first sentence is advice on debugging CUDA.
        reason = str(error).partition("\n")[0].partition(". ")[0].rstrip(".")
        raise HarnessError(
            f"A test kernel failed on the GPU: {reason}.",
            f"This torch needs a driver for CUDA {torch.version.cuda}, a card that it has kernels "
            "for, and in a container NVIDIA's container toolkit. Or use --device cpu.",
        ) from error
