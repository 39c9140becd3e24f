"""Picks the runtime that --runtime names."""

import os
from collections.abc import Callable

from harness.errors import HarnessError, InputError, suggest
from harness.runtimes.base import Runtime
from harness.runtimes.current import CurrentRuntime
from harness.runtimes.venv import VenvRuntime
from harness.store.entries import Store


def _docker(store: Store, base_image: str | None) -> Runtime:
    # The SDK is slow to import, and a run in a virtualenv should not pay for it.
    from harness.runtimes.docker.runtime import DockerRuntime

    return DockerRuntime(store, base_image)


def _apptainer(store: Store, base_image: str | None) -> Runtime:
    from harness.runtimes.apptainer.runtime import ApptainerRuntime

    return ApptainerRuntime(store, base_image)


_MAKERS: dict[str, Callable[[Store, str | None], Runtime]] = {
    "docker": _docker,
    "apptainer": _apptainer,
    "venv": lambda store, _: VenvRuntime(store),
    "current": lambda *_: CurrentRuntime(),
}
RUNTIME_NAMES = ("auto", *_MAKERS)


def choose_runtime(name: str, store: Store, base_image: str | None = None) -> Runtime:
    """`auto` is Docker if an engine answers, else Apptainer if it is usable, else a virtualenv."""
    if name not in RUNTIME_NAMES:
        raise InputError(f"There is no runtime '{name}'.", suggest(name, RUNTIME_NAMES))
    for candidate in ("docker", "apptainer", "venv") if name == "auto" else (name,):
        runtime = _make(candidate, store, base_image)
        if not (problem := runtime.problem() or ""):
            return runtime
    raise HarnessError(f"The {runtime.name} runtime cannot be used.", problem)


def all_runtimes(store: Store, base_image: str | None = None) -> list[Runtime]:
    """Every runtime, usable or not."""
    return [_make(name, store, base_image) for name in _MAKERS]


def _make(name: str, store: Store, base_image: str | None) -> Runtime:
    return _MAKERS[name](store, base_image or os.environ.get("HARNESS_BASE_IMAGE"))
