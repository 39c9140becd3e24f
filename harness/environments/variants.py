"""A bundled family's CPU variant: its lock with torch's CPU builds, and nothing of CUDA."""

import os
import platform
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Literal

from harness.basics.bundled import IMAGES
from harness.basics.hashing import file_digest
from harness.environments.families import FAMILIES, PYTHON_VERSION, Family
from harness.environments.uv import run_uv
from harness.errors import HarnessError

Variant = Literal["cuda", "cpu"]

CPU_LOCK = IMAGES / "torch-cpu.lock"
SIZES: dict[Variant | None, str] = {"cuda": "7 GB", "cpu": "1.5 GB", None: "1 to 7 GB"}

_FOR_CUDA = ("nvidia-", "cuda-", "triton==")
_PATIENCE = {"UV_HTTP_RETRIES": "0", "UV_HTTP_TIMEOUT": "15"}


def has_variants() -> bool:
    """Elsewhere, the wheels that the locks pin hold no CUDA."""
    return platform.machine() == "x86_64"


def variant_of(family: Family, wanted: Variant) -> Variant | None:
    """None where there is no choice. A user's own packages may be tied to one build of torch."""
    if family.name not in FAMILIES or not has_variants():
        return None
    if wanted == "cpu" and _cpu_builds().keys() - {entry.split()[0] for entry in family.entries}:
        return "cuda"
    return wanted


def requirements(family: Family, variant: Variant | None) -> list[str]:
    if variant != "cpu":
        return family.entries
    builds = _cpu_builds()
    kept = (entry for entry in family.entries if not entry.startswith(_FOR_CUDA))
    return [builds.get(entry.split()[0], entry) for entry in kept]


def key_parts(variant: Variant | None) -> list[str]:
    return [file_digest(CPU_LOCK)] if variant == "cpu" else []


def index_variables(variant: Variant | None) -> dict[str, str]:
    """Where uv finds the CPU builds. It knows PyTorch's own index."""
    if variant != "cpu":
        return {}
    if not (index := os.environ.get("HARNESS_TORCH_INDEX", "").rstrip("/")):
        return {"UV_TORCH_BACKEND": "cpu"}
    # As an index it would also answer for numpy and others, with other versions than ours.
    pages = sorted(f"{index}/{pin.partition('==')[0]}/" for pin in _cpu_builds())
    return {"UV_FIND_LINKS": ",".join(pages)}


def cpu_index_answers() -> bool:
    """Whether it serves the smaller of the two wheels, with the pinned hash."""
    with TemporaryDirectory(prefix="harness-") as scratch:
        wanted = Path(scratch, "wanted.txt")
        wanted.write_text(max(_cpu_builds().values()), encoding="utf-8")
        try:
            run_uv(
                *("reach the CPU builds", "", "pip", "install", "--no-deps", "--no-cache"),
                *("--python-version", PYTHON_VERSION, "--python-platform", "x86_64-manylinux_2_28"),
                *("--target", Path(scratch, "target"), "--require-hashes", "-r", wanted),
                variables=index_variables("cpu") | _PATIENCE,
            )
        except HarnessError:
            return False
    return True


def _cpu_builds() -> dict[str, str]:
    """Their entries, by the pins that they replace."""
    return {entry.partition("+cpu")[0]: entry for entry in Family("cpu", CPU_LOCK).entries}
