"""Families: the pinned sets of packages that jobs run in."""

from dataclasses import dataclass
from pathlib import Path

from harness.basics.bundled import IMAGES
from harness.basics.hashing import file_digest

PYTHON_VERSION = "3.11"

UPSTREAM_FAMILIES = ("fairseq", "s3prl", "transformers", "torchaudio")
FAMILIES = (*UPSTREAM_FAMILIES, "probes")

# The packages that all families share, and those that source packages are built with.
SHARED_LOCK = IMAGES / "torch.lock"
BUILD_LOCK = IMAGES / "build.lock"
UV_SETTINGS = IMAGES / "uv.toml"

# With this set, fairseq skips the compiled extensions that inference never uses.
BUILD_VARIABLES = {"READTHEDOCS": "1"}


@dataclass(frozen=True)
class Family:
    name: str
    # Complete: it repeats the shared lock's packages.
    lock: Path

    @classmethod
    def bundled(cls, name: str) -> "Family":
        return cls(name, IMAGES / f"{name}.lock")

    @property
    def lock_sha256(self) -> str:
        return file_digest(self.lock)
