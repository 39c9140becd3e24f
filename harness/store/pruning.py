"""Lists and prunes the store. Only what the harness itself made is ever touched."""

import json
import re
import shutil
import time
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from harness.contract.stages import STAGES
from harness.store.entries import HUB_MARK, LOCKS, PARTIAL_SUFFIX, SEAL_FILE, Store

# The checksums of first downloads, under pins/, are evidence: they are never pruned.
KINDS = {
    **{stage: f"{stage} results" for stage in STAGES},
    "extract": "features",
    "profile": "counts",
    "linear": "linear probe results",
    "device": "logs of GPU tests",
    "audio": "decoded recordings",
    "copies": "lists of copies in datasets",
    "ranks": "effective ranks",
    "sources": "snapshots of worker and adapter code",
    "downloads": "checkpoints and corpus archives",
    "corpora": "unpacked corpora",
    "hub": "Hugging Face models",
    "virtualenvs": "environments (they share most files)",
    "apptainer": "Apptainer images",
}
LARGE_AND_REMADE_OFFLINE = ("extract", "audio")

_DIGEST = re.compile("[0-9a-f]{64}")


@dataclass(frozen=True)
class Usage:
    kind: str
    entries: int
    size: int


def entries(store: Store, kind: str) -> list[Path]:
    """The store's folder may be shared with anything, so a name alone proves nothing."""
    is_ours = _is_our_repository if kind == "hub" else _is_our_entry
    found = (store.root / kind).glob("*")
    return sorted(
        path for path in found if path.is_dir() and not path.is_symlink() and is_ours(path)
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


def _is_our_entry(folder: Path) -> bool:
    key = folder.name.removesuffix(PARTIAL_SUFFIX)
    if not _DIGEST.fullmatch(key):
        return False
    # An entry that was copied in from another store has a seal, but was never locked here.
    return (folder.parent / LOCKS / key).exists() or _is_sealed(folder)


def _is_sealed(folder: Path) -> bool:
    try:
        seal = json.loads((folder / SEAL_FILE).read_bytes())
        return bool(seal) and all(
            _DIGEST.fullmatch(digest) and (folder / name).is_file() for name, digest in seal.items()
        )
    except (OSError, ValueError, TypeError, AttributeError):
        return False


def _is_our_repository(folder: Path) -> bool:
    """The user's own tools may have added to one that the harness began."""
    try:
        fetched = (folder / HUB_MARK).read_text(encoding="utf-8").splitlines()
    except (OSError, ValueError):
        return False
    snapshots = folder / "snapshots"
    files = (path for path in snapshots.rglob("*") if not path.is_dir())
    return all(file.relative_to(snapshots).as_posix() in fetched for file in files)
