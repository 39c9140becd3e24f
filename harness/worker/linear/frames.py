"""One state's frames, in batches of a bounded size, at a rate that is fair to every model."""

import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional as F

from harness.contract.audio import SAMPLE_RATE
from harness.contract.linear import LinearJob
from harness.worker.fitting.shared_progress import SharedProgress
from harness.worker.fitting.stored import Stored

# A state's number, some states to average, or no features.
State = int | slice | None

# 50 Hz. A probe reads rows of about this many samples, or longer ones if the model has no others.
ROW_SAMPLES = 320
_BATCH_SAMPLES = 4096 * ROW_SAMPLES
_KEPT_BYTES = 128 * 2**20


@dataclass(frozen=True, eq=False)
class Batch:
    """Examples of a similar length."""

    positions: list[int]
    seconds: float


class Frames:
    def __init__(self, job: LinearJob, stored: Stored, progress: SharedProgress) -> None:
        self.job, self.progress, self._stored = job, progress, stored
        # A faster model's frames are joined in twos. Beyond 100 Hz, each of the two is an average.
        self._averaged = max(1, round(ROW_SAMPLES / 2 / stored.stride))
        self._joined = 2 if round(ROW_SAMPLES / stored.stride) > 1 else 1
        self.stride = stored.stride * self._averaged * self._joined
        frames = (stored.frames(example) for example in job.examples)
        self._counts = [-(-each // (self._averaged * self._joined)) for each in frames]

    def count(self, position: int) -> int:
        return self._counts[position]

    def batches(self, positions: list[int]) -> list[Batch]:
        groups: list[list[int]] = []
        for position in sorted(positions, key=lambda each: (self.count(each), each)):
            fitting = _BATCH_SAMPLES // (self.count(position) * self.stride)
            if not groups or len(groups[-1]) >= fitting:
                groups.append([])
            groups[-1].append(position)
        rate = SAMPLE_RATE / self.stride
        return [Batch(group, sum(map(self.count, group)) / rate) for group in groups]

    def training_batches(self) -> Iterator[tuple[Batch, tuple[int, ...]]]:
        """Every training example once, with the folds that train on it."""
        trained_on = [set(fold.train) for fold in self.job.folds]
        alike = defaultdict(list)
        for position in range(len(self.job.examples)):
            folds = tuple(fold for fold, train in enumerate(trained_on) if position in train)
            alike[folds].append(position)
        for folds in sorted(filter(None, alike)):
            yield from ((batch, folds) for batch in self.batches(alike[folds]))

    def rows(self, state: State, position: int) -> Tensor:
        """float32 [rows, width]."""
        if state is None:
            return torch.zeros(self.count(position), 1)
        states = self._stored.states(self.job.examples[position])
        if isinstance(state, int):
            frames = states[state].to(torch.float32, copy=True)  # A view would keep its file open.
        else:
            frames = states[state].mean(0, dtype=torch.float32)
        return self.as_rows(frames)

    def as_rows(self, frames: Tensor) -> Tensor:
        if self._joined == 1:
            return frames
        missing = -frames.shape[0] % (self._averaged * self._joined)
        frames = F.pad(frames[None], (0, 0, 0, missing), mode="replicate")[0]
        return frames.reshape(-1, self._joined, self._averaged, frames.shape[1]).mean(2).flatten(1)


def at_most(batches: list[Batch], minutes: float) -> list[Batch]:
    """About so much speech, evenly spread."""
    return batches[:: math.ceil(sum(batch.seconds for batch in batches) / 60 / minutes)]


class RowReader:
    """Reads one state. It keeps the first examples, which for a small task are all of them."""

    def __init__(self, frames: Frames, state: State) -> None:
        self._frames, self._state = frames, state
        self._kept: dict[int, Tensor] = {}
        self._room = _KEPT_BYTES

    def __call__(self, batch: Batch) -> Tensor:
        """The examples' rows, one after another."""
        self._frames.progress.add(0)
        return torch.cat(list(map(self._rows, batch.positions)))

    def _rows(self, position: int) -> Tensor:
        if position in self._kept:
            return self._kept[position]
        rows = self._frames.rows(self._state, position)
        if rows.nbytes <= self._room:
            self._room -= rows.nbytes
            self._kept[position] = rows
        return rows
