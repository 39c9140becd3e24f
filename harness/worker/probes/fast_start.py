"""A start from which CTC learns to spell within a hundred updates, even from weak features.

With torch's defaults each LSTM layer shrinks the signal, so at first the logits hardly depend on
the speech. The head then uses its LSTMs to say "blank" everywhere, and is slow to unlearn that.
"""

import numpy as np
import torch
from torch import Tensor, nn

from harness.contract.probes import Example
from harness.worker.fitting.stored import Stored
from harness.worker.heads.modules import AsrHead
from harness.worker.probes.sequence_task import normalised_states

_MEASURED_UTTERANCES = 64
# Of a state's mean variance. A feature that hardly varies is not blown up.
_VARIANCE_FLOOR = 1e-4
# An LSTM's outputs are about a quarter as large as its gates' inputs.
_LSTM_GAIN = 4


class Standardiser:
    """Gives each feature of each state a mean of 0 and a variance of 1 over training speech."""

    def __init__(self, stored: Stored, train: list[Example]) -> None:
        sample = train[:: max(1, len(train) // _MEASURED_UTTERANCES)]
        sums = np.zeros((2, stored.layers, 1, stored.width))
        for example in sample:
            # In numpy, whose sums do not depend on the number of cores.
            states = normalised_states(stored, example).double().numpy()
            sums += [states.sum(1, keepdims=True), np.square(states).sum(1, keepdims=True)]
        mean, square = sums / sum(map(stored.frames, sample))
        variance = (square - mean**2).clip(min=0)
        variance += _VARIANCE_FLOOR * variance.mean(-1, keepdims=True) + 1e-12
        self._mean = torch.from_numpy(mean).float()
        self._scale = torch.from_numpy(variance**-0.5).float()

    def __call__(self, states: Tensor) -> Tensor:
        return (states - self._mean).mul_(self._scale)


@torch.no_grad()
def prime(head: AsrHead, frequencies: Tensor) -> None:
    """Start at the symbols' share of the frames, with layers that keep the signal's size."""
    head.output.bias.copy_((frequencies / frequencies.sum()).log())
    head.projector.weight.mul_(3**0.5)
    for direction in (head.blstm.onward, head.blstm.reverse):
        for depth, lstm in enumerate(direction):
            weights = lstm.get_parameter("weight_ih_l0")
            nn.init.normal_(weights, std=(_LSTM_GAIN if depth else 1) / weights.shape[1] ** 0.5)
            # A short memory at first, since a symbol is told by the frames near it.
            _, forget_gate, _, _ = lstm.get_parameter("bias_ih_l0").chunk(4)
            forget_gate.sub_(1)
