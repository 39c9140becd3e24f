"""Real-time factor and peak memory of the upstream with each head, at batch size 1."""

import time
from collections.abc import Callable, Sequence
from itertools import accumulate

import torch
from torch import Tensor, nn

from harness.contract.audio import SAMPLE_RATE, Length
from harness.contract.base import Device
from harness.contract.cost import Latency
from harness.tasks.benchmark import PAPER_TASKS
from harness.worker.cost.weights import find_weights
from harness.worker.device import fastest_kernels
from harness.worker.heads.featurizer import Featurizer, normalise
from harness.worker.heads.modules import build_head, run_head
from harness.worker.progress import report_progress
from harness.worker.upstreams.shape import Shape
from harness.worker.upstreams.upstream import Upstream


class _MixAndHead(nn.Module):
    def __init__(self, task: str, shape: Shape) -> None:
        super().__init__()
        self._task = task
        self._stride = shape.stride
        self.featurizer = Featurizer(shape.layers)
        self.head = build_head(task, shape.width, stride=shape.stride)

    def forward(self, states: list[Tensor], samples: int) -> Tensor:
        features = self.featurizer(normalise(torch.stack(states).float()))
        return run_head(self._task, self.head, features, samples=samples, stride=self._stride)


def measure_latency(
    upstream: Upstream,
    shape: Shape,
    lengths: Sequence[Length],
    waveform: Callable[[Length], Tensor],
    device: Device,
) -> dict[str, Latency]:
    probes = {task: _MixAndHead(task, shape).to(device).eval() for task in PAPER_TASKS}
    with torch.inference_mode(), fastest_kernels():
        longest = waveform(max(lengths, key=lambda each: each.samples)).to(device)
        # These passes are also the warm-up.
        peaks = {
            task: _peak_bytes(upstream, probe, longest, device) for task, probe in probes.items()
        }
        seconds = dict.fromkeys(PAPER_TASKS, 0.0)
        for done, length in enumerate(lengths, start=1):
            audio = waveform(length).to(device)
            started = now(device)
            states = upstream(audio)
            upstream_seconds = now(device) - started
            for task, probe in probes.items():
                started = now(device)
                probe(states, length.samples)
                seconds[task] += upstream_seconds + now(device) - started
            report_progress("timing", done, len(lengths))
    audio_seconds = sum(each.samples for each in lengths) / SAMPLE_RATE
    return {
        task: Latency(real_time_factor=seconds[task] / audio_seconds, peak_memory_bytes=peaks[task])
        for task in PAPER_TASKS
    }


def now(device: Device) -> float:
    if device == "cuda":
        torch.cuda.synchronize()
    return time.perf_counter()


def _peak_bytes(upstream: Upstream, probe: _MixAndHead, waveform: Tensor, device: Device) -> int:
    """The weights, and the most that torch's allocator held on top of them."""
    weights = sum(each.bytes for each in (*find_weights(upstream), *find_weights(probe)))
    if device == "cuda":
        torch.cuda.reset_peak_memory_stats()
        before = torch.cuda.memory_allocated()
        probe(upstream(waveform), waveform.shape[1])
        return weights + torch.cuda.max_memory_allocated() - before
    with torch.autograd.profiler.profile(profile_memory=True) as profiler:
        probe(upstream(waveform), waveform.shape[1])
    assert profiler.kineto_results is not None
    events = sorted(profiler.kineto_results.events(), key=lambda event: event.start_ns())
    changes: list[int] = [event.nbytes() for event in events if event.name() == "[memory]"]
    return weights + max(accumulate(changes))
