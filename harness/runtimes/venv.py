"""A virtualenv built from the family's lock."""

import platform
import shutil
import sys
from contextlib import AbstractContextManager
from pathlib import Path

from harness.basics.hashing import value_digest
from harness.basics.terminal import progress_bar, say
from harness.environments.families import BUILD_LOCK, PYTHON_VERSION, Family
from harness.environments.uv import run_uv
from harness.environments.variants import (
    SIZES,
    Variant,
    index_variables,
    key_parts,
    requirements,
    variant_of,
)
from harness.errors import HarnessError
from harness.results.run import Build
from harness.runtimes.base import Launch, Process
from harness.runtimes.local import start_python
from harness.runtimes.utf8_paths import utf8_path
from harness.store.entries import Store

KIND = "virtualenvs"
# A virtualenv cannot be renamed, so a mark stands for the store's rename.
_MARK = "complete"


class VenvRuntime:
    name = "venv"
    variant: Variant = "cuda"

    def __init__(self, store: Store) -> None:
        self._store = store

    def problem(self) -> str | None:
        return None

    def environment_id(self, family: Family) -> str:
        system, variant = (platform.system(), platform.machine()), variant_of(family, self.variant)
        return value_digest([self.name, family.lock_sha256, *system, *key_parts(variant)])

    def is_built(self, family: Family) -> bool:
        return (self._folder(family) / _MARK).exists() and self.python(family).exists()

    def build(self, family: Family) -> Build:
        key = self.environment_id(family)
        folder, variant = self._folder(family), variant_of(family, self.variant)
        with self._store.hold(KIND, key):
            if not self.is_built(family):
                size = SIZES[variant]
                say(f"Building the {family.name} virtualenv (once; families share about {size}).")
                shutil.rmtree(folder, ignore_errors=True)
                with progress_bar(f"Installing {family.name}"):
                    _install(family, variant, folder)
                (folder / _MARK).write_text(family.name, encoding="utf-8")
        return Build(
            runtime=self.name,
            family=family.name,
            environment_id=key,
            lock_sha256=family.lock_sha256,
            variant=variant,
        )

    def python(self, family: Family) -> Path:
        return self._folder(family) / "bin" / "python"

    def start(self, family: Family, launch: Launch) -> AbstractContextManager[Process]:
        return start_python(self.python(family), launch)

    def start_bare(self, launch: Launch) -> AbstractContextManager[Process]:
        return start_python(Path(sys.executable), launch)

    def _folder(self, family: Family) -> Path:
        return utf8_path(self._store.path(KIND, self.environment_id(family)))


def _install(family: Family, variant: Variant | None, folder: Path) -> None:
    def create(python: str) -> None:
        remedy = f"Put a Python {PYTHON_VERSION} on PATH."
        run_uv("create a virtualenv", remedy, "venv", "--no-project", "--python", python, folder)

    try:
        create(PYTHON_VERSION)
    except HarnessError:
        # The locks hold for later releases too, and results record which one ran.
        create(sys.executable)
        say(f"No Python {PYTHON_VERSION} could be had; using {platform.python_version()}.")
    lock = folder / "installed.lock"
    lock.write_text("\n".join(requirements(family, variant)), encoding="utf-8")
    other_way = " --variant cuda needs no index of PyTorch's." * (variant == "cpu")
    run_uv(
        f"install the {family.name} family",
        f"It needs a package index and {SIZES[variant]} of disk; `harness doctor` checks the "
        f"rest.{other_way}",
        *("pip", "sync", "--python", folder, "--require-hashes", "--compile-bytecode"),
        *("--build-constraints", BUILD_LOCK, lock),
        variables=index_variables(variant),
    )
