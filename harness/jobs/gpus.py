"""Which GPUs a run may use. The worker confirms each with a test kernel."""

import os
import re
import shutil
import subprocess
from dataclasses import replace

from harness.contract.base import Job
from harness.environments.families import Family
from harness.errors import InputError
from harness.jobs.execute import Executor, new_run_id


def installed_gpus() -> list[dict[str, str]]:
    """What the driver reports; nothing if there is no working driver."""
    fields = ("index", "uuid", "name", "driver_version")
    if not shutil.which("nvidia-smi"):
        return []
    query = ["nvidia-smi", f"--query-gpu={','.join(fields)}", "--format=csv,noheader"]
    done = subprocess.run(query, capture_output=True, text=True)
    rows = done.stdout.splitlines() if done.returncode == 0 else []
    return [dict(zip(fields, row.split(", "), strict=False)) for row in rows]


def visible_gpus() -> list[str]:
    installed = [gpu["index"] for gpu in installed_gpus()]
    if not installed or (setting := os.environ.get("CUDA_VISIBLE_DEVICES")) is None:
        return installed
    visible = []
    for entry in map(str.strip, setting.split(",")):
        # Like CUDA, stop at the first entry that names no device.
        if entry not in installed and not entry.startswith(("GPU-", "MIG-")):
            break
        visible.append(entry)
    return visible


def check_device_name(device: str) -> None:
    if not re.fullmatch(r"auto|cpu|cuda(:\d+)?", device):
        raise InputError(f"Unknown device '{device}'.", "Use auto, cpu, cuda or cuda:N.")


def choose_gpus(device: str) -> list[str]:
    """The host's names of the GPUs to use; none for the CPU. cuda:N counts the visible ones."""
    check_device_name(device)
    visible = [] if device == "cpu" else visible_gpus()
    if not device.startswith("cuda"):
        return visible
    _, _, number = device.partition(":")
    if int(number or 0) >= len(visible):
        raise InputError(
            f"--device {device} was asked for, but {len(visible)} GPUs are visible.",
            "Check nvidia-smi and CUDA_VISIBLE_DEVICES, or use --device cpu.",
        )
    return [visible[int(number)]] if number else visible


def confirmed_gpus(gpus: list[str], device: str, executor: Executor, family: Family) -> list[str]:
    """Those on which the test kernel runs in the family's environment."""
    job = Job(stage="device", device="cuda")
    for gpu in gpus:
        trial = replace(executor, gpu=gpu, force=True, run_id=new_run_id())
        trial.run(job, family, model=f"GPU {gpu}", label="test kernel")
    return gpus
