"""Lists of SHA-256 digests, in the format of `sha256sum`, which is also BagIt's."""

import hashlib
import re
from collections.abc import Mapping
from pathlib import Path

from harness.archive.contents import list_files, plain_name
from harness.basics.hashing import file_digest

CHECKSUMS_FILE = "SHA256SUMS"


def digests_of(folder: Path) -> dict[str, str]:
    return {name: file_digest(path) for name, path in list_files(folder).items()}


def listing(digests: Mapping[str, str]) -> bytes:
    return "".join(f"{digests[name]}  {name}\n" for name in sorted(digests)).encode()


def listing_of(files: Mapping[str, bytes]) -> bytes:
    """The checksums file for these."""
    others = files.keys() - {CHECKSUMS_FILE}
    return listing({plain_name(name): hashlib.sha256(files[name]).hexdigest() for name in others})


def check_listing(path: Path, found: Mapping[str, str]) -> list[str]:
    """How the digests that were found differ from those listed in a file."""
    if not path.is_file():
        return [f"{path.name}: missing"]
    data = path.read_bytes()
    lines = re.findall(r"^([0-9a-f]{64})  (.+)$", data.decode(errors="replace"), re.MULTILINE)
    listed = {name: digest for digest, name in lines}
    faults = []
    # No digest covers the list itself, so it must be the one way of writing what it says.
    if listing(listed) != data:
        faults.append(f"{path.name}: a line is malformed, repeated or out of order")
    for name in sorted((listed.keys() | found.keys()) - {path.name}):
        if name not in found:
            faults.append(f"{name}: listed in {path.name}, but missing")
        elif name not in listed:
            faults.append(f"{name}: not listed in {path.name}")
        elif listed[name] != found[name]:
            faults.append(f"{name}: {path.name} has {listed[name]}, the file is {found[name]}")
    return faults
