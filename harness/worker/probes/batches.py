"""Which utterances each update sees.

Every random draw in training is a function of the seed and the update's number. So there is no
generator to save, and a resumed run draws what an uninterrupted one would.
"""

from collections.abc import Sequence
from enum import IntEnum
from functools import lru_cache

import numpy as np

from harness.contract.probes import Training

Batch = Sequence[int]


class Stream(IntEnum):
    ORDER = 0
    AUGMENTATION = 1
    DROPOUT = 2


def generator(seed: int, stream: Stream, *position: int) -> np.random.Generator:
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(stream, *position)))


def length_sorted_batches(lengths: Sequence[int], size: int) -> list[Batch]:
    """ASR's fixed batches, longest utterances first.

    The reference fills batches of twice the size and halves each full one. So what is left over
    stays whole, and a single utterance left over is dropped.
    """
    order = sorted(range(len(lengths)), key=lambda index: -lengths[index])
    halved = len(order) - len(order) % (2 * size)
    batches: list[Batch] = [order[start : start + size] for start in range(0, halved, size)]
    if len(order) - halved > 1 or not batches:
        batches.append(order[halved:])
    return batches


class BatchOrder:
    """Each epoch shuffles the fixed batches if there are any, and otherwise the utterances."""

    def __init__(
        self, utterances: int, training: Training, seed: int, fixed: list[Batch] | None = None
    ) -> None:
        self._utterances = utterances
        self._size = training.batch_size
        self._accumulation = training.accumulation
        self._seed = seed
        self._fixed = fixed
        self._epoch = lru_cache(maxsize=1)(self._draw_epoch)
        self._per_epoch = len(self._epoch(0))

    def batches(self, update: int) -> list[Batch]:
        """The batches that an update accumulates. Updates count from 0."""
        steps = range(update * self._accumulation, (update + 1) * self._accumulation)
        return [self._epoch(step // self._per_epoch)[step % self._per_epoch] for step in steps]

    def _draw_epoch(self, epoch: int) -> list[Batch]:
        random = generator(self._seed, Stream.ORDER, epoch)
        if self._fixed:
            return [self._fixed[index] for index in random.permutation(len(self._fixed))]
        order = random.permutation(self._utterances).tolist()
        return [order[start : start + self._size] for start in range(0, len(order), self._size)]
