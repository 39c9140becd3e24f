"""Checks what the harness needs from this machine."""

import shutil
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import requests
from huggingface_hub import constants as hub

from harness.environments.families import PYTHON_VERSION
from harness.environments.uv import run_uv
from harness.errors import HarnessError
from harness.fetch.download import mirrored
from harness.fetch.network import PATIENCE_SECONDS, first_contact, without_secrets
from harness.jobs.gpus import installed_gpus, visible_gpus
from harness.runtimes.choose import all_runtimes
from harness.store.entries import Store

ENVIRONMENTS_BYTES = 10 * 10**9
# The oldest driver that runs any CUDA 12 program.
OLDEST_DRIVER = 525
_SOURCES = ("https://www.openslr.org/", "https://dl.fbaipublicfiles.com/")


@dataclass(frozen=True)
class Finding:
    subject: str
    # "limited": some features are out of reach. "broken": nothing can run.
    state: Literal["ok", "limited", "broken"]
    detail: str


def examine(store: Store, base_image: str | None) -> Iterator[Finding]:
    yield from _check_store(store)
    for runtime in all_runtimes(store, base_image):
        problem = runtime.problem()
        yield Finding(runtime.name, "limited" if problem else "ok", problem or "Usable.")
    yield _check_python()
    yield _check_compiler()
    yield from _check_gpus()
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
        remedy = f"uv will try to download one; on a closed network, install {PYTHON_VERSION}."
        return Finding("python", "limited", f"None for virtualenvs was found. {remedy}")
    return Finding("python", "ok", found.strip())


def _check_compiler() -> Finding:
    if compiler := shutil.which("cc") or shutil.which("gcc"):
        return Finding("compiler", "ok", compiler)
    remedy = "The probes' virtualenv builds PESQ: install gcc, or use a container runtime."
    return Finding("compiler", "limited", f"No C compiler was found. {remedy}")


def _check_gpus() -> Iterator[Finding]:
    gpus = installed_gpus()
    if not gpus:
        remedy = "Jobs run on the CPU. For a GPU, install NVIDIA's driver until nvidia-smi works."
        yield Finding("gpu", "limited", f"None found. {remedy}")
    elif visible_gpus():
        yield Finding("gpu", "ok", ", ".join(gpu["name"] for gpu in gpus))
    else:
        yield Finding("gpu", "limited", "CUDA_VISIBLE_DEVICES hides them all. Unset it.")
    for driver in {gpu["driver_version"] for gpu in gpus}:
        if int(driver.partition(".")[0]) >= OLDEST_DRIVER:
            yield Finding("driver", "ok", driver)
        else:
            remedy = f"Install {OLDEST_DRIVER} or newer, or use --device cpu."
            yield Finding("driver", "limited", f"{driver} is too old for CUDA 12. {remedy}")


def _check_source(url: str) -> Finding:
    try:
        first_contact(url, lambda: requests.head(url, timeout=PATIENCE_SECONDS))
    except (HarnessError, requests.RequestException):
        remedy = "Run `harness fetch` where there is a network, or use --data and --checkpoint."
        return Finding("source", "limited", f"{without_secrets(url)} is out of reach. {remedy}")
    return Finding("source", "ok", without_secrets(url))
