"""Counts a torch module that the caller has built, in the caller's process."""

import time
from collections.abc import Callable

import torch
from torch import Tensor, nn

from harness.contract.audio import Length
from harness.contract.base import Input
from harness.contract.cost import ProfileResult
from harness.contract.environment import WorkerEnvironment
from harness.errors import HarnessError, InputError
from harness.worker.cost.arithmetic import Arithmetic, StandInArithmetic, ValuesNeededError
from harness.worker.cost.deepspeed_count import flops_profiler
from harness.worker.cost.stage import count_model, waveforms
from harness.worker.environment import read_environment
from harness.worker.live.upstream import live_upstream
from harness.worker.memory import resident_peak_bytes


def profile_module(
    module: nn.Module, lengths: list[Length], audio: Input | None = None
) -> tuple[ProfileResult, WorkerEnvironment]:
    """`audio` is the audio set with these utterances, needed only if the work depends on values."""
    started = time.monotonic()
    _require_countable()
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


def _require_countable() -> None:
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


def _count(
    module: nn.Module,
    lengths: list[Length],
    waveform: Callable[[Length], Tensor],
    arithmetic: Arithmetic,
) -> ProfileResult:
    cpu = torch.device("cpu")
    with live_upstream(module, 1337, normalize=False, device=cpu) as upstream:
        if set(upstream.types) - {torch.float32}:
            upstream.try_out()
        with upstream.guard:
            return count_model(upstream, lengths, waveform, arithmetic, lambda *_: None)
