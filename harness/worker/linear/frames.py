"""One state's frames, in batches of a bounded size, at a rate that is fair to every model."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from harness.contract.features import frames_file
from harness.contract.linear import LinearJob
from harness.worker.probes.stored import Stored

# A state's number, the average of all states, or no features.
State = int | Literal["average"] | None

# 50 Hz. A probe reads rows of about this many samples, or longer ones if the model has no others.
ROW_SAMPLES = 320
_BATCH_SAMPLES = 4096 * ROW_SAMPLES
_KEPT_BYTES = 128 * 2**20


@dataclass(frozen=True, eq=False)
class Batch:
    """Examples of a similar length that have the same part in every fold."""

    positions: list[int]
    # For each fold: "train", "dev", "test" or None.
    parts: tuple[str | None, ...]


class Frames:
    def __init__(self, job: LinearJob, stored: Stored) -> None:
        self.job, self._stored = job, stored
        # A faster model's frames are joined in twos. Beyond 100 Hz, each of the two is an average.
        self._averaged = max(1, round(ROW_SAMPLES / 2 / stored.stride))
        self._joined = 2 if round(ROW_SAMPLES / stored.stride) > 1 else 1
        self.stride = stored.stride * self._averaged * self._joined
        frames = (stored.frames(example) for example in job.examples)
        self._counts = [-(-each // (self._averaged * self._joined)) for each in frames]
        self.batches = list(self._batches())

    def count(self, position: int) -> int:
        return self._counts[position]

    def of(self, fold: int, part: str) -> list[Batch]:
        return [batch for batch in self.batches if batch.parts[fold] == part]

    def read(self, state: State, batch: Batch) -> Tensor:
        """The examples' rows, one after another: float32 [rows, width]."""
        if state is None:
            return torch.zeros(sum(map(self.count, batch.positions)), 1, device=self.job.device)
        return torch.cat([self._rows(state, each) for each in batch.positions]).to(self.job.device)

    def _rows(self, state: State, position: int) -> Tensor:
        file = frames_file(self._stored.position(self.job.examples[position]))
        states = torch.from_numpy(np.load(self.job.features.path / file, mmap_mode="c"))
        states = states[: self._stored.layers]
        frames = states[state].float() if isinstance(state, int) else states.float().mean(0)
        if self._joined == 1:
            return frames
        missing = -len(frames) % (self._averaged * self._joined)
        frames = F.pad(frames[None], (0, 0, 0, missing), mode="replicate")[0]
        return frames.unflatten(0, (-1, self._joined, self._averaged)).mean(2).flatten(1)

    def _batches(self) -> Iterator[Batch]:
        parts = [{each: part for part, used in fold for each in used} for fold in self.job.folds]
        alike = defaultdict(list)
        for position in sorted(set[int]().union(*parts), key=lambda p: (self.count(p), p)):
            alike[tuple(part.get(position) for part in parts)].append(position)
        for shared, positions in alike.items():
            batch: list[int] = []
            for position in positions:
                if batch and (len(batch) + 1) * self.count(position) * self.stride > _BATCH_SAMPLES:
                    yield Batch(batch, shared)
                    batch = []
                batch.append(position)
            yield Batch(batch, shared)


class Reader:
    """A state's batches. The first few are kept, which for a small task is all of them."""

    def __init__(self, frames: Frames, state: State) -> None:
        self._frames, self._state = frames, state
        self._kept: dict[Batch, Tensor] = {}
        self._room = _KEPT_BYTES

    def __call__(self, batch: Batch) -> Tensor:
        if batch in self._kept:
            return self._kept[batch]
        rows = self._frames.read(self._state, batch)
        if rows.nbytes <= self._room:
            self._room -= rows.nbytes
            self._kept[batch] = rows
        return rows
