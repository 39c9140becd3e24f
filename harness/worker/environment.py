"""Reads the hardware and the versions where the work ran."""

import platform
import re
from pathlib import Path

import psutil
import torch

from harness.contract.environment import Gpu, Hardware, WorkerEnvironment, installed_packages


def read_environment(device: str, seconds: float, peak_memory_bytes: int) -> WorkerEnvironment:
    return WorkerEnvironment(
        hardware=Hardware(
            cpu=_first_match("/proc/cpuinfo", r"model name\s*: (.+)") or platform.processor(),
            architecture=platform.machine(),
            cores=psutil.cpu_count(),
            memory_bytes=psutil.virtual_memory().total,
            gpu=_read_gpu(device) if device.startswith("cuda") else None,
        ),
        os=", ".join(
            filter(
                None, [_first_match("/etc/os-release", 'PRETTY_NAME="(.+)"'), platform.platform()]
            )
        ),
        python=platform.python_version(),
        cuda=torch.version.cuda,
        packages=installed_packages(),
        device=torch.device(device).type,
        seconds=round(seconds, 3),
        peak_memory_bytes=peak_memory_bytes,
    )


def _read_gpu(device: str) -> Gpu:
    card = torch.cuda.get_device_properties(device)
    return Gpu(
        name=card.name,
        memory_bytes=card.total_memory,
        capability=f"{card.major}.{card.minor}",
        driver=_first_match("/proc/driver/nvidia/version", r"NVRM version:.*?(\d+\.\d+[.\d]*)"),
    )


def _first_match(system_file: str, pattern: str) -> str | None:
    path = Path(system_file)
    match = re.search(pattern, path.read_text(encoding="utf-8")) if path.exists() else None
    return match[1] if match else None
