"""Writes hash locks: the project's own (`make lock`) and those of users' families."""

import sys
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from harness.basics.bundled import IMAGES
from harness.basics.hashing import value_digest
from harness.basics.terminal import say
from harness.environments.families import FAMILIES, PYTHON_VERSION, SHARED_LOCK, UV_SETTINGS, Family
from harness.environments.uv import run_uv
from harness.errors import HarnessError, InputError

_SHARED_REQUIREMENTS = IMAGES / "torch.in"


def own_family(file: Path) -> Family:
    """The family of a lock, or of a requirements file, which is locked again when it changes."""
    lock = file.with_suffix(".lock")
    if file != lock:
        _refresh(lock, file)
    family = Family("own", lock)
    return replace(family, name=f"own-{family.lock_sha256[:8]}")


def _refresh(lock: Path, file: Path) -> None:
    requirements = file.read_text(encoding="utf-8-sig", errors="replace").split()
    stamp = f"# Locked by minisuperb-eval from requirements {value_digest(requirements)[:16]}\n"
    previous = lock.read_text(encoding="utf-8") if lock.exists() else None
    if previous is not None and not previous.startswith(stamp.rpartition(" ")[0]):
        raise InputError(
            f"{lock} was not written by the harness, which needs that name for the family's lock.",
            f"Rename {file.name}.",
        )
    if previous is None or not previous.startswith(stamp):
        say(f"Locking {file} into {lock}.")
        try:
            pins = _compile([_SHARED_REQUIREMENTS, file], [SHARED_LOCK])
        except HarnessError as error:
            raise InputError(error.cause, error.remedy) from error
        lock.write_text(stamp + pins, encoding="utf-8")


def _compile(sources: Sequence[Path], constraints: Sequence[Path], *options: str | Path) -> str:
    return run_uv(
        f"lock {sources[-1].name}",
        "The requirements must be on the package index, and fit the shared torch's pins.",
        *("pip", "compile", "--config-file", UV_SETTINGS, "--universal", "--generate-hashes"),
        *("--python-version", PYTHON_VERSION, "--no-header", "--no-annotate"),
        *(f"--constraints={constraint}" for constraint in constraints),
        *options,
        *sources,
    )


def _lock_project(options: list[str]) -> None:
    def lock(output: Path, sources: Sequence[Path], constraints: Sequence[Path] = ()) -> None:
        _compile(sources, constraints, "--output-file", output, *options)

    for name in ("installer", "build", "torch"):
        lock(IMAGES / f"{name}.lock", [IMAGES / f"{name}.in"])
    for name in FAMILIES:
        lock(IMAGES / f"{name}.lock", [_SHARED_REQUIREMENTS, IMAGES / f"{name}.in"], [SHARED_LOCK])
    root, tested = IMAGES.parent, ("torch", "transformers", "probes")
    host, tests = root / "pyproject.toml", root / "tests" / "requirements.in"
    lock(
        tests.with_suffix(".lock"),
        [host, *(IMAGES / f"{name}.in" for name in tested), tests],
        [IMAGES / f"{name}.lock" for name in tested],
    )
    lock(root / "requirements.lock", [host], [tests.with_suffix(".lock")])


if __name__ == "__main__":
    _lock_project(sys.argv[1:])
