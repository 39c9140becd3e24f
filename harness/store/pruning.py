"""Lists and prunes the store. Only what the harness itself made is ever touched."""

import re
import shutil
import time
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from harness.store.entries import PARTIAL_SUFFIX, Store

# The checksums of first downloads, under pins/, are evidence: they are never pruned.
KINDS = {
    "extract": "features",
    "audio": "decoded recordings",
    "profile": "counts",
    "probe": "probe results",
    "ranks": "effective ranks",
    "device": "logs of GPU tests",
    "sources": "snapshots of worker and adapter code",
    "downloads": "checkpoints and corpus archives",
    "corpora": "unpacked corpora",
    "hub": "Hugging Face models",
    "virtualenvs": "environments (they share most files)",
    "apptainer": "Apptainer images",
}
LARGE_AND_REMADE_OFFLINE = ("extract", "audio")

_OUR_NAME = re.compile(rf"[0-9a-f]{{64}}({re.escape(PARTIAL_SUFFIX)})?|models--.+")


@dataclass(frozen=True)
class Usage:
    kind: str
    entries: int
    size: int


def entries(store: Store, kind: str) -> list[Path]:
    found = (store.root / kind).glob("*")
    return sorted(
        path for path in found if _OUR_NAME.fullmatch(path.name) and not path.is_symlink()
    )


def usage(kind: str, folders: list[Path]) -> Usage:
    files = (file.lstat() for folder in folders for file in folder.rglob("*"))
    # Hard links count once.
    return Usage(kind, len(folders), sum({file.st_ino: file.st_size for file in files}.values()))


def prune(store: Store, kinds: Collection[str], older_than_days: float) -> list[Usage]:
    """Remove entries made before then; returns what was removed."""
    removed, newest = [], time.time() - older_than_days * 86_400
    with store.in_use(alone=True):
        for kind in kinds:
            old = [path for path in entries(store, kind) if path.stat().st_mtime <= newest]
            removed.append(usage(kind, old))
            for path in old:
                shutil.rmtree(path)
    return removed
