"""Adam, with the protocol's clipping and its rule for broken gradients."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from harness.worker.probes.trainable import Trainable

_GRADIENT_NORM = 1.0


class Optimiser:
    def __init__(self, probe: Trainable, rate: float, epsilon: Callable[[int], float]) -> None:
        self.parameters = [*probe.featurizer.parameters(), *probe.head.parameters()]
        self._epsilon = epsilon
        self._adam = torch.optim.Adam(self.parameters, rate, fused=True)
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
        self._adam.param_groups[0]["eps"] = self._epsilon(steps_taken + 1)
        self._adam.step()
        return True
