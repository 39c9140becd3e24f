"""SIF files in the store: the base image, and one file for each layer."""

import os
import re
import shutil
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory

from harness.basics.hashing import file_digest
from harness.basics.paths import user_path
from harness.basics.terminal import progress_bar
from harness.contract.base import Record
from harness.errors import HarnessError, InputError
from harness.runtimes.apptainer.program import Outcome, call, mount
from harness.runtimes.layers import INSTALL_SCRIPT, PREFIX, BaseImageError, Layer, announce_pull
from harness.runtimes.utf8_paths import utf8_path
from harness.store.entries import Store

KIND = "apptainer"
IMAGE_FILE = "image.sif"

_FACTS_FILE = "image.json"
# How install.sh says that it must install a compiler.
_NEEDS_WRITABLE_ROOT = 77
_APT_NEEDS = "CAP_CHOWN,CAP_DAC_OVERRIDE,CAP_FOWNER"
_ARCHIVE_PREFIXES = ("docker-archive:", "oci-archive:")
# The default, gzip, takes many times as long on 7 GB. Releases before 1.4 ignore this.
_COMPRESSION = {"APPTAINER_MKSQUASHFS_ARGS": "-comp zstd -Xcompression-level 1"}


@dataclass(frozen=True)
class Base:
    """A base image as typed: a registry's name, an archive or a SIF file."""

    name: str

    @property
    def _prefix(self) -> str:
        return next((prefix for prefix in _ARCHIVE_PREFIXES if self.name.startswith(prefix)), "")

    @property
    def _file(self) -> Path | None:
        if self._prefix or (self.name.endswith(".sif") and "://" not in self.name):
            return user_path(self.name.removeprefix(self._prefix)).resolve()
        return None

    @property
    def public_name(self) -> str:
        """For results, which must not show the user's folders."""
        return f"{self._prefix}{self._file.name}" if self._file else self.name

    @property
    def source(self) -> str:
        """As `apptainer build` takes it."""
        if self._file:
            return f"{self._prefix}{self._file}"
        return self.name if "://" in self.name else f"docker://{self.name}"

    @property
    def with_compiler(self) -> "Base | None":
        """Each slim official image of Python has a sibling with the same Python and gcc."""
        slim = re.fullmatch(r"((?:docker://)?python:[\d.]+)-slim(-\w+)?", self.name)
        return Base(slim[1] + (slim[2] or "")) if slim else None

    @cached_property
    def digest(self) -> str | None:
        """A file's digest. What a registry holds is not known until it is fetched."""
        if self._file and not self._file.is_file():
            raise InputError(f"The base image {self._file} is not a file.", "Correct --base-image.")
        return f"sha256:{file_digest(self._file)}" if self._file else None


class Facts(Record):
    sha256: str
    size: int
    # The id of the file system among the SIF's objects, which a mount needs.
    partition: int


@dataclass(frozen=True)
class Sif:
    path: Path
    facts: Facts


def find_sif(store: Store, key: str) -> Sif | None:
    """Checks the size alone: hashing 4 GB before every job would cost more than many jobs do."""
    folder = store.path(KIND, key)
    with suppress(FileNotFoundError, ValueError):
        found = Sif(folder / IMAGE_FILE, Facts.read(folder / _FACTS_FILE))
        if found.path.stat().st_size == found.facts.size:
            return found
    return None


def make_sif(store: Store, key: str, make: Callable[[Path], Sif]) -> Sif:
    def fill(folder: Path) -> None:
        try:
            make(folder).facts.write(folder / _FACTS_FILE)
        except BaseException:
            shutil.rmtree(folder, ignore_errors=True)  # It is large, and no build can resume.
            raise

    folder = store.ensure(KIND, key, fill).path
    return Sif(folder / IMAGE_FILE, Facts.read(folder / _FACTS_FILE))


def fetch_base(base: Base, folder: Path) -> Sif:
    if base.digest is None:
        announce_pull(base.name)
    with progress_bar(f"Fetching {base.public_name}"):
        done = call(folder, "--quiet", "build", IMAGE_FILE, base.source)
    if done.status:
        raise BaseImageError(
            f"The base image {base.name} could not be fetched:\n{done.output.strip()[-1000:]}\n",
            "Name a SIF file or docker-archive:FILE with --base-image, or use --runtime venv.",
        )
    return _describe(folder / IMAGE_FILE)


def build_layer(
    layer: Layer, base: Sif, folder: Path, with_compiler: Callable[[], Sif] | None
) -> Sif:
    """Install into a folder, then pack it. A definition file's %post would need root."""
    # On a cluster /tmp is seldom large enough, but Apptainer cannot build in every path.
    parent = None if re.search("[,:]", str(folder)) or utf8_path(folder) != folder else folder
    with TemporaryDirectory(prefix="harness-", dir=parent) as scratch:
        work = Path(scratch)
        for name in ("context", "layer", "overlay"):
            (work / name).mkdir()
        for name, data in layer.context().items():
            (work / "context" / name).write_bytes(data)
        done = _install(base, work, "--no-privs")
        if done.status == _NEEDS_WRITABLE_ROOT:
            done = _install_with_compiler(layer, base, work, with_compiler)
        if not done.status:
            defaults = {"APPTAINER_TMPDIR": scratch, **_COMPRESSION}
            done = call(work, "--quiet", "build", folder / IMAGE_FILE, "layer", defaults=defaults)
    if done.status:
        raise layer.failure(done.output)
    return _describe(folder / IMAGE_FILE)


def _install_with_compiler(
    layer: Layer, base: Sif, work: Path, with_compiler: Callable[[], Sif] | None
) -> Outcome:
    if not os.getuid():
        return _install(base, work, "--overlay", "overlay", "--no-privs", "--add-caps", _APT_NEEDS)
    if with_compiler:  # Many sites have no --fakeroot, or one that fails in an older image.
        return _install(with_compiler(), work, "--no-privs")
    done = _install(base, work, "--overlay", "overlay", "--fakeroot")
    if done.status:
        raise HarnessError(
            layer.failure(done.output).cause,
            "It needs a compiler, and only --fakeroot can add one to this base image. "
            "Name one that has gcc with --base-image, or use --runtime venv.",
        )
    return done


def _install(base: Sif, work: Path, *options: str) -> Outcome:
    return call(
        work,
        *("--quiet", "exec", "--containall", "--workdir", str(work), *options),
        *(mount(work / "context", PurePosixPath("/build")), mount(work / "layer", PREFIX)),
        *(base.path, "sh", f"/build/{INSTALL_SCRIPT.name}"),
    )


def _describe(path: Path) -> Sif:
    listing = call(path.parent, "sif", "list", path).output
    partition = re.search(r"(?m)^(\d+)\s.*\|FS \(Squashfs", listing)
    if not partition:
        raise HarnessError(f"{path} holds no file system:\n{listing}", "Build it again.")
    size = path.stat().st_size
    return Sif(path, Facts(sha256=file_digest(path), size=size, partition=int(partition[1])))
