"""Counts a torch module that the caller has built, in the caller's process."""

import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from itertools import chain

import torch
from torch import Tensor, nn

from harness.contract.audio import Length
from harness.contract.base import Input
from harness.contract.cost import ProfileResult
from harness.contract.environment import WorkerEnvironment
from harness.errors import HarnessError, InputError
from harness.worker.cost.arithmetic import Arithmetic, StandInArithmetic, ValuesNeededError
from harness.worker.cost.borrowing import borrowed
from harness.worker.cost.deepspeed_count import flops_profiler
from harness.worker.cost.stage import count_model, waveforms
from harness.worker.environment import read_environment
from harness.worker.memory import resident_peak_bytes
from harness.worker.upstreams.upstream import Upstream, is_explained


def profile_module(
    module: nn.Module, lengths: list[Length], audio: Input | None = None
) -> tuple[ProfileResult, WorkerEnvironment]:
    """`audio` is the audio set with these utterances, needed only if the work depends on values."""
    started = time.monotonic()
    _require_countable(module)
    try:
        result = _count(module, lengths, waveforms(None), StandInArithmetic())
    except ValuesNeededError as error:
        if audio is None:
            raise InputError(
                f"This model's work depends on values: {error}. "
                "It cannot be counted without the audio.",
                "Give it recordings, with audio=DIR.",
            ) from error
        result = _count(module, lengths, waveforms(audio), Arithmetic())
    return result, read_environment("cpu", time.monotonic() - started, resident_peak_bytes())


def _require_countable(module: nn.Module) -> None:
    if torch.__version__ < "2.10":
        raise HarnessError(
            f"Counting a live module needs torch 2.10 or later, and this is {torch.__version__}.",
            "Upgrade torch, or name the model in a manifest, which runs in a pinned environment.",
        )
    try:
        flops_profiler()
    except ModuleNotFoundError as error:
        raise HarnessError(
            f"Counting a live module needs DeepSpeed's profiler here, and {error.name} is missing.",
            "Run `pip install deepspeed`. It needs no compiler and no GPU.",
        ) from error
    if any(each.is_meta for each in chain(module.parameters(), module.buffers())):
        raise InputError("The module has tensors on the meta device.", "Build it on the CPU.")


def _count(
    module: nn.Module,
    lengths: list[Length],
    waveform: Callable[[Length], Tensor],
    arithmetic: Arithmetic,
) -> ProfileResult:
    on_cpu = nullcontext() if torch.get_default_device().type == "cpu" else torch.device("cpu")
    with warnings.catch_warnings(action="ignore"), on_cpu, borrowed(module):
        upstream = Upstream(module, _read_states, normalize=False, has_weights=True)
        return count_model(upstream, lengths, waveform, arithmetic, lambda *_: None)


def _read_states(module: nn.Module, waveform: Tensor) -> object:
    tensors = chain(module.parameters(), module.buffers())
    types = {each.dtype for each in tensors if each.is_floating_point()}
    of_transformers = hasattr(module, "main_input_name")
    with _blaming(module):
        output = module(
            waveform.to(types.pop() if len(types) == 1 else torch.float32),
            **({"output_hidden_states": True, "return_dict": True} if of_transformers else {}),
        )
    for name in ("hidden_states", "last_hidden_state"):
        found = output.get(name) if isinstance(output, dict) else getattr(output, name, None)
        if found is not None:
            output = found
            break
    return [output] if isinstance(output, Tensor) else output


@contextmanager
def _blaming(module: nn.Module) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        if is_explained(error):
            raise
        raise InputError(
            f"{type(module).__name__} failed on a waveform ({type(error).__name__}: {error}).",
            "Its forward must take [1, samples] at 16 kHz. Wrap it in a module that does.",
        ) from error
