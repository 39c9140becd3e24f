"""A fold's transcripts, in the symbols of its training text, against a probe's outputs."""

import math
from collections import Counter

import numpy as np
import torch
from torch import Tensor

from harness.errors import InputError
from harness.worker.linear.ctc import BLANK, Lattice, Symbols, frames_needed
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
        self.alphabet = ["", _UNSEEN_TEXT, *sorted(counts)]
        self._numbers = {
            symbol: number for number, symbol in enumerate(sorted(counts), _UNSEEN + 1)
        }
        self.size = len(self.alphabet)
        # Only the transcripts that fit their frames.
        self._encoded: dict[int, Symbols] = {}
        for position in (each for _, part in self._job.folds[fold] for each in part):
            numbers = [self._numbers.get(symbol, _UNSEEN) for symbol in self.symbols(position)]
            encoded = np.array(numbers, np.int64)
            if frames_needed(encoded) <= self.outputs(position):
                self._encoded[position] = encoded
        self._check(train, counts.total())
        # As Good and Turing estimate it, new symbols are as common as those that were seen once.
        unseen = 1 + sum(count == 1 for count in counts.values())
        blanks = max(1, sum(map(self.outputs, train)) - counts.total())
        prior = torch.tensor([blanks, unseen, *map(counts.get, self._numbers)])
        self.prior = prior / prior.sum()

    def symbols(self, position: int) -> list[str]:
        words = (self._job.examples[position].label or "").split()
        return words if self._separator else list(" ".join(words))

    def outputs(self, position: int) -> int:
        return self._frames.count(position) * self.repeats

    def fits(self, position: int) -> bool:
        return position in self._encoded

    def bits(self, batch: Batch, logits: Tensor) -> list[float]:
        """CTC's loss. A transcript that does not fit costs as much as guessing every symbol."""
        losses = self._lattice(batch, logits.log_softmax(1)).losses()
        return [
            loss / math.log(2)
            if self.fits(each)
            else len(self.symbols(each)) * math.log2(self.size)
            for each, loss in zip(batch.positions, losses, strict=True)
        ]

    def aligned(self, batch: Batch, logs: Tensor) -> tuple[float, Tensor]:
        """CTC's loss in nats, and the occupancies. Transcripts that do not fit have neither."""
        lattice = self._lattice(batch, logs)
        loss, occupancies = 0.0, lattice.occupancies()
        parts = occupancies.split(list(map(self.outputs, batch.positions)))
        for position, own, part in zip(batch.positions, lattice.losses(), parts, strict=True):
            if self.fits(position):
                loss += own
            else:
                part.zero_()
        return loss, occupancies

    def loss(self, batch: Batch, logits: Tensor) -> tuple[float, Tensor]:
        """CTC's, in nats, and its gradient."""
        logs = logits.log_softmax(1)
        loss, occupancies = self.aligned(batch, logs)
        return loss, logs.exp().mul_(occupancies.sum(1, keepdim=True)).sub_(occupancies)

    def text(self, symbols: list[str]) -> str:
        return " ".join(self._separator.join(symbols).split())

    def decoded(self, logits: Tensor) -> str:
        path = logits.argmax(1).unique_consecutive().tolist()
        return self.text([self.alphabet[number] for number in path if number != BLANK])

    def _lattice(self, batch: Batch, logs: Tensor) -> Lattice:
        transcripts = [self._encoded.get(each, np.zeros(0, np.int64)) for each in batch.positions]
        return Lattice(logs, list(map(self.outputs, batch.positions)), transcripts)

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
