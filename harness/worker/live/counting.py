"""Counts a live module on the CPU, and at a later call only as far as it may have changed."""

from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import torch
from torch import nn

from harness.contract.cost import (
    TASK_COSTS_FILE,
    ProfileJob,
    ProfileResult,
    TaskClips,
    TaskCost,
    TaskCosts,
)
from harness.errors import HarnessError, InputError
from harness.worker.audio import AudioSet
from harness.worker.cost.arithmetic import Arithmetic, StandInArithmetic, ValuesNeededError
from harness.worker.cost.deepspeed_count import flops_profiler
from harness.worker.cost.likeness import likeness
from harness.worker.cost.stage import count_model, waveforms
from harness.worker.cost.task_costs import count_states
from harness.worker.live.copy import unwrapped
from harness.worker.live.upstream import live_upstream
from harness.worker.progress import Report
from harness.worker.upstreams.upstream import Upstream

_SAMPLED_CLIPS = 8

# By task, the MACs up to each state.
_StateMacs = dict[str, list[int]]


class _Earlier(NamedTuple):
    likeness: Hashable
    result: ProfileResult
    on_samples: _StateMacs
    on_tasks: _StateMacs


# By job, its latest count by shapes.
_earlier: dict[str, _Earlier] = {}


def profile_live(module: nn.Module, job: ProfileJob, folder: Path, report: Report) -> ProfileResult:
    _require_countable()
    if job.model.depth:
        raise InputError("A live module is not cut to a depth.", "Save it, and write an adapter.")
    try:
        with _on_cpu(module, job) as upstream:
            result, macs = _count_by_shapes(upstream, likeness(unwrapped(module)), job, report)
    except ValuesNeededError as error:
        if job.audio is None:
            raise InputError(
                f"This model's work depends on values: {error}. "
                "It cannot be counted without the audio.",
                "Give it recordings, with audio=DIR.",
            ) from error
        with _on_cpu(module, job) as upstream:
            result = count_model(upstream, job.lengths, waveforms(job.audio), Arithmetic(), report)
            macs = count_states(upstream, job.tasks, Arithmetic(), report)
    costs = {task: TaskCost(state_macs=each) for task, each in macs.items()}
    TaskCosts(tasks=costs).write(folder / TASK_COSTS_FILE)
    return result


def _count_by_shapes(
    upstream: Upstream, like: Hashable, job: ProfileJob, report: Report
) -> tuple[ProfileResult, _StateMacs]:
    arithmetic, noise = StandInArithmetic(), waveforms(None)
    earlier = _earlier.get(key := job.model_dump_json())
    if earlier and earlier.likeness == like:
        # A global setting may still have changed, and the weights have.
        longest = max(job.lengths, key=lambda each: each.samples)
        now = count_model(upstream, [longest], noise, arithmetic, report)
        used = now.used_params == earlier.result.used_params
        if used and now.utterances[0] in earlier.result.utterances:
            whole = {n: getattr(earlier.result, n) for n in ("utterances", "unknown_operators")}
            return now.model_copy(update=whole), earlier.on_tasks
    result = count_model(upstream, job.lengths, noise, arithmetic, report)
    samples = {task: _sample(clips) for task, clips in job.tasks.items()}
    on_samples = count_states(upstream, samples, arithmetic, report)
    # Most models keep their step or a temperature, which changes them and none of their work.
    if earlier and (result.utterances, on_samples) == (
        earlier.result.utterances,
        earlier.on_samples,
    ):
        on_tasks = earlier.on_tasks
    else:
        on_tasks = count_states(upstream, job.tasks, arithmetic, report)
    _earlier[key] = _Earlier(like, result, on_samples, on_tasks)
    return result, on_tasks


def _sample(clips: TaskClips) -> TaskClips:
    """From the longest to the shortest."""
    by_id = AudioSet(clips.audio.path).by_id
    ids = sorted(clips.ids, key=lambda each: -by_id[each].samples)
    return TaskClips(audio=clips.audio, ids=[*ids[:: 1 + len(ids) // _SAMPLED_CLIPS], ids[-1]])


@contextmanager
def _on_cpu(module: nn.Module, job: ProfileJob) -> Iterator[Upstream]:
    normalize, cpu = bool(job.model.normalize), torch.device("cpu")
    with live_upstream(module, job.seed, normalize=normalize, device=cpu) as upstream:
        if set(upstream.types) - {torch.float32}:
            upstream.try_out()
        with upstream.guard:
            yield upstream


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
