"""A fold's transcripts, in the symbols of its training text, against a probe's outputs."""

from collections import Counter

import torch
from torch import Tensor

from harness.errors import InputError
from harness.worker.linear.ctc import BLANK, Lattice, frames_needed
from harness.worker.linear.frames import ROW_SAMPLES, Batch, Frames

# It stands for every symbol that the training text lacks.
_UNSEEN = 1
_UNSEEN_TEXT = "\N{REPLACEMENT CHARACTER}"


def frame_repeats(stride: int) -> int:
    """How many outputs a row has, for about 50 a second."""
    return max(1, round(stride / ROW_SAMPLES))


class Transcripts:
    def __init__(self, frames: Frames, fold: int) -> None:
        self._frames, self._job = frames, frames.job
        self.repeats = frame_repeats(frames.stride)
        self._separator = " " if self._job.spelling == "tokens" else ""
        train = self._job.folds[fold].train
        counts = Counter(symbol for position in train for symbol in self.symbols(position))
        self._alphabet = ["", _UNSEEN_TEXT, *sorted(counts)]
        self._numbers = {
            symbol: number for number, symbol in enumerate(sorted(counts), _UNSEEN + 1)
        }
        self.size = len(self._alphabet)
        self._check(train, counts.total())
        # As Good and Turing estimate it, new symbols are as common as those that were seen once.
        unseen = 1 + sum(count == 1 for count in counts.values())
        blanks = max(1, sum(map(self.outputs, train)) - counts.total())
        prior = torch.tensor([blanks, unseen, *map(counts.get, self._numbers)], dtype=torch.float64)
        self.prior = (prior / prior.sum()).to(self._job.device)

    def symbols(self, position: int) -> list[str]:
        words = (self._job.examples[position].label or "").split()
        return words if self._separator else list(" ".join(words))

    def outputs(self, position: int) -> int:
        return self._frames.count(position) * self.repeats

    def fits(self, position: int) -> bool:
        return frames_needed(self._encoded(position)) <= self.outputs(position)

    def lattice(self, batch: Batch, logs: Tensor) -> tuple[Lattice, Tensor]:
        """Also a column that is 0 for the frames of transcripts that do not fit, and else 1."""
        fitting = list(map(self.fits, batch.positions))
        sizes = list(map(self.outputs, batch.positions))
        transcripts = [
            logs.new_tensor(self._encoded(position) if fits else [], dtype=torch.long)
            for position, fits in zip(batch.positions, fitting, strict=True)
        ]
        counted = torch.tensor(fitting).repeat_interleave(torch.tensor(sizes))
        return Lattice(logs, sizes, transcripts), counted.to(logs)[:, None]

    def loss(self, batch: Batch, logits: Tensor) -> tuple[float, Tensor]:
        """CTC's, in nats, and its gradient. Transcripts that do not fit add nothing."""
        logs = logits.log_softmax(1)
        lattice, counted = self.lattice(batch, logs)
        losses = zip(batch.positions, lattice.losses().tolist(), strict=True)
        total = sum(loss for position, loss in losses if self.fits(position))
        return total, logs.exp().sub_(lattice.occupancies()).mul_(counted)

    def text(self, symbols: list[str]) -> str:
        return " ".join(self._separator.join(symbols).split())

    def decoded(self, logits: Tensor) -> str:
        path = logits.argmax(1).unique_consecutive().tolist()
        return self.text([self._alphabet[number] for number in path if number != BLANK])

    def _encoded(self, position: int) -> list[int]:
        return [self._numbers.get(symbol, _UNSEEN) for symbol in self.symbols(position)]

    def _check(self, train: list[int], symbols: int) -> None:
        if not symbols:
            raise InputError(
                f"The training transcripts of '{self._job.task}' are all empty.", "Check the text."
            )
        if 2 * (long := sum(not self.fits(position) for position in train)) > len(train):
            raise InputError(
                f"{long} of the {len(train)} training transcripts of '{self._job.task}' have more "
                "symbols than the model has frames for, at about 50 a second.",
                "Check that each transcript is its own recording's, and that the model's frames "
                "cover the whole recording.",
            )
