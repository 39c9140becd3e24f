"""Paths as users type them."""

from os.path import expanduser
from pathlib import Path, PurePosixPath

# What file managers leave behind.
_LITTER = {".DS_Store", "__MACOSX", "Thumbs.db", "desktop.ini", ".directory"}


def user_path(typed: str | Path) -> Path:
    """Unlike Path.expanduser, this leaves an unknown `~name` for a "does not exist" message."""
    return Path(expanduser(typed))  # noqa: PTH111


def is_litter(name: str) -> bool:
    return any(part in _LITTER or part.startswith("._") for part in PurePosixPath(name).parts)


def is_hidden(inside: Path) -> bool:
    """Whether a path inside a folder is none of what its owner put there."""
    dotted = any(part.startswith((".", "__pycache__")) for part in inside.parts)
    return dotted or is_litter(inside.as_posix())
