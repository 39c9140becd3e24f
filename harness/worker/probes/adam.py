"""The protocol's two optimisers, with its clipping and its rule for broken gradients."""

import math

import torch
from torch import Tensor

_BETAS = (0.9, 0.999)
_GRADIENT_NORM = 1.0


class Adam:
    """Calls torch's fused kernel directly: its optimiser classes take seconds to import."""

    def __init__(self, parameters: list[Tensor], learning_rate: float, task: str) -> None:
        self._parameters = [each.detach() for each in parameters]
        self._means = [torch.zeros_like(each) for each in parameters]
        self._squares = [torch.zeros_like(each) for each in parameters]
        self._learning_rate = learning_rate
        self._task = task

    @property
    def moments(self) -> list[Tensor]:
        return self._means + self._squares

    @torch.inference_mode()
    def step(self, gradients: list[Tensor], steps_taken: int) -> bool:
        """Clip and step. If the gradient is not finite, change nothing and return False."""
        flat = [each.reshape(-1) for each in gradients]
        norm = math.sqrt(torch.stack([each.dot(each) for each in flat]).sum().item())
        if not math.isfinite(norm):
            return False
        excess = (norm + 1e-6) / _GRADIENT_NORM
        like = gradients[0]
        torch._fused_adam_(
            self._parameters,
            gradients,
            self._means,
            self._squares,
            [],
            [like.new_full([], steps_taken + 1)] * len(gradients),
            grad_scale=like.new_full([], excess) if excess > 1 else None,
            amsgrad=False,
            beta1=_BETAS[0],
            beta2=_BETAS[1],
            lr=self._learning_rate,
            weight_decay=0.0,
            eps=self._epsilon(steps_taken + 1),
            maximize=False,
        )
        return True

    def _epsilon(self, step: int) -> float:
        if self._task in ("asr", "sid"):
            return 1e-8
        # The reference's own AdamW has no decay, and adds 1e-7 before the bias correction.
        return 1e-7 / math.sqrt(1 - _BETAS[1] ** step)
