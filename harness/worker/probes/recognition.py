"""Speech recognition: CTC and greedy decoding."""

from functools import partial
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from harness.contract.probes import Example, Output, ProbeJob
from harness.errors import InputError
from harness.worker.fitting.confidence import confidence
from harness.worker.heads.modules import AsrHead, repeat_frames, repeats
from harness.worker.probes.alphabets import BLANK, alphabet_of
from harness.worker.probes.batches import Batch, length_sorted_batches
from harness.worker.probes.fast_start import Standardiser, prime
from harness.worker.probes.sequence import sequence_learners
from harness.worker.probes.sequence_task import SequenceTask, Transform
from harness.worker.probes.specaugment import draw_augmentations
from harness.worker.probes.trainable import Learners


def learners(job: ProbeJob) -> Learners:
    return sequence_learners(Recognition(job))


class Recognition(SequenceTask):
    def __init__(self, job: ProbeJob) -> None:
        super().__init__(job)
        for split, examples in (("train", job.train), ("dev", job.dev)):
            if not any((each.label or "").strip() for each in examples):
                raise InputError(
                    f"The {split} transcripts of the task {job.task} are all empty.",
                    "Check the transcript files.",
                )
        self.alphabet = alphabet_of(job.spelling, (each.label or "" for each in job.train))
        self._check_lengths()
        self._standardise = (
            Standardiser(self.stored, job.train) if job.training.fast_start else None
        )

    def head(self) -> nn.Module:
        head = AsrHead(self.stored.width, self.alphabet.size)
        if self.job.training.fast_start:
            symbols = torch.cat([self.target(example) for example in self.job.train])
            counts = symbols.bincount(minlength=self.alphabet.size)
            counts[BLANK] = max(0, sum(map(self._frames, self.job.train)) - len(symbols))
            prime(head, counts + 1)
        return head

    def states(self, example: Example) -> Tensor:
        states = super().states(example)
        return self._standardise(states) if self._standardise else states

    def fixed_batches(self) -> list[Batch]:
        lengths = [self.stored.samples(example) for example in self.job.train]
        return length_sorted_batches(lengths, self.job.training.batch_size)

    def transform(self, example: Example) -> Transform:
        return partial(repeat_frames, stride=self.stored.stride)

    def training_transforms(
        self, batch: list[Example], random: np.random.Generator
    ) -> list[Transform]:
        if not self.job.training.specaugment:
            return super().training_transforms(batch, random)

        def after(first: Transform, second: Transform) -> Transform:
            return lambda features: second(first(features))

        drawn = draw_augmentations(list(map(self._frames, batch)), self.stored.width, random)
        return list(map(after, map(self.transform, batch), drawn))

    def target(self, example: Example) -> Tensor:
        return torch.tensor(self._symbols(example), dtype=torch.long)

    def loss(self, predicted: Tensor, target: Tensor) -> Tensor:
        # CUDA's CTC gradient is not repeatable, and the CPU's costs little.
        log_probabilities = predicted.cpu().log_softmax(-1)
        frames, symbols = torch.tensor(len(predicted)), torch.tensor(len(target))
        return F.ctc_loss(log_probabilities, target, frames, symbols, BLANK, zero_infinity=True)

    def output(self, example: Example, predicted: Tensor, *, dev: bool) -> Output:
        return Output(
            id=example.id,
            reference=self.alphabet.reference(example.label or ""),
            hypothesis=self.alphabet.decode(predicted.argmax(-1).unique_consecutive().tolist()),
            values={} if dev else {"confidence": confidence(predicted, BLANK)},
        )

    def _symbols(self, example: Example) -> list[int]:
        return self.alphabet.encode(example.label or "")

    def _frames(self, example: Example) -> int:
        return self.stored.frames(example) * repeats(self.stored.stride)

    def _check_lengths(self) -> None:
        """CTC needs a frame for each symbol, and a blank between equal ones."""
        train, short = self.job.train, 0
        for example in train:
            symbols = self._symbols(example)
            doubled = sum(first == second for first, second in pairwise(symbols))
            short += self._frames(example) < len(symbols) + doubled
        finding = (
            f"In the task {self.job.task}, {short} of {len(train)} training utterances have too "
            "few frames for CTC to spell their transcripts."
        )
        if 2 * short > len(train):
            raise InputError(
                finding,
                "Check that each transcript belongs to its recording, and that the model's frames "
                "cover all of it. Or choose the other tasks with --tasks.",
            )
        if short:
            print(finding, "They add nothing to the loss.")
