"""Each utterance's time average, read in batches, and what its probes share."""

from collections.abc import Callable, Iterable, Sequence

import torch
from torch import Tensor

from harness.contract.probes import Example
from harness.worker.fitting.shared_progress import SharedProgress
from harness.worker.fitting.stored import Stored
from harness.worker.linear.moments import inverse_deviation

BATCH = 2048
# A column that hardly varies in training, such as an empty band, could else outweigh all others.
_MOST_DEVIATIONS = 10

# From positions to float64 [examples, width].
Read = Callable[[list[int]], Tensor]


class Pooled:
    def __init__(self, clips: Sequence[Example], stored: Stored, progress: SharedProgress) -> None:
        self._pooled, self._progress = stored.pooled, progress
        self._rows = torch.tensor(list(map(stored.position, clips)))

    def reader(self, state: int | None) -> Read:
        def read(positions: list[int]) -> Tensor:
            self._progress.add(0)
            rows = torch.zeros(len(positions), 1)
            rows = rows if state is None else self._pooled[self._rows[positions], state]
            return rows.double()

        return read


def batches(positions: list[int]) -> list[list[int]]:
    return [positions[first : first + BATCH] for first in range(0, len(positions), BATCH)]


def standardising_scale(train: list[int], mean: Tensor, read: Read) -> Tensor:
    squares = torch.stack([(read(batch) - mean).square().sum(0) for batch in batches(train)])
    return inverse_deviation(mean, squares.sum(0) / len(train))


def standardised(rows: Tensor, mean: Tensor, scale: Tensor) -> Tensor:
    """For rows that training has not seen."""
    return ((rows - mean) * scale).clamp(-_MOST_DEVIATIONS, _MOST_DEVIATIONS)


def principal_axes(rows: Iterable[Tensor], count: int, width: int) -> tuple[Tensor, Tensor]:
    """The eigenvalues and eigenvectors, [width, axes], of the rows' summed outer products."""
    if 2 * count < width:  # Then their few directions are quicker to find.
        _, deviations, axes = torch.linalg.svd(torch.cat(list(rows)), full_matrices=False)
        return deviations.square(), axes.T
    variances, axes = torch.linalg.eigh(sum(each.T @ each for each in rows))
    return variances, axes


class WithinClasses:
    """The classes' means, and how standardised rows vary about them."""

    def __init__(self, train: list[int], numbers: dict[int, int], read: Read) -> None:
        """`numbers` gives each position's class, counted from 0."""

        def classes(batch: list[int]) -> Tensor:
            return torch.LongTensor([numbers[position] for position in batch])

        sizes = classes(train).bincount()[:, None]
        sums = torch.zeros(len(sizes), read(train[:1]).shape[1], dtype=torch.float64)
        for batch in batches(train):
            sums.index_add_(0, classes(batch), read(batch))
        self.mean, self.means = sums.sum(0) / len(train), sums / sizes
        self.scale = standardising_scale(train, self.mean, read)
        residuals = (
            (read(batch) - self.means[classes(batch)]) * self.scale / len(train) ** 0.5
            for batch in batches(train)
        )
        self.variances, self.axes = principal_axes(residuals, len(train), len(self.mean))
