"""Where each training transcript's symbols are said. All of a fold's states share the answer.

The aligner is a linear map from the average of the states, fitted by CTC to the fold's training
data alone. So it favours no state, and knows nothing of dev or test.
"""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional as F

from harness.worker.linear.frames import Batch, RowReader, at_most
from harness.worker.linear.minimise import minimise
from harness.worker.linear.moments import Standardised, penalised
from harness.worker.linear.transcripts import Transcripts
from harness.worker.onednn import linear

_CALLS = 20
# Directions with less than this share of the variance are damped. If they were whitened too, the
# aligner would learn a small training set by heart, wrongly aligned.
_DAMPED_SHARE = 0.02
_WEIGHT_DECAY = 0.003
_MOST_MINUTES = 20
_SYMBOLS_A_FRAME = 3


@dataclass(frozen=True)
class Alignment:
    """Each output frame's likeliest symbols, and their shares of it."""

    symbols: Tensor
    shares: Tensor

    def targets(self, size: int) -> Tensor:
        """[frames, size]"""
        shares = F.normalize(self.shares.float(), p=1)
        return shares.new_zeros(len(shares), size).scatter_(1, self.symbols.long(), shares)


def align(
    train: list[Batch], read: RowReader, moments: Standardised, transcripts: Transcripts
) -> dict[Batch, Alignment]:
    weight, bias = _fit_aligner(at_most(train, _MOST_MINUTES), read, moments, transcripts)
    alignments = {}
    for batch in train:
        logs = linear(read(batch), weight, bias).view(-1, transcripts.size).log_softmax(1)
        shares, symbols = transcripts.aligned(batch, logs)[1].topk(_SYMBOLS_A_FRAME)
        alignments[batch] = Alignment(symbols.int(), shares.clamp(min=0).half())
    return alignments


def _fit_aligner(
    train: list[Batch], read: RowReader, moments: Standardised, transcripts: Transcripts
) -> tuple[Tensor, Tensor]:
    factor = penalised(moments.correlation, _DAMPED_SHARE * len(moments.mean))
    identity = torch.eye(len(factor))
    whitening = torch.linalg.solve_triangular(factor, identity, upper=False)
    mean, scale = moments.mean.float(), moments.scale.float()
    # A point is [outputs, width + 1]: weights on whitened rows, then biases beyond the prior's.
    # Its units give every symbol about the same curvature, which is greatest at even odds.
    prior = transcripts.prior.repeat(transcripts.repeats)
    units = (2 * prior.clamp(max=0.25) + _WEIGHT_DECAY).rsqrt()[:, None]
    count = sum(transcripts.outputs(each) for batch in train for each in batch.positions)
    count //= transcripts.repeats
    held = {batch: read(batch) for batch in train}

    def linear_map(point: Tensor) -> tuple[Tensor, Tensor]:
        scaled = point * units
        return moments.on_raw_rows(scaled[:, :-1] @ whitening, prior.log() + scaled[:, -1])

    def objective(point: Tensor) -> tuple[float, Tensor]:
        weight, bias = linear_map(point)
        total, gradient = 0.0, torch.zeros_like(point)
        for batch, rows in held.items():
            logits = linear(rows, weight, bias).view(-1, transcripts.size)
            loss, errors = transcripts.loss(batch, logits)
            errors = errors.view(len(rows), -1).T
            total += loss
            gradient[:, :-1] += linear(errors, rows.T)
            gradient[:, -1] += errors.sum(1)
        standardised = (gradient[:, :-1] - gradient[:, -1:] * mean) * scale
        whitened = (point * units)[:, :-1]
        gradient[:, :-1] = standardised @ whitening.T + count * _WEIGHT_DECAY * whitened
        decay = _WEIGHT_DECAY / 2 * float(whitened.square().sum())
        return total / count + decay, gradient * units / count

    return linear_map(minimise(objective, units.new_zeros(len(units), len(factor) + 1), _CALLS))
