"""Picks the runtime that --runtime names."""

import os
from collections.abc import Callable, Sequence

from harness.basics.terminal import say
from harness.errors import HarnessError, InputError
from harness.runtimes.base import Runtime, SavesImages
from harness.runtimes.current import CurrentRuntime
from harness.runtimes.layers import BaseImageError
from harness.runtimes.trial import try_gpu, try_runtime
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


def choose_runtime(
    name: str, store: Store, base_image: str | None = None, gpus: Sequence[str] = ()
) -> Runtime:
    """`auto` is the first of Docker and Apptainer that works, or else a virtualenv.

    With `gpus`, which the user has asked for, a container must also reach the first of them.
    """
    if name == "auto":
        return _first_that_works(store, base_image, gpus)
    runtime = _make(name, store, base_image)
    try:
        check_runtime(runtime, store)
    except HarnessError as error:
        raise type(error)(f"The {name} runtime cannot be used.", str(error)) from error
    return runtime


def check_runtime(runtime: Runtime, store: Store) -> None:
    """Raises unless jobs can run in it. This may pull the base image, but builds nothing."""
    if problem := runtime.problem():
        cause, stop, remedy = problem.partition(". ")
        raise HarnessError(cause + stop.strip(), remedy)
    if isinstance(runtime, SavesImages):
        try_runtime(runtime, store)


def _first_that_works(store: Store, base_image: str | None, gpus: Sequence[str]) -> Runtime:
    failures: dict[str, HarnessError] = {}
    for name in ("docker", "apptainer"):
        runtime = _make(name, store, base_image)
        try:
            check_runtime(runtime, store)
            if gpus:
                try_gpu(runtime, store, gpus[0])
            break
        except InputError:
            raise
        except HarnessError as error:
            failures[name] = error
    else:
        runtime = VenvRuntime(store)
        for failure in failures.values():
            if isinstance(failure, BaseImageError) and _named_base(base_image):
                raise failure
    if failures:
        reasons = " ".join(f"Not {name}: {error.cause}" for name, error in failures.items())
        say(f"Using the {runtime.name} runtime. {' '.join(reasons.split())}")
    return runtime


def all_runtimes(store: Store, base_image: str | None = None) -> list[Runtime]:
    """Every runtime, usable or not."""
    return [_make(name, store, base_image) for name in _MAKERS]


def _make(name: str, store: Store, base_image: str | None) -> Runtime:
    return _MAKERS[name](store, _named_base(base_image))


def _named_base(option: str | None) -> str | None:
    return option or os.environ.get("HARNESS_BASE_IMAGE")
