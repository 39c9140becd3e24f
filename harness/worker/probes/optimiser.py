"""Adam, with the protocol's clipping and its rule for broken gradients."""

import math
from collections.abc import Callable

import torch
from torch import Tensor, nn

from harness.contract.probes import Schedule
from harness.worker.probes.trainable import Trainable

_GRADIENT_NORM = 1.0


def share_of_rate(schedule: Schedule, step: int) -> float:
    """Steps count from 0, and none is wasted at a rate of 0."""
    if schedule.warm_up is None:
        return 1
    rising = math.ceil(schedule.warm_up * schedule.updates)
    if step < rising:
        return (step + 1) / rising
    return (schedule.updates - step) / (schedule.updates - rising)


class Optimiser:
    def __init__(
        self, probe: Trainable, schedule: Schedule, rate: float, epsilon: Callable[[int], float]
    ) -> None:
        groups = [list(probe.featurizer.parameters()), list(probe.head.parameters())]
        self.parameters = [each for group in groups for each in group]
        self._rates = [rate * schedule.layer_rate_factor, rate]
        self._schedule = schedule
        self._epsilon = epsilon
        self._adam = torch.optim.Adam([{"params": group} for group in groups], fused=True)
        # Adam would make these at its first step, too late for a snapshot to be copied into them.
        for each in self.parameters:
            moments = {name: torch.zeros_like(each) for name in ("exp_avg", "exp_avg_sq")}
            self._adam.state[each] = {"step": each.new_zeros(()), **moments}

    @property
    def state(self) -> list[Tensor]:
        return [tensor for each in self.parameters for tensor in self._adam.state[each].values()]

    def step(self, steps_taken: int) -> bool:
        """Clip and step. If the gradient is not finite, change nothing and return False."""
        if not nn.utils.clip_grad_norm_(self.parameters, _GRADIENT_NORM).isfinite():
            return False
        share = share_of_rate(self._schedule, steps_taken)
        for group, rate in zip(self._adam.param_groups, self._rates, strict=True):
            group.update(lr=share * rate, eps=self._epsilon(steps_taken + 1))
        self._adam.step()
        return True
