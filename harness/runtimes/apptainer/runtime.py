"""SIF files built from the family's lock, with no Docker engine.

The base image is the container's root, and each layer is a file that is mounted into it.
"""

import tarfile
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from tempfile import TemporaryDirectory

from harness.basics.hashing import value_digest
from harness.basics.terminal import progress_bar, say
from harness.environments.families import Family
from harness.environments.variants import Variant, variant_of
from harness.results.run import Build
from harness.runtimes.apptainer.image import (
    KIND,
    Base,
    Sif,
    build_layer,
    fetch_base,
    find_sif,
    make_sif,
)
from harness.runtimes.apptainer.program import (
    call,
    mount,
    program,
    program_problem,
    program_variables,
)
from harness.runtimes.base import Launch, Process
from harness.runtimes.layers import (
    BASE_PYTHON,
    DEFAULT_BASE_IMAGE,
    INSTALL_SCRIPT,
    PREFIX,
    PYTHON,
    BuildFile,
    Layer,
)
from harness.runtimes.local import start_process
from harness.runtimes.utf8_paths import utf8_path
from harness.store.entries import Store

_NO_NETWORK = ("--net", "--network", "none")
_ISOLATION = (
    *("--containall", "--no-privs", "--no-eval"),
    # Sites bind their shared file systems into every container, writable.
    *("--no-mount", "bind-paths,hostfs,home"),
)


@dataclass(frozen=True)
class _Stack:
    base: Sif
    # By the part that each one holds.
    layers: dict[str, Sif]
    host_network: bool

    @property
    def files(self) -> list[Sif]:
        return [self.base, *self.layers.values()]

    def adding(self, layer: Layer, file: Sif) -> "_Stack":
        return replace(self, layers={**self.layers, layer.part: file})


class ApptainerRuntime:
    name = "apptainer"
    variant: Variant = "cuda"

    def __init__(self, store: Store, base_image: str | None = None) -> None:
        self._store = store
        self._base = Base(base_image or DEFAULT_BASE_IMAGE)

    def problem(self) -> str | None:
        return program_problem()

    def environment_id(self, family: Family) -> str:
        return self._recipe.key(family, variant_of(family, self.variant))

    def is_built(self, family: Family) -> bool:
        return all(
            find_sif(self._store, layer.key) for layer in self._recipe.layers(family, self.variant)
        )

    def build(self, family: Family) -> Build:
        stack = self._stack(family)
        return Build(
            runtime=self.name,
            family=family.name,
            environment_id=self.environment_id(family),
            lock_sha256=family.lock_sha256,
            variant=variant_of(family, self.variant),
            image_id=f"sha256:{value_digest([file.facts.sha256 for file in stack.files])}",
            base_image=self._base.public_name,
            base_digest=self._base.digest or f"sha256:{stack.base.facts.sha256}",
            host_network=stack.host_network,
        )

    def start(self, family: Family, launch: Launch) -> AbstractContextManager[Process]:
        return _start(self._stack(family), PYTHON, launch)

    def start_bare(self, launch: Launch) -> AbstractContextManager[Process]:
        stack = self._bare_stack()
        # Mounting a layer needs FUSE or privileges, so a part of the base stands in for one.
        return _start(replace(stack, layers={"usr": stack.base}), BASE_PYTHON, launch)

    def save_image(self, family: Family, path: Path) -> None:
        """Write a tar of the family's entries; unpacked in a store, they need no build."""
        with tarfile.open(path, "w") as archive:
            for file in self._stack(family).files:
                archive.add(
                    file.path.parent, f"{KIND}/{file.path.parent.name}", filter=_without_owner
                )

    @cached_property
    def _recipe(self) -> BuildFile:
        return BuildFile(INSTALL_SCRIPT, self._base.digest or self._base.source)

    def _stack(self, family: Family) -> _Stack:
        """The family's files, building those that are missing."""
        layers = self._recipe.layers(family, self.variant)
        sibling = self._base.with_compiler
        with_compiler = partial(self._base_file, sibling) if sibling else None
        stack = self._bare_stack()
        for layer in layers:
            make = partial(_build, layer, stack, with_compiler)
            stack = stack.adding(layer, self._ensure(layer.key, make))
        return stack

    def _bare_stack(self) -> _Stack:
        return _Stack(self._base_file(self._base), {}, self._host_network)

    def _base_file(self, base: Base) -> Sif:
        return self._ensure(value_digest(base.digest or base.source), partial(fetch_base, base))

    @cached_property
    def _host_network(self) -> bool:
        """Apptainer advises sites to switch network namespaces off, and --net is then fatal."""
        base = self._base_file(self._base).path
        done = call(base.parent, "--quiet", "exec", *_ISOLATION, *_NO_NETWORK, base, "true")
        if refused := bool(done.status and "network namespace" in done.output):
            say("This machine allows no network namespace, so jobs keep its network.", "yellow")
        return refused

    def _ensure(self, key: str, make: Callable[[Path], Sif]) -> Sif:
        with self._store.hold(KIND, key):
            return find_sif(self._store, key) or make_sif(self._store, key, make)


def _build(
    layer: Layer, below: _Stack, with_compiler: Callable[[], Sif] | None, folder: Path
) -> Sif:
    say(layer.announcement())
    with progress_bar(f"Building {layer.name}"):
        file = build_layer(layer, below.base, folder, with_compiler)
        variables = {"DS_ACCELERATOR": "cpu", "USER": "worker"}
        check = Launch(["-c", f"import {layer.imports}"], variables, [], utf8_path(folder))
        with _start(below.adding(layer, file), PYTHON, check) as process:
            output = "".join(process.lines())
            if process.wait().status:
                raise layer.failure(output)
    return file


@contextmanager
def _start(stack: _Stack, python: str, launch: Launch) -> Iterator[Process]:
    variables = {"HOME": "/tmp", "CUDA_VISIBLE_DEVICES": launch.gpu or "", **launch.variables}
    # Without a folder of its own, /tmp holds only 64 MB.
    with TemporaryDirectory(prefix="harness-") as scratch:
        command = [
            *(program(), "--quiet", "exec", *_ISOLATION),
            *(() if stack.host_network else _NO_NETWORK),
            *(["--nv"] if launch.gpu else []),
            *("--workdir", scratch, "--pwd", str(launch.folder)),
            *(_mount_layer(part, file) for part, file in stack.layers.items()),
            *(mount(path, path, "readonly") for path in launch.inputs),
            mount(launch.folder, launch.folder),
            str(utf8_path(stack.base.path)),
            *("env", *(f"{name}={text}" for name, text in variables.items())),
            *(python, *launch.arguments),
        ]
        # Apptainer cannot start in a folder whose real path is not UTF-8.
        with start_process(command, program_variables(), Path(scratch)) as process:
            yield process


def _mount_layer(part: str, file: Sif) -> str:
    options = (f"image-src=/{part}", f"id={file.facts.partition}", "readonly")
    return mount(file.path, PREFIX / part, *options)


def _without_owner(member: tarfile.TarInfo) -> tarfile.TarInfo:
    member.uid, member.gid, member.uname, member.gname = 0, 0, "", ""
    return member
