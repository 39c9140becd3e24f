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


class Downstream(nn.Module):
    """For counting only: its weights are not initialised."""

    def __init__(self, shape: Shape) -> None:
        super().__init__()
        self._shape = shape
        # Drawing the full heads' 130 million weights would take longer than counting them.
        with WithoutInitialisation():
            self.featurizer = Featurizer(shape.layers)
            self.mini = self._heads(full=False)
            self.full = self._heads(full=True)
        self.eval()

    def head_params(self) -> dict[str, int]:
        return {
            task: sum(each.numel() for each in self.mini[task].parameters()) for task in PAPER_TASKS
        }

    def count(self, frames_and_samples: list[tuple[int, int]]) -> list[DownstreamCost]:
        """No part has attention, so each further frame adds the same, and two passes tell all."""
        arithmetic = StandInArithmetic()
        arithmetic.stand_in(self.parameters())
        with counting(self, arithmetic) as counter:
            one, two = (
                counter.count(torch.zeros(self._shape.layers, 1, frames, self._shape.width))
                for frames in (1, 2)
            )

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

    def forward(self, states: Tensor) -> None:
        features = self.featurizer(normalise(states)).transpose(0, 1)
        for head in (*self.mini.values(), *self.full.values()):
            head(features)

    def _heads(self, *, full: bool) -> nn.ModuleDict:
        width, stride = self._shape.width, self._shape.stride
        return nn.ModuleDict(
            {t: build_head(t, width, stride=stride, full=full) for t in PAPER_TASKS}
        )


def _frames_read(task: str, frames: int, samples: int, stride: int, full: bool) -> int:
    """How many frames `run_head` gives the head."""
    if task in ("se", "ss"):
        return framing(task, stride, full=full).frames(samples)
    return frames * repeats(stride) if task == "asr" and not full else frames


def _within(count: Count, part: str) -> int:
    return sum(macs for path, macs in count.modules.items() if f"{path}.".startswith(f"{part}."))
