"""Confirms the device and makes its arithmetic repeatable."""

import os
import random
from pathlib import Path

import numpy as np
import torch

from harness.contract.base import Job, Record
from harness.errors import HarnessError


def usable_cores() -> int:
    """This job's share of the machine. No result may depend on it."""
    if share := os.environ.get("HARNESS_CORES"):
        return int(share)
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def set_up_device(job: Job) -> None:
    random.seed(job.seed)
    np.random.seed(job.seed)
    torch.manual_seed(job.seed)
    torch.set_num_threads(usable_cores())
    if job.device == "cuda":
        _run_test_kernel()
        torch.backends.cuda.matmul.allow_tf32 = job.tf32
        torch.backends.cudnn.allow_tf32 = job.tf32
        torch.backends.cudnn.benchmark = False
        torch.use_deterministic_algorithms(True, warn_only=True)


def confirm(job: Job, folder: Path) -> Record:
    """The stage in which setting up the device is the whole job."""
    return Record()


def _run_test_kernel() -> None:
    """Some engines ignore a GPU request, and a wheel may lack kernels for the card."""
    try:
        ones = torch.ones(8, 8, device="cuda")
        (ones @ ones).sum().item()
    except (RuntimeError, AssertionError) as error:
        raise HarnessError(
            f"A GPU was asked for, but a test kernel failed inside the environment: {error}",
            f"This torch needs a driver for CUDA {torch.version.cuda}, a card that it has kernels "
            "for, and in a container NVIDIA's container toolkit. Or use --device cpu.",
        ) from error
