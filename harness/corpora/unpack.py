"""Downloads a corpus's archive and unpacks it into the store."""

import shutil
import tarfile
import zipfile
from dataclasses import dataclass
from pathlib import Path

from harness.basics.hashing import value_digest
from harness.basics.terminal import progress_bar
from harness.errors import InputError
from harness.fetch.download import Download, fetch, file_name
from harness.store.entries import SEAL_FILE, Store

KIND = "corpora"

_FILES = "files"


@dataclass(frozen=True)
class Archive:
    download: Download
    # An upper estimate, for the check on disk space.
    unpacked_bytes: int


def unpacked(store: Store, archive: Archive) -> Path:
    """The folder of the archive's files. Once it exists, the archive is no longer needed."""
    name = file_name(archive.download.url)
    key = value_digest([archive.download.sha256, archive.download.md5])

    def fill(folder: Path) -> None:
        shutil.rmtree(folder / _FILES, ignore_errors=True)
        file = fetch(store, archive.download)
        store.require_space(archive.unpacked_bytes, f"Unpacking {name}")
        _extract(file, name, folder / _FILES)

    entry = store.path(KIND, key)
    with store.hold(KIND, key):
        if not _untouched_since_sealed(entry):
            store.ensure(KIND, key, fill)
    return entry / _FILES


def _untouched_since_sealed(entry: Path) -> bool:
    """Spares hashing gigabytes, of which a run reads a part and hashes that anyway.

    Writing, removing or renaming moves a ctime, which no program can set back.
    """
    files = entry / _FILES
    try:
        sealed = (entry / SEAL_FILE).stat().st_ctime_ns
        return all(path.stat().st_ctime_ns < sealed for path in [files, *files.rglob("*")])
    except FileNotFoundError:
        return False


def _extract(file: Path, name: str, folder: Path) -> None:
    size = file.stat().st_size
    try:
        with file.open("rb") as stream, progress_bar(f"Unpacking {name}") as update:
            if name.endswith(".zip"):
                # zipfile makes no links, and keeps every member inside the folder.
                with zipfile.ZipFile(stream) as zipped:
                    for info in zipped.infolist():
                        zipped.extract(info, folder)
                        update(stream.tell(), size)
            else:
                with tarfile.open(fileobj=stream, mode="r|gz") as tar:
                    # Debian 12's Python, 3.11.2, has no filter, hence the check below.
                    tar.extraction_filter = getattr(tarfile, "data_filter", None)
                    for member in filter(tarfile.TarInfo.isfile, tar):
                        if not (folder / member.name).resolve().is_relative_to(folder.resolve()):
                            raise tarfile.ExtractError(member.name)
                        tar.extract(member, folder, set_attrs=False)
                        update(stream.tell(), size)
    except (tarfile.TarError, zipfile.BadZipFile) as error:
        raise InputError(
            f"{name} is damaged, or would write outside its folder: {error}.",
            "Get the corpus yourself and use --data.",
        ) from None
