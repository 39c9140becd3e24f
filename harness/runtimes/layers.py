"""How a family's lock divides into image layers, and what a layer is built from."""

import os
import re
import shlex
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Literal

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from harness.basics.bundled import IMAGES
from harness.basics.hashing import file_digest, value_digest
from harness.basics.terminal import say
from harness.environments.families import (
    BUILD_LOCK,
    BUILD_VARIABLES,
    FAMILIES,
    PYTHON_VERSION,
    SHARED_LOCK,
    Family,
)
from harness.environments.variants import (
    SIZES,
    Variant,
    index_variables,
    key_parts,
    requirements,
    variant_of,
)
from harness.errors import HarnessError, InputError
from harness.fetch.network import is_switched_off

DEFAULT_BASE_IMAGE = f"python:{PYTHON_VERSION}-slim-bookworm"
BASE_PYTHON = f"python{PYTHON_VERSION}"

# Where install.sh puts things.
PREFIX = PurePosixPath("/opt/harness")
PYTHON = f"{PREFIX}/shared/bin/python"

INSTALL_SCRIPT = IMAGES / "install.sh"
_INSTALLER_FILES = (INSTALL_SCRIPT, IMAGES / "installer.lock", BUILD_LOCK)
_NETWORK_SETTING = re.compile(
    r"(?i:(https?|all|no)_proxy)|PIP_(EXTRA_)?INDEX_URL"
    r"|UV_(INDEX\w*|DEFAULT_INDEX|EXTRA_INDEX_URL|HTTP_TIMEOUT)"
)

# A build ends by importing those of these that it installed. fairseq itself imports only once the
# worker has patched it, so two of its dependencies stand in.
_CHECKED_IMPORTS = (
    *("numpy", "pydantic", "psutil", "safetensors", "torch", "torchaudio", "deepspeed"),
    *("bitarray", "omegaconf", "s3prl", "transformers", "pesq", "pystoi"),
)

# Whatever the host is, markers are judged as an image would judge them.
_IMAGE_MARKERS = {
    "implementation_name": "cpython",
    "os_name": "posix",
    "platform_machine": "x86_64",
    "platform_system": "Linux",
    "python_full_version": f"{PYTHON_VERSION}.0",
    "python_version": PYTHON_VERSION,
    "sys_platform": "linux",
}


@dataclass(frozen=True)
class Layer:
    # For people: "torch", a bundled family's name, or "custom".
    name: str
    key: str
    part: Literal["shared", "family"]
    # The lock's entries that it installs, with their pins.
    pins: dict[str, tuple[str, str] | None]
    # Whether it installs torch's CPU builds.
    is_light: bool = False

    @property
    def requirements(self) -> str:
        return "".join(f"{entry}\n" for entry in self.pins)

    @property
    def packages(self) -> set[str]:
        return {pin[0] for pin in self.pins.values() if pin}

    @property
    def imports(self) -> str:
        """As they would follow `import`."""
        return ", ".join(name for name in _CHECKED_IMPORTS if name in self.packages) or "site"

    def announcement(self) -> str:
        count = "1 package" if len(self.packages) == 1 else f"{len(self.packages)} packages"
        with_torch = f"about {SIZES['cpu' if self.is_light else 'cuda']}"
        size = with_torch if "torch" in self.packages else count
        return f"Building the {self.name} image (once, {size})."

    def context(self) -> dict[str, bytes]:
        """The files that install.sh expects. They may hold passwords."""
        index = index_variables("cpu" if self.is_light else None)
        settings = {**_network_settings(), **index, **BUILD_VARIABLES, "PART": self.part}
        exports = "".join(f"export {name}={shlex.quote(text)}\n" for name, text in settings.items())
        return {
            **{path.name: path.read_bytes() for path in _INSTALLER_FILES},
            **_certificates(),
            "settings": exports.encode(),
            "layer.lock": self.requirements.encode(),
        }

    def failure(self, output: str) -> HarnessError:
        return HarnessError(
            f"Could not build the {self.name} image:\n{output.strip()[-2000:]}\n",
            "A build needs a package index and up to 25 GB of disk; behind a proxy, set "
            "HTTPS_PROXY and SSL_CERT_FILE. Or use --runtime venv"
            + (" or --variant cuda." if self.is_light else "."),
        )


@dataclass(frozen=True)
class BuildFile:
    """The file that drives a build, on one base image."""

    file: Path
    base: str

    def key(self, family: Family, variant: Variant | None = None) -> str:
        digests = [file_digest(path) for path in (self.file, *_INSTALLER_FILES, SHARED_LOCK)]
        digests += [family.lock_sha256, *key_parts(variant)]
        return value_digest([self.base, BUILD_VARIABLES, digests])

    def layers(self, family: Family, wanted: Variant = "cuda") -> list[Layer]:
        """The shared layer, then the family's. A lock with other pins is a layer on its own."""
        variant, torch = variant_of(family, wanted), Family("torch", SHARED_LOCK)
        shared, own = _pins(torch, variant), _pins(family, variant)
        name = family.name if family.name in FAMILIES else "custom"
        key = self.key(family, variant)
        shared_pins = set(filter(None, shared.values()))
        if not shared_pins <= set(own.values()):
            return [Layer(name, key, "shared", own, variant == "cpu")]
        first = Layer("torch", self.key(torch, variant), "shared", shared, variant == "cpu")
        rest = {entry: pin for entry, pin in own.items() if pin not in shared_pins}
        return [first] if first.key == key else [first, Layer(name, key, "family", rest)]


class BaseImageError(HarnessError):
    """The base image cannot be had."""


def announce_pull(base: str) -> None:
    if is_switched_off():
        raise BaseImageError(
            f"The base image {base} is not here, and HARNESS_OFFLINE is set.",
            "Run `harness build` where there is a network, with the same --base-image.",
        )
    size = ", about 50 MB" if base == DEFAULT_BASE_IMAGE else ""
    say(f"Pulling the base image {base} (once{size}).")


def _pins(family: Family, variant: Variant | None) -> dict[str, tuple[str, str] | None]:
    """Each entry's package and version; None for an option, or for another platform's package."""
    try:
        return {entry: _pin_of(entry) for entry in requirements(family, variant)}
    except InvalidRequirement as error:
        raise InputError(
            f"{family.lock} is not a lock file: {error}",
            "Make it with `uv pip compile --generate-hashes`.",
        ) from error


def _pin_of(entry: str) -> tuple[str, str] | None:
    if entry.startswith("-"):
        return None
    wanted = Requirement(entry.partition(" --hash")[0])
    if wanted.marker and not wanted.marker.evaluate(_IMAGE_MARKERS):
        return None
    return canonicalize_name(wanted.name), wanted.url or str(wanted.specifier)


def _network_settings() -> dict[str, str]:
    found = {name: text for name, text in os.environ.items() if _NETWORK_SETTING.fullmatch(name)}
    # pip installs uv and uv installs the rest, so both must know of a mirror.
    for name in ("UV_DEFAULT_INDEX", "UV_INDEX_URL", "PIP_INDEX_URL"):
        if mirror := found.get(name):
            return {"UV_DEFAULT_INDEX": mirror, "PIP_INDEX_URL": mirror, **found}
    return found


def _certificates() -> dict[str, bytes]:
    if not (bundle := os.environ.get("SSL_CERT_FILE")):
        return {}
    try:
        return {"ca.pem": Path(bundle).read_bytes()}
    except OSError as error:
        raise InputError(
            f"SSL_CERT_FILE names {bundle}, which cannot be read: {error.strerror}.",
            "Point it at a CA bundle, or unset it.",
        ) from error
