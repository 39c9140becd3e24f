"""Chooses between the environments with CUDA and the light ones, before anything is built."""

from collections.abc import Sequence
from copy import copy

from harness.basics.terminal import say
from harness.environments.families import FAMILIES, Family
from harness.environments.variants import SIZES, Variant, cpu_index_answers, has_variants
from harness.errors import HarnessError
from harness.fetch.network import is_switched_off
from harness.jobs.gpus import ask_driver, say_passed_over
from harness.runtimes.base import Runtime
from harness.runtimes.current import CurrentRuntime
from harness.store.entries import Store


def choose_variant(
    asked: str, runtime: Runtime, store: Store, gpus: Sequence[str]
) -> tuple[Runtime, list[str]]:
    """The runtime in that variant, and those of the GPUs that it may still be able to use."""
    if isinstance(runtime, CurrentRuntime) or not has_variants():
        return runtime, list(gpus)
    with_cuda, light = _in_variant(runtime, "cuda"), _in_variant(runtime, "cpu")
    if asked == "cpu":
        return light, []
    if asked == "cuda" or (gpus and _first_built(with_cuda)):
        return with_cuda, list(gpus)
    for index, gpu in enumerate(gpus):
        try:
            ask_driver(gpu, runtime, store)
        except HarnessError as error:
            say_passed_over(gpu, error, is_last=gpu == gpus[-1])
        else:
            return with_cuda, list(gpus[index:])
    # What is built stays in use, and with it all that is stored under its id.
    return _first_built(light, with_cuda) or (light if _can_get_light() else with_cuda), []


def _in_variant(runtime: Runtime, variant: Variant) -> Runtime:
    changed = copy(runtime)
    changed.variant = variant
    return changed


def _first_built(*runtimes: Runtime) -> Runtime | None:
    # In an image, torchaudio's family is the layer that all others stand on.
    names = sorted(FAMILIES, key=lambda name: name != "torchaudio")
    built = (each for name in names for each in runtimes if each.is_built(Family.bundled(name)))
    return next(built, None)


def _can_get_light() -> bool:
    if is_switched_off():
        why = "HARNESS_OFFLINE is set"
    elif cpu_index_answers():
        return True
    else:
        why = "the index of torch's CPU builds does not answer"
    say(f"Using torch's CUDA build ({SIZES['cuda']}), which runs on a CPU too: {why}.")
    return False
