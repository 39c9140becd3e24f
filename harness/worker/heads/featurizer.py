"""The trainable weighted sum of an upstream's states."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F


def normalise(states: Tensor) -> Tensor:
    """Layer norm over the width of [layers, ..., width]. A single state is left as it is."""
    return states if len(states) == 1 else F.layer_norm(states, states.shape[-1:])


class _Mix(torch.autograd.Function):
    """Sums in float32, but keeps only the stored float16 states for the backward pass."""

    @staticmethod
    def forward(context: Any, weights: Tensor, states: Tensor) -> Tensor:
        context.save_for_backward(states)
        return (weights @ states.flatten(1).to(weights.dtype)).view(states.shape[1:])

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor, None]:
        (states,), (gradient,) = context.saved_tensors, gradients
        return states.flatten(1).to(gradient.dtype) @ gradient.flatten(), None


class Featurizer(nn.Module):
    """Mixes normalised states, [layers, ..., width], into [..., width].

    A single state has no weight, and so no parameter.
    """

    def __init__(self, layers: int) -> None:
        super().__init__()
        self.logits = nn.Parameter(torch.zeros(layers)) if layers > 1 else None

    def weights(self) -> Tensor:
        return torch.ones(1) if self.logits is None else self.logits.softmax(0)

    def forward(self, states: Tensor) -> Tensor:
        if self.logits is None:
            return states[0].float()
        mix: Callable[[Tensor, Tensor], Tensor] = _Mix.apply
        return mix(self.weights(), states)
