"""A run as a BagIt bag (RFC 8493) in one zip file.

The bag is written straight into the zip, since making it on disk would copy gigabytes of images.
"""

import hashlib
import shutil
import stat
import zipfile
from collections.abc import Mapping
from datetime import date
from pathlib import Path

from harness import __version__
from harness.archive.checksums import CHECKSUMS_FILE, check_listing, digests_of, listing
from harness.archive.contents import list_files
from harness.archive.zipped import IMAGES_FOLDER, seal
from harness.basics.hashing import file_digest
from harness.errors import HarnessError, InputError

PAYLOAD = "data"
MANIFEST_FILE = "manifest-sha256.txt"
TAG_MANIFEST_FILE = "tagmanifest-sha256.txt"

# By path inside the bag: a file to copy, or the bytes themselves.
Members = dict[str, Path | bytes]


def archive_path(destination: Path) -> Path:
    """Where `pack` writes: the destination, with .zip added unless it ends so."""
    return destination if destination.suffix.lower() == ".zip" else Path(f"{destination}.zip")


def pack(folder: Path, destination: Path, images: Mapping[str, Path]) -> Path:
    """Pack a run folder, and saved images by family, into a new file. Returns its path."""
    archive = archive_path(destination)
    if archive.resolve().is_relative_to(folder.resolve()):
        raise InputError(f"{archive} would be inside the run it packs.", "Choose a path outside.")
    members = _bag(folder, images)
    try:
        archive.parent.mkdir(parents=True, exist_ok=True)
        archive.touch(exist_ok=False)
    except OSError as error:
        raise InputError(
            f"The archive {archive} cannot be created: {error.strerror}.",
            "Choose another path. An existing file is never overwritten.",
        ) from error
    try:
        _write_zip(archive, members)
    except BaseException:
        archive.unlink()
        raise
    return archive


def check_bag(bag: Path, found: Mapping[str, str]) -> list[str]:
    """How the digests found in a bag, by path inside it, differ from its two manifests."""
    payload = {name: found[name] for name in found if name.startswith(f"{PAYLOAD}/")}
    tags = {name: found[name] for name in found if name not in payload}
    return check_listing(bag / MANIFEST_FILE, payload) + check_listing(
        bag / TAG_MANIFEST_FILE, tags
    )


def _bag(folder: Path, images: Mapping[str, Path]) -> Members:
    digests = digests_of(folder)
    if faults := check_listing(folder / CHECKSUMS_FILE, digests):
        raise HarnessError(
            f"{folder} has changed since it was written ({faults[0]}).",
            "Run `harness verify` on it to see every change.",
        )
    saved = {f"{IMAGES_FOLDER}/{family}{path.suffix}": path for family, path in images.items()}
    del digests[CHECKSUMS_FILE]
    digests |= {name: file_digest(path) for name, path in saved.items()}
    checksums = listing(digests)
    digests[CHECKSUMS_FILE] = hashlib.sha256(checksums).hexdigest()
    payload: Members = {**list_files(folder), **saved, CHECKSUMS_FILE: checksums}
    return {
        **_tag_files(digests, size=sum(map(_size, payload.values()))),
        **{f"{PAYLOAD}/{name}": source for name, source in payload.items()},
    }


def _tag_files(digests: Mapping[str, str], size: int) -> dict[str, bytes]:
    tags = {
        "bagit.txt": b"BagIt-Version: 1.0\nTag-File-Character-Encoding: UTF-8\n",
        "bag-info.txt": (
            f"Bag-Software-Agent: minisuperb-eval {__version__}\n"
            f"Bagging-Date: {date.today()}\n"
            f"Payload-Oxum: {size}.{len(digests)}\n"
        ).encode(),
        MANIFEST_FILE: listing({f"{PAYLOAD}/{name}": digest for name, digest in digests.items()}),
    }
    tag_digests = {name: hashlib.sha256(data).hexdigest() for name, data in tags.items()}
    return tags | {TAG_MANIFEST_FILE: listing(tag_digests)}


def _size(source: Path | bytes) -> int:
    return len(source) if isinstance(source, bytes) else source.stat().st_size


def _write_zip(archive: Path, members: Members) -> None:
    with zipfile.ZipFile(archive, "w") as zipped:
        for name, source in members.items():
            # Made afresh, so that nothing of this machine's owners, modes or clock goes in.
            member = zipfile.ZipInfo(f"{archive.stem}/{name}")
            member.external_attr = (stat.S_IFREG | 0o644) << 16
            member.file_size = _size(source)
            if not name.startswith(f"{PAYLOAD}/{IMAGES_FOLDER}/"):
                member.compress_type = zipfile.ZIP_DEFLATED
            if isinstance(source, bytes):
                zipped.writestr(member, source)
            else:
                with source.open("rb") as reader, zipped.open(member, "w") as writer:
                    shutil.copyfileobj(reader, writer)
    seal(archive)
