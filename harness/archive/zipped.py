"""Zip files: reading them within limits, and the seal that covers their own bytes."""

import hashlib
import re
import shutil
import stat
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO
from zipfile import BadZipFile, ZipFile, ZipInfo

from harness.archive import contents
from harness.archive.contents import plain_name, stays_inside
from harness.basics.paths import is_litter
from harness.errors import InputError

IMAGES_FOLDER = "images"

# The zip's comment, and so the end of the file: this label, then the digest of all before it.
SEAL_LABEL = b"SHA-256 of all bytes up to here: "
DIGEST_LENGTH = 64

_ASK_AGAIN = "Ask for an archive made by `harness run --archive`."


def seal(archive: Path) -> None:
    """The bag's manifests cover its files. This covers the zip's headers too."""
    with ZipFile(archive, "a") as zipped:
        zipped.comment = SEAL_LABEL + b"0" * DIGEST_LENGTH
    with archive.open("r+b") as file:
        digest = _digest(file, archive.stat().st_size - DIGEST_LENGTH)
        file.write(digest.encode())


def check_seal(archive: Path) -> list[str]:
    """A bag that another program zipped has no seal. One changed byte cannot make it look so."""
    size = archive.stat().st_size
    with archive.open("rb") as file:
        file.seek(max(size - 1024, 0))
        tail = file.read()
        recorded = tail[-DIGEST_LENGTH:].decode("ascii", errors="replace")
        if not (SEAL_LABEL in tail or re.fullmatch("[0-9a-f]{64}", recorded)):
            return []
        file.seek(0)
        found = _digest(file, size - DIGEST_LENGTH)
    if found == recorded:
        return []
    return [f"{archive.name}: its seal has {recorded!r}, its bytes are {found!r}"]


def unpack(archive: Path, destination: Path) -> None:
    """Unpack the archive's one folder into an empty one. Saved images stay where they are."""
    with _reading(archive) as (zipped, members):
        for name, member in members.items():
            if not _is_image(name):
                (destination / name).parent.mkdir(parents=True, exist_ok=True)
                with zipped.open(member) as reader, (destination / name).open("xb") as writer:
                    shutil.copyfileobj(reader, writer)


def image_digests(archive: Path) -> dict[str, str]:
    """The digests of what `unpack` leaves out."""
    digests = {}
    with _reading(archive) as (zipped, members):
        for name in filter(_is_image, members):
            with zipped.open(members[name]) as reader:
                digests[name] = _digest(reader, members[name].file_size)
    return digests


@contextmanager
def _reading(archive: Path) -> Iterator[tuple[ZipFile, dict[str, ZipInfo]]]:
    try:
        with ZipFile(archive) as zipped:
            yield zipped, _members(archive, zipped.infolist())
    # RuntimeError is zipfile's word for encryption and for methods that it lacks.
    except (BadZipFile, zlib.error, EOFError, RuntimeError, ValueError, OSError) as error:
        raise InputError(
            f"{archive} cannot be unpacked: {error}.",
            "Give a run folder or its .zip archive. If this is one, copy or download it again.",
        ) from error


def _members(archive: Path, listed: list[ZipInfo]) -> dict[str, ZipInfo]:
    """The files by their path below the top folder. All is checked before a byte is unpacked."""
    if len(listed) > contents.MAX_FILES:
        raise contents.too_many_files(archive)
    for member in listed:
        _require_plain(archive, member)
    files = [member for member in listed if not (member.is_dir() or is_litter(member.filename))]
    names = [plain_name(member.filename) for member in files]
    if len({name.partition("/")[0] for name in names}) == 1 and "/" in names[0]:
        names = [name.partition("/")[2] for name in names]
    members = dict(zip(names, files, strict=True))
    if len(members) < len(files):
        raise InputError(f"{archive} holds two files of the same name.", _ASK_AGAIN)
    images = sum(member.file_size for name, member in members.items() if _is_image(name))
    others = sum(member.file_size for member in files) - images
    if images > contents.MAX_IMAGE_BYTES or others > contents.MAX_BYTES:
        raise InputError(
            f"{archive} unpacks to {others / 1e9:.1f} GB and {images / 1e9:.1f} GB of images. "
            f"The limits are {contents.MAX_BYTES / 1e9:g} GB "
            f"and {contents.MAX_IMAGE_BYTES / 1e9:g} GB.",
            _ASK_AGAIN,
        )
    return members


def _require_plain(archive: Path, member: ZipInfo) -> None:
    if not stays_inside(member.filename.removesuffix("/")):
        raise InputError(
            f"{archive} holds {member.filename!r}, which could lead outside its folder.", _ASK_AGAIN
        )
    if stat.S_IFMT(member.external_attr >> 16) not in (0, stat.S_IFREG, stat.S_IFDIR):
        raise InputError(
            f"{archive} holds {member.filename!r}, which is a link or a special file.", _ASK_AGAIN
        )


def _is_image(name: str) -> bool:
    return name.startswith(f"data/{IMAGES_FOLDER}/")


def _digest(file: IO[bytes], length: int) -> str:
    digest = hashlib.sha256()
    while block := file.read(min(length, 2**20)):
        digest.update(block)
        length -= len(block)
    return digest.hexdigest()
