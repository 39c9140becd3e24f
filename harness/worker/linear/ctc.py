"""CTC's sums over paths, for a batch at once.

torch's own loss works with logarithms, one at a time. Plain probabilities in float64 need only
sums and products, and are exact unless a whole transcript's underflows. Only such an utterance is
left to torch. The steps are many and small, so numpy takes them.
"""

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional as F

Symbols = NDArray[np.int64]
_Values = NDArray[np.float64]

BLANK, SYMBOLS = 0, slice(1, None)
# Beside this, all the paths that underflow weigh nothing.
_LEAST_EXACT = 1e-290


def frames_needed(symbols: Symbols) -> int:
    """A frame for each symbol, and a blank between equal ones."""
    return len(symbols) + int((symbols[1:] == symbols[:-1]).sum())


class Lattice:
    """Log probabilities, [all frames, alphabet], against the transcripts of their utterances.

    All transcripts lie in one row of slots. A slot is a symbol and the blank after it, and each
    transcript starts with a slot whose symbol is never said.
    """

    def __init__(self, logs: Tensor, frames: list[int], transcripts: list[Symbols]) -> None:
        self._logs, self._frames = logs, frames
        sizes = np.array([len(each) + 1 for each in transcripts])
        self._lasts = sizes.cumsum() - 1
        self._firsts = self._lasts - sizes + 1
        symbols = np.concatenate([part for each in transcripts for part in ([BLANK], each)])
        # Of a large alphabet, a batch needs few columns. The blank's stays the first.
        used, slots = np.unique(symbols, return_inverse=True)
        self._used = torch.from_numpy(used)
        # After an utterance's end, and so at least once, comes this last row: a certain blank.
        probabilities = F.pad(logs[:, self._used].double().exp_(), (0, 0, 0, 1)).numpy()
        probabilities[-1, BLANK] = 1
        ends = np.cumsum(frames)
        rows = np.arange(max(frames) + 1)[:, None] + (ends - frames)
        rows[rows >= ends] = len(logs)
        self._differs = (slots[1:] != slots[:-1]).astype(float)
        # These are [frames, slots].
        self._places = (rows * len(used)).repeat(sizes, axis=1) + slots
        self._said = probabilities.take(self._places)
        self._said[:, self._firsts] = 0
        self._blank = probabilities[rows, BLANK].repeat(sizes, axis=1)
        self._totals, self._in_symbol = self._forward()
        self._inexact = {
            int(row): _by_logarithms(logs.split(frames)[row], transcripts[row])
            for row in np.flatnonzero(self._totals < _LEAST_EXACT)
        }

    def losses(self) -> list[float]:
        """In nats, for each utterance."""
        losses = np.abs(np.log(self._totals.clip(_LEAST_EXACT, 1)))
        for row, (loss, _) in self._inexact.items():
            losses[row] = loss
        return list(map(float, losses))

    def occupancies(self) -> Tensor:
        """Shaped as the input: the share of the paths that say each symbol in each frame."""
        sums = np.bincount(self._places.ravel(), self._backward().ravel())
        of_used = torch.from_numpy(sums).view(-1, len(self._used))[:-1].to(self._logs)
        occupancies = torch.zeros_like(self._logs).index_copy_(1, self._used, of_used)
        occupancies[:, BLANK] = 1 - occupancies.sum(1)
        for row, (_, exact) in self._inexact.items():
            occupancies.split(self._frames)[row].copy_(exact)
        return occupancies

    def _forward(self) -> tuple[_Values, _Values]:
        """Each transcript's probability, and that of the paths up to each frame's symbols."""
        in_blank, before, arriving = np.zeros((3, self._said.shape[1]))
        in_blank[self._firsts] = 1
        in_symbol = np.empty_like(self._said)
        onward, blank_left = arriving[1:], in_blank[:-1]
        for said, blank, now in zip(self._said, self._blank, in_symbol, strict=True):
            np.multiply(before[:-1], self._differs, onward)
            onward += blank_left
            np.add(arriving, before, now)
            now *= said
            in_blank += before
            in_blank *= blank
            before = now
        return in_blank[self._lasts], in_symbol

    def _backward(self) -> _Values:
        from_blank, from_symbol, saying = np.zeros((3, self._said.shape[1]))
        from_blank[self._lasts] = 1 / self._totals.clip(_LEAST_EXACT)
        shares: _Values = np.empty_like(self._said)
        following, blank_left, symbol_left = saying[1:], from_blank[:-1], from_symbol[:-1]
        steps = self._said[::-1], self._blank[::-1], self._in_symbol[::-1], shares[::-1]
        for said, blank, in_symbol, share in zip(*steps, strict=True):
            np.multiply(in_symbol, from_symbol, share)
            np.multiply(from_symbol, said, saying)
            from_blank *= blank
            np.add(saying, from_blank, from_symbol)
            blank_left += following
            following *= self._differs
            symbol_left += following
        return shares


def _by_logarithms(logs: Tensor, transcript: Symbols) -> tuple[float, Tensor]:
    """An utterance's loss and occupancies."""
    logs = logs.detach().double().requires_grad_()
    sizes = torch.tensor(len(logs)), torch.tensor(len(transcript))
    loss = F.ctc_loss(logs, torch.from_numpy(transcript), *sizes, BLANK, reduction="sum")
    # What torch gives is the gradient for the logits: probabilities less occupancies.
    (gradient,) = torch.autograd.grad(loss, logs)
    return loss.item(), logs.detach().exp() - gradient
