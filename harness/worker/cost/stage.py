"""The profiling stage."""

import gc
from collections import Counter
from collections.abc import Callable
from functools import partial
from pathlib import Path

import torch
from torch import Tensor

from harness.contract.audio import Length
from harness.contract.base import Device, Input
from harness.contract.cost import (
    TASK_COSTS_FILE,
    ProfileJob,
    ProfileResult,
    TaskCost,
    TaskCosts,
    UtteranceCost,
)
from harness.contract.model import ModelSpec
from harness.errors import InputError
from harness.worker.audio import AudioSet
from harness.worker.cost.arithmetic import Arithmetic, StandInArithmetic, ValuesNeededError
from harness.worker.cost.downstream import Downstream, DownstreamCost
from harness.worker.cost.latency import measure_latency
from harness.worker.cost.module_groups import module_groups
from harness.worker.cost.parameters import count_parameters
from harness.worker.cost.task_costs import count_states, time_states
from harness.worker.cost.upstream_count import UtteranceCount, count_upstream
from harness.worker.progress import report_progress
from harness.worker.upstreams.load import load_upstream
from harness.worker.upstreams.shape import Shape
from harness.worker.upstreams.upstream import Upstream

# Then, by task, the MACs up to each state.
_Counts = tuple[ProfileResult, dict[str, list[int]]]


def profile(job: ProfileJob, folder: Path | None = None) -> ProfileResult:
    """Counts on the CPU whatever the job's device, since no count depends on the device."""
    audio = waveforms(job.audio)
    result, macs = _count_by_shapes(job) or _count(_reload(job.model), job, audio, Arithmetic())
    times = {}
    if job.latency:
        upstream = _reload(job.model, job.device)
        shape = Shape(result.layers, result.width, result.stride)
        latency = measure_latency(upstream, shape, job.lengths, audio, job.device)
        result = result.model_copy(update={"latency": latency})
        times = {task: time_states(upstream, each, job.device) for task, each in job.tasks.items()}
    if folder and job.tasks:
        costs = {t: TaskCost(state_macs=macs[t], real_time_factors=times.get(t, [])) for t in macs}
        TaskCosts(tasks=costs).write(folder / TASK_COSTS_FILE)
    return result


def _count(
    upstream: Upstream, job: ProfileJob, audio: Callable[[Length], Tensor], arithmetic: Arithmetic
) -> _Counts:
    result = count_model(upstream, job.lengths, audio, arithmetic)
    return result, count_states(upstream, job.tasks, arithmetic)


def _count_by_shapes(job: ProfileJob) -> _Counts | None:
    """None if the work depends on values and the real ones are at hand."""
    spec = job.model
    stored = spec.checkpoint is not None and spec.checkpoint.has_weights
    upstream = load_upstream(spec, weights=stored or spec.random_weights)
    threads = torch.get_num_threads()
    torch.set_num_threads(1)  # With no arithmetic to share, further threads would only spin.
    try:
        return _count(upstream, job, _noise, StandInArithmetic())
    except ValuesNeededError as error:
        lacking = ["its weights"] * (not upstream.has_weights) + ["the audio"] * (not job.audio)
        if not lacking:
            return None
        raise InputError(
            f"This model's work depends on values: {error}. "
            f"It cannot be counted without {' and '.join(lacking)}.",
            "Use `harness run` with the checkpoint and --data librispeech=DIR, or --audio DIR.",
        ) from error
    finally:
        torch.set_num_threads(threads)


def _reload(spec: ModelSpec, device: Device = "cpu") -> Upstream:
    """Passes without arithmetic may have left blanks in the first copy's caches."""
    gc.collect()  # Never two copies in memory.
    return load_upstream(spec, weights=True, device=device)


def _noise(length: Length) -> Tensor:
    return 0.1 * torch.randn(1, length.samples)


def waveforms(audio_set: Input | None) -> Callable[[Length], Tensor]:
    if audio_set is None:
        return _noise
    audio = AudioSet(audio_set.path)
    return lambda length: audio.waveform(audio.by_id[length.id])


def count_model(
    upstream: Upstream,
    lengths: list[Length],
    waveform: Callable[[Length], Tensor],
    arithmetic: Arithmetic,
    report: Callable[[str, int, int], None] = report_progress,
) -> ProfileResult:
    shape, passes, weights = count_upstream(upstream, lengths, waveform, arithmetic, report)
    downstream = Downstream(shape)
    heads = downstream.count([(each.frames, each.length.samples) for each in passes])
    parameters = count_parameters(upstream, weights, has_weights=upstream.has_weights)
    nonzero = sum(each.nonzero or 0 for each in parameters.values())
    types: Counter[str] = Counter()
    for weight in weights:
        types[weight.type] += weight.size
    return ProfileResult(
        params=sum(each.total for each in parameters.values()),
        used_params=sum(each.used for each in parameters.values()),
        nonzero_params=nonzero if upstream.has_weights else None,
        weight_bytes=sum(each.bytes for each in weights),
        weight_types=dict(types.most_common()),
        module_params=parameters,
        head_params=downstream.head_params(),
        layers=shape.layers,
        width=shape.width,
        stride=shape.stride,
        normalize=upstream.normalize,
        loading=upstream.loading,
        method="shapes" if isinstance(arithmetic, StandInArithmetic) else "values",
        unknown_operators=sorted(
            {name for each in passes for name in each.count.unknown_operators}
        ),
        utterances=list(map(partial(_record, module_groups(upstream)), passes, heads)),
    )


def _record(groups: dict[str, str], each: UtteranceCount, heads: DownstreamCost) -> UtteranceCost:
    count = each.count
    modules: Counter[str] = Counter()
    for path, macs in count.modules.items():
        modules[groups[path]] += macs
    return UtteranceCost(
        id=each.length.id,
        samples=each.length.samples,
        bucket=each.length.bucket,
        frames=each.frames,
        upstream_macs=count.macs,
        modules=modules,
        state_macs=count.reached,
        downstream_macs=heads.mini,
        full_downstream_macs=heads.full,
        mix_macs=heads.mix,
        attention_extra=count.attention_extra,
        recurrent_macs=sum(count.modules.get(path, 0) for path in count.recurrent_operations_2022),
        recurrent_operations_2022=count.recurrent_operations_2022,
    )
