"""Counts the featurizer and the heads, MiniSUPERB's and full SUPERB's, on an upstream's shapes."""

from dataclasses import dataclass
from functools import cache

import torch
from torch import Tensor, nn

from harness.tasks.benchmark import PAPER_TASKS
from harness.worker.cost.arithmetic import StandInArithmetic
from harness.worker.cost.counter import Count, counting
from harness.worker.heads.featurizer import Featurizer, normalise
from harness.worker.heads.modules import build_head, framing, repeats
from harness.worker.upstreams.load import WithoutInitialisation
from harness.worker.upstreams.shape import Shape


@dataclass(frozen=True)
class DownstreamCost:
    mix: int
    mini: dict[str, int]
    full: dict[str, int]


class Downstream:
    def __init__(self, shape: Shape) -> None:
        self._shape = shape
        self._one, self._two, self._head_params = _measure_heads(shape)

    def head_params(self) -> dict[str, int]:
        return dict(self._head_params)

    def count(self, frames_and_samples: list[tuple[int, int]]) -> list[DownstreamCost]:
        one, two = self._one, self._two

        @cache
        def first_and_further(part: str) -> tuple[int, int]:
            return _within(one, part), _within(two, part) - _within(one, part)

        def macs(part: str, frames: int) -> int:
            first, further = first_and_further(part)
            return first + (frames - 1) * further

        def by_task(size: str, frames: int, samples: int) -> dict[str, int]:
            stride, full = self._shape.stride, size == "full"
            return {
                task: macs(f"{size}.{task}", _frames_read(task, frames, samples, stride, full))
                for task in PAPER_TASKS
            }

        return [
            DownstreamCost(
                mix=macs("featurizer", frames),
                mini=by_task("mini", frames, samples),
                full=by_task("full", frames, samples),
            )
            for frames, samples in frames_and_samples
        ]


class _Heads(nn.Module):
    """For counting only: its weights are not initialised."""

    def __init__(self, shape: Shape) -> None:
        super().__init__()
        # Drawing the full heads' 130 million weights would take longer than counting them.
        with WithoutInitialisation():
            self.featurizer = Featurizer(shape.layers)
            self.mini, self.full = (
                nn.ModuleDict(
                    {
                        t: build_head(t, shape.width, stride=shape.stride, full=full)
                        for t in PAPER_TASKS
                    }
                )
                for full in (False, True)
            )
        self.eval()

    def forward(self, states: Tensor) -> None:
        features = self.featurizer(normalise(states)).transpose(0, 1)
        for head in (*self.mini.values(), *self.full.values()):
            head(features)


@cache
def _measure_heads(shape: Shape) -> tuple[Count, Count, dict[str, int]]:
    """No part has attention, so each further frame adds the same, and two passes tell all."""
    heads, arithmetic = _Heads(shape), StandInArithmetic()
    arithmetic.stand_in(heads.parameters())
    with counting(heads, arithmetic) as counter:
        one, two = (
            counter.count(torch.zeros(shape.layers, 1, frames, shape.width)) for frames in (1, 2)
        )
    sizes = {task: sum(map(Tensor.numel, heads.mini[task].parameters())) for task in PAPER_TASKS}
    return one, two, sizes


def _frames_read(task: str, frames: int, samples: int, stride: int, full: bool) -> int:
    """How many frames `run_head` gives the head."""
    if task in ("se", "ss"):
        return framing(task, stride, full=full).frames(samples)
    return frames * repeats(stride) if task == "asr" and not full else frames


def _within(count: Count, part: str) -> int:
    return sum(macs for path, macs in count.modules.items() if f"{path}.".startswith(f"{part}."))
