"""Where a job ran, as read inside the worker."""

import re
import sys
from functools import lru_cache
from importlib.metadata import distributions
from pathlib import Path

from harness.contract.base import Record


class Gpu(Record):
    name: str
    memory_bytes: int
    capability: str
    driver: str | None


class Hardware(Record):
    cpu: str
    architecture: str
    cores: int
    memory_bytes: int
    gpu: Gpu | None


class WorkerEnvironment(Record):
    hardware: Hardware
    os: str
    python: str
    # The CUDA release that torch was built with.
    cuda: str | None
    packages: dict[str, str]
    device: str
    seconds: float
    peak_memory_bytes: int


def installed_packages() -> dict[str, str]:
    """This interpreter's. The first of two installed copies is the one that gets imported."""
    packages: dict[str, str] = {}
    for place in filter(Path.exists, map(Path, reversed(sys.path))):
        packages |= _packages_in(place.absolute(), place.stat().st_mtime_ns)
    return dict(sorted(packages.items()))


@lru_cache
def _packages_in(place: Path, _changed: int) -> dict[str, str]:
    """Reading them takes a fifth of a second, and installing one changes its folder's time."""
    found = [each.metadata for each in distributions(path=[str(place)])]
    named = (each for each in reversed(found) if each["Name"])
    return {re.sub(r"[-_.]+", "-", each["Name"]).lower(): each["Version"] for each in named}
