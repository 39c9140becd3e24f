"""CTC's sums over paths, for a batch at once.

torch's own loss works with logarithms, one at a time, and its gradient is not repeatable on a GPU.
Plain probabilities in float64 need only sums and products, and are exact unless a whole
transcript's underflows. Only such an utterance is left to torch.
"""

from collections.abc import Iterator
from itertools import accumulate, pairwise

import torch
from torch import Tensor
from torch.nn import functional as F

BLANK = 0
# Beside this, all the paths that underflow weigh nothing.
_LEAST_EXACT = 1e-290


def frames_needed(symbols: list[int]) -> int:
    """A frame for each symbol, and a blank between equal ones."""
    return len(symbols) + sum(first == second for first, second in pairwise(symbols))


class Lattice:
    """Log probabilities, [all frames, alphabet], against the transcripts of their utterances.

    All transcripts lie in one row of slots. A slot is a symbol and the blank after it, and each
    transcript starts with a slot whose symbol is never said.
    """

    def __init__(self, logs: Tensor, frames: list[int], transcripts: list[Tensor]) -> None:
        self._logs, self._frames, self._transcripts = logs, frames, transcripts
        bounds = list(accumulate((len(each) + 1 for each in transcripts), initial=0))
        self._spans = list(pairwise(bounds))
        slots = torch.cat([F.pad(each, (1, 0), value=BLANK) for each in transcripts])
        self._differs = (slots[1:] != slots[:-1]).double()
        # After an utterance's end, and so at least once, there is a certain blank.
        self._said = self._differs.new_zeros(max(frames) + 1, len(slots))
        self._blank = torch.ones_like(self._said)
        for each, transcript, (first, end) in self._utterances(logs.double().exp_()):
            self._said[: len(each), first + 1 : end] = each.index_select(1, transcript)
            self._blank[: len(each), first:end] = each[:, BLANK, None]
        self._lasts = [end - 1 for _, end in self._spans]
        self._in_symbol = torch.empty_like(self._said)
        self._totals = self._forward()[self._lasts]
        self._inexact = {
            row: _by_logarithms(logs.split(frames)[row], transcripts[row])
            for row in (self._totals < _LEAST_EXACT).nonzero()[:, 0].tolist()
        }

    def losses(self) -> Tensor:
        """In nats, [utterances]."""
        losses = -self._totals.log()
        for row, (loss, _) in self._inexact.items():
            losses[row] = loss
        return losses

    def occupancies(self) -> Tensor:
        """Shaped as the input: the share of the paths that say a symbol in a frame. Call once."""
        shares, occupancies = self._backward().float(), torch.zeros_like(self._logs)
        for each, transcript, (first, end) in self._utterances(occupancies):
            each.index_add_(1, transcript, shares[: len(each), first + 1 : end])
        occupancies[:, BLANK] = 1 - occupancies.sum(1)
        for row, (_, exact) in self._inexact.items():
            occupancies.split(self._frames)[row].copy_(exact)
        return occupancies

    def _utterances(self, rows: Tensor) -> Iterator[tuple[Tensor, Tensor, tuple[int, int]]]:
        return zip(rows.split(self._frames), self._transcripts, self._spans, strict=True)

    def _forward(self) -> Tensor:
        in_blank, before = self._said.new_zeros(2, self._said.shape[1])
        in_blank[[first for first, _ in self._spans]] = 1
        arriving = torch.zeros_like(in_blank)
        onward, left = arriving[1:], in_blank[:-1]
        for said, blank, now in zip(self._said, self._blank, self._in_symbol, strict=True):
            torch.addcmul(left, before[:-1], self._differs, out=onward)
            torch.add(arriving, before, out=now).mul_(said)
            in_blank.add_(before).mul_(blank)
            before = now
        return in_blank

    def _backward(self) -> Tensor:
        from_blank, from_symbol, saying = self._said.new_zeros(3, self._said.shape[1])
        from_blank[self._lasts] = 1 / self._totals.clamp(min=_LEAST_EXACT)
        following, blank_left, symbol_left = saying[1:], from_blank[:-1], from_symbol[:-1]
        shares = self._in_symbol
        for said, blank, now in reversed(list(zip(self._said, self._blank, shares, strict=True))):
            now.mul_(from_symbol)
            torch.mul(from_symbol, said, out=saying)
            torch.add(saying, from_blank.mul_(blank), out=from_symbol)
            symbol_left.addcmul_(following, self._differs)
            blank_left.add_(following)
        return shares


def _by_logarithms(logs: Tensor, transcript: Tensor) -> tuple[float, Tensor]:
    """An utterance's loss and occupancies."""
    logs = logs.cpu().double().requires_grad_()
    sizes = torch.tensor(len(logs)), torch.tensor(len(transcript))
    loss = F.ctc_loss(logs, transcript.cpu(), *sizes, BLANK, reduction="sum")
    # What torch gives is the gradient for the logits: probabilities less occupancies.
    (gradient,) = torch.autograd.grad(loss, logs)
    return loss.item(), logs.detach().exp() - gradient
