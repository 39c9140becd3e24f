"""Resumable, checksummed downloads into the store."""

import hashlib
import os
from pathlib import Path
from urllib.parse import unquote, urlsplit

from harness.basics.hashing import file_digest, value_digest
from harness.basics.terminal import say
from harness.contract.base import Record
from harness.errors import HarnessError, UnreachableError
from harness.fetch.network import refuse_if_offline, without_secrets
from harness.store.entries import Store, write_whole


class Download(Record):
    """Without a checksum, the first download's is recorded and enforced from then on."""

    # It names the file, and its entry in the store.
    url: str
    sha256: str | None = None
    md5: str | None = None
    # The addresses to try in turn, if not `url` alone.
    sources: tuple[str, ...] = ()


def fetch(store: Store, download: Download) -> Path:
    key = value_digest(download.url)
    name = file_name(download.url)
    pin = store.path("pins", key)

    def fill(folder: Path) -> None:
        sha256 = _from_any_source(store, download, folder / name, pin)
        write_whole(pin, sha256)

    entry = store.ensure("downloads", key, fill)
    if entry.reused and (download.sha256 or download.md5):
        try:
            _checked_digest(download, entry.path / name, pin)
        except HarnessError as mismatch:
            # The server's file may have been replaced. Ours stays unless the new one matches.
            try:
                store.ensure("downloads", key, fill, made_by=download.sha256 or download.md5)
            except UnreachableError:
                raise mismatch from None
    return entry.path / name


def file_name(url: str) -> str:
    return Path(unquote(urlsplit(url).path)).name or "download"


def mirrored(url: str) -> str:
    if mirror := os.environ.get("HARNESS_MIRROR"):
        parts = urlsplit(url)
        return f"{mirror.rstrip('/')}/{parts.hostname}{parts.path}"
    return url


def _from_any_source(store: Store, download: Download, file: Path, pin: Path) -> str:
    """Returns the file's SHA-256."""
    sources = [mirrored(source) for source in download.sources or [download.url]]
    refuse_if_offline(sources[0])
    from harness.fetch.transfer import transfer  # requests is slow to import

    errors: list[HarnessError] = []
    for source in sources:
        if errors:
            say(f"{errors[-1].cause} Trying {without_secrets(source)}.")
        try:
            transfer(store, source, file)
        except UnreachableError as error:
            errors.append(error)
            continue
        try:
            return _checked_digest(download, file, pin)
        except HarnessError as error:
            file.unlink()
            errors.append(error)
    # A wrong file must not pass for a missing one, which only leaves a stage out.
    raise min(errors, key=lambda error: isinstance(error, UnreachableError))


def _checked_digest(download: Download, file: Path, pin: Path) -> str:
    found = sha256 = file_digest(file)
    remedy = "Check the address and the checksum. If both are right, run again."
    if download.sha256:
        expected = download.sha256
    elif download.md5:
        with file.open("rb") as stream:
            expected, found = download.md5, hashlib.file_digest(stream, "md5").hexdigest()
    else:
        expected = pin.read_text(encoding="ascii") if pin.exists() else sha256
        remedy = f"It differs from the first download. To accept the new file, delete {pin}."
    if found != expected.lower():
        raise HarnessError(
            f"{without_secrets(download.url)} has checksum {found}, not {expected}.", remedy
        )
    return sha256
