"""Families: the pinned sets of packages that jobs run in."""

import hashlib
import re
from dataclasses import dataclass, field
from pathlib import Path

from harness.basics.bundled import IMAGES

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
    # The lock is read once, so that what is hashed is what is installed and what a run keeps.
    content: bytes = field(default=b"", repr=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "content", self.content or self.lock.read_bytes())

    @classmethod
    def bundled(cls, name: str) -> "Family":
        return cls(name, IMAGES / f"{name}.lock")

    @property
    def lock_sha256(self) -> str:
        return hashlib.sha256(self.content).hexdigest()

    @property
    def entries(self) -> list[str]:
        """The lock's requirements and options, each on one line, without comments."""
        text = re.sub(r"(?m)(^|[ \t])#.*|\\\r?\n", " ", self.content.decode("utf-8-sig"))
        return [" ".join(line.split()) for line in text.splitlines() if line.strip()]
