"""Counts the featurizer and the heads, MiniSUPERB's and full SUPERB's, on an upstream's shapes."""

from dataclasses import dataclass
from unittest.mock import patch

import torch
from torch import Tensor, nn

from harness.tasks.benchmark import PAPER_TASKS
from harness.worker.cost.arithmetic import StandInArithmetic
from harness.worker.cost.counter import Count, counting
from harness.worker.heads.featurizer import Featurizer, normalise
from harness.worker.heads.modules import build_head, run_head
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
        with patch.object(nn.RNNBase, "reset_parameters", lambda _: None):
            self.featurizer = Featurizer(shape.layers)
            self.mini = self._heads(full=False)
            self.full = self._heads(full=True)
        self.eval()

    def head_params(self) -> dict[str, int]:
        return {
            task: sum(each.numel() for each in self.mini[task].parameters()) for task in PAPER_TASKS
        }

    def count(self, frames_and_samples: list[tuple[int, int]]) -> list[DownstreamCost]:
        arithmetic = StandInArithmetic()
        arithmetic.stand_in(self.parameters())
        costs = []
        with counting(self, arithmetic) as counter:
            for frames, samples in frames_and_samples:
                states = torch.empty(self._shape.layers, 1, frames, self._shape.width)
                arithmetic.stand_in([states])
                count = counter.count(states, samples)
                costs.append(
                    DownstreamCost(
                        mix=_within(count, "featurizer"),
                        mini={task: _within(count, f"mini.{task}") for task in PAPER_TASKS},
                        full={task: _within(count, f"full.{task}") for task in PAPER_TASKS},
                    )
                )
        return costs

    def forward(self, states: Tensor, samples: int) -> None:
        features = self.featurizer(normalise(states))
        for task in PAPER_TASKS:
            for heads in (self.mini, self.full):
                run_head(task, heads[task], features, samples=samples, stride=self._shape.stride)

    def _heads(self, *, full: bool) -> nn.ModuleDict:
        width, stride = self._shape.width, self._shape.stride
        return nn.ModuleDict(
            {t: build_head(t, width, stride=stride, full=full) for t in PAPER_TASKS}
        )


def _within(count: Count, part: str) -> int:
    return sum(macs for path, macs in count.modules.items() if f"{path}.".startswith(f"{part}."))
