"""JSON, uv, Docker and torch all need a path to be UTF-8, which a file's name need not be."""

import os
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Lock

from harness.basics.hashing import value_digest

_lock = Lock()


def utf8_path(path: Path) -> Path:
    """The path itself, or else one through a link that lasts as long as this process."""
    for place in (path, *path.parents):
        name = os.fsencode(place.name).decode(errors="replace")
        if name != place.name:
            with _lock:
                # The name is kept as far as it can be, since loaders go by its suffix.
                link = Path(_links().name, value_digest(str(place))[:16], _ascii(name))
                if not link.is_symlink():
                    link.parent.mkdir()
                    link.symlink_to(place)
            return link / path.relative_to(place)
    return path


def _ascii(name: str) -> str:
    return "".join(letter if letter.isascii() else "_" for letter in name)


@cache
def _links() -> TemporaryDirectory[str]:
    return TemporaryDirectory(prefix="harness-links-")
