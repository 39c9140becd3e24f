"""The store: finished work under content keys, shared safely between runs."""

import fcntl
import json
import os
import shutil
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock, Timeout
from platformdirs import user_cache_path

from harness.basics.hashing import files_digest, folder_digests
from harness.basics.paths import user_path
from harness.basics.terminal import say
from harness.contract.base import Input
from harness.errors import HarnessError, InputError

SEAL_FILE = "seal.json"
PARTIAL_SUFFIX = ".partial"
# In each kind's folder. A lock's file stays, and so shows that a key is the harness's.
LOCKS = ".held"
# In a Hub repository's folder that the harness began: a line COMMIT/NAME for each file it fetched.
HUB_MARK = ".made-by-harness"


@dataclass(frozen=True)
class Entry:
    path: Path
    reused: bool


@dataclass(frozen=True)
class Store:
    root: Path

    @classmethod
    def default(cls) -> "Store":
        home = os.environ.get("HARNESS_HOME") or user_cache_path("minisuperb-eval")
        return cls(user_path(home).resolve())

    def path(self, kind: str, key: str) -> Path:
        return (self.root / kind).resolve() / key

    @contextmanager
    def in_use(self, *, alone: bool = False) -> Iterator[None]:
        """Any number of runs may share the store, but pruning needs it alone."""
        try:
            self.root.mkdir(parents=True, exist_ok=True)
            file = (self.root / ".in-use").open("a+b")
        except OSError as error:
            raise InputError(
                f"Cannot use {self.root} as the store: {error.strerror}.",
                "Set HARNESS_HOME to a folder that you can write.",
            ) from error
        with file:
            try:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB if alone else fcntl.LOCK_SH)
            except BlockingIOError as error:
                raise HarnessError("A run is using the store.", "Prune once it ends.") from error
            yield

    @contextmanager
    def hold(self, kind: str, key: str) -> Iterator[None]:
        """Keep other runs away from an entry. A thread may hold it more than once."""
        locks = self.path(kind, LOCKS)
        locks.mkdir(parents=True, exist_ok=True)
        lock = FileLock(locks / key, is_singleton=True)
        try:
            lock.acquire(timeout=2)
        except Timeout:
            say(f"Waiting for another job that is using {kind}/{key[:12]}.")
            lock.acquire()
        try:
            yield
        finally:
            lock.release()

    def has(self, kind: str, key: str, *, made_by: str | None = None) -> bool:
        """Whether the entry is there and whole. A damaged one is removed."""
        path = self.path(kind, key)
        with self.hold(kind, key):
            if not _counts(path, made_by):
                return False
            if _is_intact(path):
                return True
            say(f"The stored entry {kind}/{key[:12]} is damaged; making it again.", "yellow")
            shutil.rmtree(path)
            return False

    def ensure(
        self, kind: str, key: str, fill: Callable[[Path], None], *, made_by: str | None = None
    ) -> Entry:
        """Get an entry, calling `fill` to make it if need be.

        `fill` works in a partial folder, where it may find what an interrupted call left.
        With `made_by`, only work that was begun under that id counts, finished or not.
        """
        path = self.path(kind, key)
        partial = path.with_name(key + PARTIAL_SUFFIX)
        with self.hold(kind, key):
            if self.has(kind, key, made_by=made_by):
                return Entry(path, reused=True)
            if not _counts(partial, made_by):
                shutil.rmtree(partial, ignore_errors=True)
                partial.mkdir()
            if made_by:
                (partial / f".made-by-{made_by}").touch()
            (partial / SEAL_FILE).unlink(missing_ok=True)
            fill(partial)
            seal = json.dumps(folder_digests(partial))
            (partial / SEAL_FILE).write_text(seal, encoding="utf-8")
            shutil.rmtree(path, ignore_errors=True)
            partial.rename(path)
        return Entry(path, reused=False)

    def size(self, kind: str, key: str) -> int:
        """The bytes that an entry, finished or not, already holds."""
        return sum(folder_size(self.path(kind, name)) for name in (key, key + PARTIAL_SUFFIX))

    def remove(self, kind: str, key: str) -> None:
        with self.hold(kind, key):
            for name in (key, key + PARTIAL_SUFFIX):
                shutil.rmtree(self.path(kind, name), ignore_errors=True)

    def forget(self, kind: str, key: str) -> None:
        """Also removes its lock, so it is only for a key that no other run can have."""
        self.remove(kind, key)
        (self.path(kind, LOCKS) / key).unlink(missing_ok=True)

    def snapshot(self, files: Mapping[str, bytes]) -> Input:
        """Freeze source files, so that a job runs exactly the code that its key names."""

        def fill(folder: Path) -> None:
            for name, data in files.items():
                (folder / name).parent.mkdir(parents=True, exist_ok=True)
                (folder / name).write_bytes(data)

        key = files_digest(files)
        return Input(path=self.ensure("sources", key, fill).path, sha256=key)

    def require_space(self, needed: int, purpose: str) -> None:
        self.root.mkdir(parents=True, exist_ok=True)
        free = shutil.disk_usage(self.root).free
        if needed > free:
            raise HarnessError(
                f"{purpose} needs {needed / 1e9:,.2f} GB, "
                f"but the disk of {self.root} has {free / 1e9:,.2f} GB free.",
                "Free some with `harness cache prune`, or set HARNESS_HOME to a larger disk.",
            )


def folder_size(folder: Path) -> int:
    files = (Path(parent, name) for parent, _, names in os.walk(folder) for name in names)
    return sum(file.lstat().st_size for file in files)


def _counts(folder: Path, made_by: str | None) -> bool:
    return (folder / f".made-by-{made_by}" if made_by else folder).exists()


def _is_intact(folder: Path) -> bool:
    found = folder_digests(folder)
    found.pop(SEAL_FILE, None)
    try:
        return bool(json.loads((folder / SEAL_FILE).read_bytes()) == found)
    except (FileNotFoundError, ValueError):
        return False


def write_whole(file: Path, text: str) -> None:
    file.parent.mkdir(parents=True, exist_ok=True)
    draft = file.with_name(f"{file.name}.{os.getpid()}.draft")
    draft.write_text(text, encoding="utf-8")
    draft.replace(file)
