"""A bundled family's CPU variant: its lock with torch's CPU builds, and nothing of CUDA."""

import os
import platform
import re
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
    if wanted == "cpu" and not _replaced() <= set(map(_pin, _entries(family.content))):
        return "cuda"
    return wanted


def requirements(lock: bytes, variant: Variant | None) -> str:
    if variant != "cpu":
        return lock.decode("utf-8-sig")
    replaced = _replaced()
    kept = [e for e in _entries(lock) if not e.startswith(_FOR_CUDA) and _pin(e) not in replaced]
    return "".join([*kept, *_entries(CPU_LOCK.read_bytes())])


def key_parts(variant: Variant | None) -> list[str]:
    return [file_digest(CPU_LOCK)] if variant == "cpu" else []


def index_variables(variant: Variant | None) -> dict[str, str]:
    """Where uv finds the CPU builds. It knows PyTorch's own index."""
    if variant != "cpu":
        return {}
    if not (index := os.environ.get("HARNESS_TORCH_INDEX", "").rstrip("/")):
        return {"UV_TORCH_BACKEND": "cpu"}
    # As an index it would also answer for numpy and others, with other versions than ours.
    pages = sorted(f"{index}/{pin.partition('==')[0]}/" for pin in _replaced())
    return {"UV_FIND_LINKS": ",".join(pages)}


def cpu_index_answers() -> bool:
    """Whether it serves the smaller of the two wheels, with the pinned hash."""
    with TemporaryDirectory(prefix="harness-") as scratch:
        wanted = Path(scratch, "wanted.txt")
        wanted.write_text(_entries(CPU_LOCK.read_bytes())[-1], encoding="utf-8")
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


def _entries(lock: bytes) -> list[str]:
    return re.findall(r"(?m)^[^\s#].*\n(?:[ \t].*\n)*", lock.decode("utf-8-sig"))


def _pin(entry: str) -> str:
    return entry.split()[0]


def _replaced() -> set[str]:
    return {_pin(entry).removesuffix("+cpu") for entry in _entries(CPU_LOCK.read_bytes())}
