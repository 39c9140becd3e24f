"""Which files a run may hold, in a folder or in an archive."""

import os
import unicodedata
from collections.abc import Iterator
from pathlib import Path

from harness.basics.paths import is_litter
from harness.errors import InputError

MAX_FILES = 100_000
# Saved images are counted apart, since they are never unpacked.
MAX_BYTES = 2 * 10**9
MAX_IMAGE_BYTES = 100 * 10**9


def stays_inside(name: str) -> bool:
    """Whether a relative path is plain, and cannot leave its folder on any system."""
    parts = name.split("/")
    return not (
        any(part in ("", ".", "..") for part in parts)
        or parts[0][1:2] == ":"
        or any(character in name for character in "\\\0\r\n")
    )


def plain_name(name: str) -> str:
    """Some file systems decompose accents. The name is the same all the same."""
    return unicodedata.normalize("NFC", name)


def too_many_files(where: Path) -> InputError:
    return InputError(
        f"{where} holds more than the limit of {MAX_FILES:,} files.", "Check that it is one run."
    )


def list_files(folder: Path) -> dict[str, Path]:
    """Every file but litter, by its path inside the folder."""
    files = {}
    for count, entry in enumerate(_walk(folder), 1):
        name = plain_name(Path(entry).relative_to(folder).as_posix())
        if count > MAX_FILES:
            raise too_many_files(folder)
        if not entry.is_file(follow_symlinks=False):
            raise InputError(
                f"{name} in {folder} is a link or a special file; a run holds only plain files.",
                "If you trust where it leads, work on a copy made with `cp -RL`.",
            )
        if not stays_inside(name):
            raise InputError(f"{name!r} in {folder} is not a portable file name.", "Rename it.")
        files[name] = Path(entry)
    return dict(sorted(files.items()))


def _walk(folder: Path) -> Iterator[os.DirEntry[str]]:
    waiting = [folder]
    while waiting:
        with os.scandir(waiting.pop()) as entries:
            for entry in entries:
                if is_litter(entry.name):
                    continue
                if entry.is_dir(follow_symlinks=False):
                    waiting.append(Path(entry))
                else:
                    yield entry
