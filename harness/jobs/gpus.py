"""Which GPUs a run may use: those that the driver lists, and then those that prove to work."""

import os
import re
import subprocess
from dataclasses import dataclass, replace

from harness.basics.terminal import say
from harness.contract.base import Job
from harness.environments.families import FAMILIES, Family
from harness.errors import HarnessError, InputError
from harness.jobs.execute import Executor, new_run_id
from harness.runtimes.base import Runtime
from harness.runtimes.trial import Card, try_gpu
from harness.store.entries import Store

# What the bundled families' torch was built for.
_CUDA = 12
_OLDEST_CAPABILITY = (7, 0)
_ARCHITECTURE = "x86_64"

_LISTING_SECONDS = 60


@dataclass(frozen=True)
class ListedGpu:
    index: str
    uuid: str
    name: str
    free_mebibytes: int


def installed_gpus() -> list[ListedGpu]:
    """What the driver reports; nothing if there is no working driver."""
    query = ["nvidia-smi", "--query-gpu=index,uuid,name,memory.free", "--format=csv,noheader"]
    try:
        done = subprocess.run(query, capture_output=True, text=True, timeout=_LISTING_SECONDS)
    except (OSError, subprocess.TimeoutExpired):
        return []
    # A card that is split, or that shares the host's memory, gives a word in place of the amount.
    rows = re.findall(r"(?m)^(\d+), (GPU-\S+), (.+), (\d*).*$", done.stdout)
    return [ListedGpu(index, uuid, name, int(free or 0)) for index, uuid, name, free in rows]


def visible_gpus() -> list[str]:
    """As UUIDs, since CUDA numbers cards fastest first and nvidia-smi by their bus."""
    installed = installed_gpus()
    if not installed or (setting := os.environ.get("CUDA_VISIBLE_DEVICES")) is None:
        return [gpu.uuid for gpu in installed]
    visible = []
    for entry in map(str.strip, setting.split(",")):
        start = entry if entry.startswith("GPU-") else ()
        named = [gpu.uuid for gpu in installed if entry == gpu.index or gpu.uuid.startswith(start)]
        # Like CUDA, stop at the first entry that names no one device.
        if len(named) != 1 and not entry.startswith("MIG-"):
            break
        visible += named or [entry]
    return visible


def gpu_title(uuid: str) -> str:
    listed = (f"GPU {gpu.index} ({gpu.name})" for gpu in installed_gpus() if gpu.uuid == uuid)
    return next(listed, f"GPU {uuid}")


def check_device_name(device: str) -> None:
    if not re.fullmatch(r"auto|cpu|cuda(:\d+)?", device):
        raise InputError(f"Unknown device '{device}'.", "Use auto, cpu, cuda or cuda:N.")


def choose_gpus(device: str) -> list[str]:
    """The UUIDs to use, the freest first; none for the CPU. cuda:N counts the visible GPUs."""
    check_device_name(device)
    visible = [] if device == "cpu" else visible_gpus()
    if not device.startswith("cuda"):
        return _freest_first(visible)
    _, _, number = device.partition(":")
    if int(number or 0) >= len(visible):
        raise InputError(
            f"--device {device} was asked for, but {len(visible)} GPUs are visible.",
            "Check nvidia-smi and CUDA_VISIBLE_DEVICES, or use --device cpu.",
        )
    return [visible[int(number)]] if number else _freest_first(visible)


def _freest_first(gpus: list[str]) -> list[str]:
    free = {gpu.uuid: gpu.free_mebibytes for gpu in installed_gpus()} if gpus[1:] else {}
    return sorted(gpus, key=lambda uuid: -free.get(uuid, 0))


def confirmed_gpus(
    gpus: list[str], device: str, executor: Executor, family: Family, most: int | None = None
) -> list[str]:
    """The first `most` that run a test kernel. `auto` drops one that fails; otherwise it raises."""
    if gpus and device != "auto" and not executor.runtime.is_built(family):
        check_gpu(gpus[0], executor, family)  # It may save the build.
    working: list[str] = []
    for gpu in gpus:
        if len(working) == most:
            break
        executor.runtime.build(family)  # A build that fails is no fault of the GPU's.
        try:
            check_gpu(gpu, executor, family)
            working.append(gpu)
        except HarnessError as error:
            if device != "auto":
                raise
            say_passed_over(gpu, error, is_last=gpu == gpus[-1] and not working)
    return working


def say_passed_over(gpu: str, error: HarnessError, *, is_last: bool) -> None:
    instead = "Using the CPU, not" if is_last else "Not using"
    say(f"{instead} {gpu_title(gpu)}. {' '.join(error.cause.split())}", "yellow")


def check_gpu(gpu: str, executor: Executor, family: Family) -> None:
    """Run a test kernel in the family's environment or, until that is built, ask the driver."""
    if executor.runtime.is_built(family):
        trial = replace(executor, gpu=gpu, force=True, run_id=new_run_id())
        job = Job(stage="device", device="cuda")
        trial.run(job, family, model=gpu_title(gpu), label="test kernel")
    elif family.name in FAMILIES:
        ask_driver(gpu, executor.runtime, executor.store)
    else:  # It may bring another torch.
        try_gpu(executor.runtime, executor.store, gpu)


def ask_driver(gpu: str, runtime: Runtime, store: Store) -> None:
    """Raises unless the pinned torch can be expected to use the GPU. Builds nothing."""
    if lack := _what_torch_lacks(try_gpu(runtime, store, gpu)):
        raise HarnessError(f"The pinned torch cannot use the GPU: {lack}.", "Use --device cpu.")


def _what_torch_lacks(card: Card) -> str | None:
    if card.architecture != _ARCHITECTURE:
        return f"it has no CUDA on {card.architecture}"
    if card.capability < _OLDEST_CAPABILITY:
        return "it has no kernels for compute capability {}.{}".format(*card.capability)
    if card.cuda < _CUDA:
        return f"it needs a driver for CUDA {_CUDA}, not {card.cuda}"
    return None
