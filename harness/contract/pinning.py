"""Holds a file that is read in place to the bytes that were hashed.

A file's stamp includes its change time, which the system moves at every write or rename and which
no program can set back. While the stamp stays, so do the bytes, and nothing is hashed or copied.
"""

import hashlib
import os
import stat
import time
from collections.abc import Iterable
from pathlib import Path
from typing import Self

from harness.contract.base import Input
from harness.errors import InputChangedError

# How often a file is read before it counts as one that will not hold still.
ATTEMPTS = 3

_SECOND = 10**9
_REMEDY = "Run again once nothing writes to it, or name a copy that stays as it is."


def pin(path: Path) -> Input:
    for _ in range(ATTEMPTS):
        with path.open("rb") as file:
            before = os.fstat(file.fileno())
            _await_next_tick(before.st_ctime_ns)
            sha256 = hashlib.file_digest(file, "sha256").hexdigest()
        if _stamp(path) == _stamp_of(before):
            return Input(path=path, sha256=sha256, stamp=_stamp_of(before))
    raise InputChangedError(f"{path} is being written.", _REMEDY)


def confirm(file: Input) -> Input:
    """The file with its present stamp. Raises if it no longer holds the bytes that were hashed."""
    if file.stamp is None or _stamp(file.path) == file.stamp:
        return file
    try:
        now = pin(file.path)
    except (FileNotFoundError, NotADirectoryError, IsADirectoryError):
        raise InputChangedError(f"{file.path} was deleted after it was hashed.", _REMEDY) from None
    if now.sha256 != file.sha256:
        raise InputChangedError(f"{file.path} was rewritten after it was hashed.", _REMEDY)
    return now


class Unchanged:
    """Around reading: on leaving, it raises unless what was read are the bytes that were hashed.

    It may be entered again and again, and each time answers for all the time since it was made.
    """

    def __init__(self, files: Iterable[Input]) -> None:
        pinned = [file for file in files if file.stamp]
        ways = {way for file in pinned for way in (file.path, *file.path.parents)}
        self._ways = {way: _status(way) for way in ways}
        self._files = list(map(confirm, pinned))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, _kind: object, error: BaseException | None, _trace: object) -> None:
        # Ctrl-C passes. Any other error may be that of a reader who met a half-written file.
        if error is not None and not isinstance(error, Exception):
            return
        changed = [file.path for file in self._files if _stamp(file.path) != file.stamp]
        changed += [way for way, before in self._ways.items() if _was_moved(way, before)]
        if changed:
            raise InputChangedError(f"{changed[0]} changed while it was being read.", _REMEDY)


def _was_moved(way: Path, before: os.stat_result | None) -> bool:
    """Swapping a link or a folder, and back, leaves the stamps of the files behind it alone."""
    if before is None or (now := _status(way)) is None:
        return True
    # A new entry moves both of a folder's times, and renaming the folder moves only one.
    has_new_entries = stat.S_ISDIR(now.st_mode) and now.st_mtime_ns != before.st_mtime_ns
    return now.st_ctime_ns != before.st_ctime_ns and not has_new_entries


def _await_next_tick(changed_ns: int) -> None:
    """A second write within one tick would keep the stamp. Lustre and FAT count whole seconds."""
    tick = _SECOND // 50 if changed_ns % _SECOND else 2 * _SECOND
    if -tick < (age := time.time_ns() - changed_ns) < tick:
        time.sleep((tick - age) / _SECOND)


def _stamp(path: Path) -> str | None:
    try:
        # Opening it makes NFS ask the server. A plain stat may be answered from a cache.
        with path.open("rb", buffering=0) as file:
            return _stamp_of(os.fstat(file.fileno()))
    except OSError:
        return None


def _stamp_of(status: os.stat_result) -> str:
    """Without the device's number, which differs between a cluster's nodes."""
    return f"{status.st_ino}:{status.st_size}:{status.st_mtime_ns}:{status.st_ctime_ns}"


def _status(path: Path) -> os.stat_result | None:
    try:
        return path.lstat()
    except OSError:
        return None
