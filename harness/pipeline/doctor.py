"""Checks what the harness needs from this machine."""

import platform
import shutil
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import product
from typing import Literal

import requests
from huggingface_hub import constants as hub

from harness.environments.families import FAMILIES, PYTHON_VERSION, Family
from harness.environments.uv import run_uv
from harness.errors import HarnessError
from harness.fetch.download import mirrored
from harness.fetch.network import PATIENCE_SECONDS, first_contact, without_secrets
from harness.jobs.execute import Executor
from harness.jobs.gpus import check_gpu, gpu_title, installed_gpus, visible_gpus
from harness.runtimes.choose import all_runtimes, check_runtime
from harness.store.entries import Store

ENVIRONMENTS_BYTES = 10 * 10**9
_SOURCES = ("https://www.openslr.org/", "https://dl.fbaipublicfiles.com/")


@dataclass(frozen=True)
class Finding:
    subject: str
    # "limited": some features are out of reach. "broken": nothing can run.
    state: Literal["ok", "limited", "broken"]
    detail: str


def examine(store: Store, base_image: str | None) -> Iterator[Finding]:
    on_store = list(_check_store(store))
    yield from on_store
    if on_store[0].state != "broken":  # The trials need it.
        with store.in_use():
            yield from _try_runtimes_and_gpus(store, base_image)
    yield _check_python()
    yield _check_compiler()
    for url in (hub.ENDPOINT, *map(mirrored, _SOURCES)):
        yield _check_source(url)


def _check_store(store: Store) -> Iterator[Finding]:
    try:
        with store.in_use():
            yield Finding("store", "ok", str(store.root))
    except HarnessError as error:
        yield Finding("store", "broken", str(error))
        return
    try:
        store.require_space(ENVIRONMENTS_BYTES, "A first environment")
        yield Finding("disk", "ok", f"{shutil.disk_usage(store.root).free / 1e9:,.0f} GB free.")
    except HarnessError as error:
        yield Finding("disk", "limited", str(error))


def _check_python() -> Finding:
    try:
        found = run_uv("find Python", "", "python", "find", "--no-project", PYTHON_VERSION)
    except HarnessError:
        plan = f"Virtualenvs get one that uv downloads, or else {platform.python_version()}."
        return Finding("python", "ok", f"No Python {PYTHON_VERSION} was found. {plan}")
    return Finding("python", "ok", found.strip())


def _check_compiler() -> Finding:
    if compiler := shutil.which("cc") or shutil.which("gcc"):
        return Finding("compiler", "ok", compiler)
    remedy = "The probes' virtualenv builds PESQ: install gcc, or use a container runtime."
    return Finding("compiler", "limited", f"No C compiler was found. {remedy}")


def _try_runtimes_and_gpus(store: Store, base_image: str | None) -> Iterator[Finding]:
    usable = []
    for runtime in all_runtimes(store, base_image):
        found = _tried(runtime.name, "", partial(check_runtime, runtime, store))
        usable += [runtime] if found.state == "ok" else []
        yield found
    if not installed_gpus():
        remedy = "Jobs run on the CPU. For a GPU, install NVIDIA's driver until nvidia-smi works."
        yield Finding("gpu", "limited", f"None found. {remedy}")
    elif not visible_gpus():
        yield Finding("gpu", "limited", "CUDA_VISIBLE_DEVICES hides them all. Unset it.")
    families = [Family.bundled(name) for name in FAMILIES]
    for gpu, runtime in product(visible_gpus(), usable):
        family = next(filter(runtime.is_built, families), families[0])
        trial = partial(check_gpu, gpu, Executor(store, runtime), family)
        yield _tried("gpu", f"{gpu_title(gpu)} in {runtime.name}: ", trial)


def _tried(subject: str, preface: str, trial: Callable[[], None]) -> Finding:
    try:
        trial()
    except HarnessError as error:
        return Finding(subject, "limited", f"{preface}{error}")
    return Finding(subject, "ok", f"{preface}Usable.")


def _check_source(url: str) -> Finding:
    try:
        first_contact(url, lambda: requests.head(url, timeout=PATIENCE_SECONDS))
    except (HarnessError, requests.RequestException):
        remedy = "Run `harness fetch` where there is a network, or use --data and --checkpoint."
        return Finding("source", "limited", f"{without_secrets(url)} is out of reach. {remedy}")
    return Finding("source", "ok", without_secrets(url))
