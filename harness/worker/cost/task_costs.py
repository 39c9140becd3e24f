"""What each state costs on a task's own clips."""

from collections.abc import Callable, Iterable, Mapping
from contextlib import ExitStack
from weakref import WeakKeyDictionary

import torch
from torch import Tensor, nn

from harness.contract.audio import BUCKETS, SAMPLE_RATE, Length, Utterance
from harness.contract.base import Device
from harness.contract.cost import TaskClips, clip_of_task
from harness.worker.audio import AudioSet
from harness.worker.cost.arithmetic import Arithmetic
from harness.worker.cost.latency import now
from harness.worker.cost.operators import strided, tensors_in
from harness.worker.cost.torchscript import python_modules
from harness.worker.cost.upstream_count import count_upstream
from harness.worker.device import fastest_kernels
from harness.worker.progress import report_progress
from harness.worker.upstreams.upstream import Upstream

_TIMED_CLIPS = 16


def count_states(
    upstream: Upstream,
    tasks: Mapping[str, TaskClips],
    arithmetic: Arithmetic,
    report: Callable[[str, int, int], None] = report_progress,
) -> dict[str, list[int]]:
    """By task, the MACs up to each state on all its tested clips."""
    if not tasks:
        return {}
    clips: dict[str, tuple[AudioSet, Utterance]] = {}
    for task, tested in tasks.items():
        audio = AudioSet(tested.audio.path)
        # A clip that is too short is then found now, even if it is only trained on.
        shortest = min(audio.utterances, key=lambda each: each.samples).id
        clips |= {clip_of_task(task, n): (audio, audio.by_id[n]) for n in (shortest, *tested.ids)}
    lengths = [Length(id=n, samples=u.samples, bucket=BUCKETS[0]) for n, (_, u) in clips.items()]

    def waveform(length: Length) -> Tensor:
        audio, utterance = clips[length.id]
        return audio.waveform(utterance)

    _, passes, _ = count_upstream(upstream, lengths, waveform, arithmetic, report)
    reached = {each.length.id: each.count.reached for each in passes}
    return {
        task: list(map(sum, zip(*(reached[clip_of_task(task, n)] for n in each.ids), strict=True)))
        for task, each in tasks.items()
    }


def time_states(upstream: Upstream, tested: TaskClips, device: Device) -> list[float]:
    """The real-time factor up to each state, on clips from the shortest to the longest."""
    audio = AudioSet(tested.audio.path)
    clips = sorted(map(audio.by_id.__getitem__, tested.ids), key=lambda each: each.samples)
    clips = clips[:: -(-len(clips) // _TIMED_CLIPS)]
    waveforms = [audio.waveform(each).to(device) for each in clips]
    with torch.inference_mode(), fastest_kernels():
        # This pass is also the warm-up. The timed ones pay only for the hooks that they need.
        found = _first_seen(upstream, python_modules(upstream), waveforms[-1], device)
        places, passes = {module for module, _ in found}, []
        for each in waveforms:
            passes.append([seconds for _, seconds in _first_seen(upstream, places, each, device)])
            report_progress("timing", len(passes), len(clips))
    heard = sum(each.samples for each in clips) / SAMPLE_RATE
    return [sum(seconds) / heard for seconds in zip(*passes, strict=True)]


def _first_seen(
    upstream: Upstream, modules: Iterable[nn.Module], waveform: Tensor, device: Device
) -> list[tuple[nn.Module, float]]:
    """For each state, the first of the modules to take or give it, and after how many seconds."""
    seen: WeakKeyDictionary[object, tuple[nn.Module, float]] = WeakKeyDictionary()

    def note(module: nn.Module, *values: object) -> None:
        for tensor in strided(tensors_in(values)):
            seen.setdefault(tensor.untyped_storage(), (module, now(device) - started))

    with ExitStack() as hooks:
        for module in {upstream, *modules}:
            hooks.enter_context(module.register_forward_pre_hook(note))
            hooks.enter_context(module.register_forward_hook(note))
        started = now(device)
        states = upstream(waveform)
    return [seen[state.untyped_storage()] for state in states]
