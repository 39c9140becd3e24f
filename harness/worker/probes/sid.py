"""Speaker identification: one seed at several learning rates, which share each batch.

The head is two linear layers on one vector per utterance, so autograd's bookkeeping and copies
would cost more than the arithmetic. The gradient is written out here instead.
"""

from collections.abc import Generator
from functools import partial
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional as F

from harness.contract.probes import Example, Output, ProbeJob
from harness.worker.heads.featurizer import normalise
from harness.worker.heads.modules import SidHead
from harness.worker.onednn import linear
from harness.worker.probes.batches import Schedule
from harness.worker.probes.learner import Advance, Gradient, Setting, seeded
from harness.worker.probes.stored import Stored

_EVALUATION_BATCH = 256


class _Model(NamedTuple):
    """The featurizer's parameters, then SidHead's."""

    layer_logits: Tensor
    projector: Tensor
    projector_bias: Tensor
    output: Tensor
    output_bias: Tensor


class SidLearner:
    def __init__(self, job: ProbeJob, stored: Stored, seed: int, rates: list[float]) -> None:
        self.settings = [Setting(seed, rate) for rate in rates]
        self._stored = stored
        self._device = job.device
        self._speakers = sorted({each.label or "" for each in (*job.train, *job.dev, *job.test)})
        classes = {speaker: index for index, speaker in enumerate(self._speakers)}
        self._labels = np.array([classes[each.label or ""] for each in job.train])
        self._positions = np.array([stored.position(each) for each in job.train])
        self._schedule = Schedule(len(job.train), job.training, seed)

        head = seeded(seed, partial(SidHead, stored.width, len(self._speakers)))
        start = [torch.zeros(stored.layers), *(each.detach() for each in head.parameters())]
        self._models = [_Model(*(each.to(job.device, copy=True) for each in start)) for _ in rates]

    def parameters(self, trial: int) -> list[Tensor]:
        return list(self._models[trial])

    def layer_weights(self, trial: int) -> list[float]:
        return self._models[trial].layer_logits.softmax(0).tolist()

    def gradients(self, updates: range) -> Generator[list[Gradient]]:
        for update in updates:
            batches = self._schedule.batches(update)
            chosen = [index for batch in batches for index in batch]
            states = self._states(self._positions[chosen])
            # Accumulated batches become one, in which each keeps its share of the loss.
            slopes = np.zeros((len(chosen), len(self._speakers)), np.float32)
            slopes[np.arange(len(chosen)), self._labels[chosen]] = [
                -1 / (len(batch) * len(batches)) for batch in batches for _ in batch
            ]
            by_log_probabilities = torch.from_numpy(slopes).to(self._device)
            yield [_backpropagate(model, states, by_log_probabilities) for model in self._models]

    def evaluate(
        self, trial: int, examples: list[Example], advance: Advance, *, dev: bool
    ) -> list[Output]:
        positions = np.array([self._stored.position(each) for each in examples])
        guesses = []
        for start in range(0, len(positions), _EVALUATION_BATCH):
            states = self._states(positions[start : start + _EVALUATION_BATCH])
            *_, logits = _forward(self._models[trial], states)
            guesses += logits.argmax(1).tolist()
            advance(len(logits))
        return [
            Output(id=example.id, reference=example.label, hypothesis=self._speakers[guess])
            for example, guess in zip(examples, guesses, strict=True)
        ]

    def _states(self, positions: NDArray[np.int_]) -> Tensor:
        """Normalised, [layers, utterances, width]."""
        layers, width = self._stored.layers, self._stored.width
        rows = torch.from_numpy(positions * layers + np.arange(layers)[:, None])
        return normalise(F.embedding(rows, self._stored.pooled.view(-1, width)).to(self._device))


def _forward(model: _Model, states: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """The layer weights, then the utterances' mix, its projection and their logits."""
    weights = model.layer_logits.softmax(0)
    mixed = states.flatten(1).T.mv(weights).view(states.shape[1:])
    projected = linear(mixed, model.projector, model.projector_bias)
    return weights, mixed, projected, linear(projected, model.output, model.output_bias)


@torch.inference_mode()
def _backpropagate(model: _Model, states: Tensor, by_log_probabilities: Tensor) -> Gradient:
    """Cross-entropy and its gradient. `by_x` is the loss's derivative by x."""
    weights, mixed, projected, logits = _forward(model, states)
    log_probabilities = logits.log_softmax(1)
    loss = log_probabilities.view(-1).dot(by_log_probabilities.view(-1))

    by_logits = torch._log_softmax_backward_data(
        by_log_probabilities, log_probabilities, 1, logits.dtype
    )
    by_projected = linear(by_logits, model.output.T)
    by_mixed = linear(by_projected, model.projector.T)
    by_weights = states.flatten(1).mv(by_mixed.view(-1))
    gradient = _Model(
        layer_logits=torch._softmax_backward_data(by_weights, weights, 0, weights.dtype),
        projector=linear(by_projected.T, mixed.T),
        projector_bias=by_projected.sum(0),
        output=linear(by_logits.T, projected.T),
        output_bias=by_logits.sum(0),
    )
    return Gradient(loss.item(), list(gradient))
