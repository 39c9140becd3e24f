"""Paths as users type them."""

from os.path import expanduser
from pathlib import Path


def user_path(typed: str | Path) -> Path:
    """Unlike Path.expanduser, this leaves an unknown `~name` for a "does not exist" message."""
    return Path(expanduser(typed))  # noqa: PTH111
