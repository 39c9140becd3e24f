"""Means and covariances, summed batch by batch: all that a closed-form probe needs of its data."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor

from harness.worker.linear.frames import Batch, Frames
from harness.worker.onednn import linear

# A column that varies by less than this share of its mean holds little but float32's rounding.
_ROUNDING = 1e-5


def inverse_deviation(mean: Tensor, variance: Tensor) -> Tensor:
    """What standardises each column. It is zero for a constant one."""
    return torch.where(variance > (_ROUNDING * mean) ** 2, variance.rsqrt(), 0)


@dataclass(frozen=True)
class Standardised:
    """In float64. A standardised row is (row - mean) * scale."""

    count: int
    mean: Tensor
    scale: Tensor
    correlation: Tensor

    def on_raw_rows(self, weight: Tensor, bias: Tensor) -> tuple[Tensor, Tensor]:
        """The same linear map, in float32, for rows that are not standardised."""
        raw = weight * self.scale
        return raw.float().contiguous(), (bias - raw @ self.mean).float()


def training_moments(frames: Frames, read: Callable[[Batch], Tensor]) -> list[Standardised]:
    """For each fold. A batch's products are computed once, however many folds train on it."""
    totals: dict[int, Tensor] = {}
    for batch, folds in frames.training_batches():
        products = _products(read(batch))
        for fold in folds:
            totals[fold] = totals[fold].add_(products) if fold in totals else products.clone()
    return [_standardise(totals.pop(fold)) for fold in sorted(totals)]


def penalised(covariance: Tensor, penalty: float) -> Tensor:
    """The Cholesky factor of the covariance with the penalty added to its diagonal, in float32."""
    shifted = covariance.to(torch.float32, copy=True)
    shifted.diagonal(dim1=-2, dim2=-1).add_(penalty)
    factor: Tensor = torch.linalg.cholesky(shifted)
    return factor


def solve(covariance: Tensor, penalty: float, rows: Tensor) -> Tensor:
    """The rows times the inverse of the penalised covariance."""
    factor = penalised(covariance, penalty)
    half = torch.linalg.solve_triangular(factor.mT, rows.float(), upper=True, left=False)
    solved: Tensor = torch.linalg.solve_triangular(factor, half, upper=False, left=False)
    return solved.double()


def _products(rows: Tensor) -> Tensor:
    """Summed outer products of the rows, each with a 1 appended."""
    # Centred, since float32 would lose a small spread beside a large mean.
    mean = rows.mean(0)
    centred = (rows - mean).T
    extended = torch.cat([mean, mean.new_ones(1)]).double()
    products = len(rows) * extended.outer(extended)
    products[:-1, :-1] += linear(centred, centred)
    return products


def _standardise(products: Tensor) -> Standardised:
    count = int(products[-1, -1])
    mean = products[-1, :-1] / count
    covariance = products[:-1, :-1] / count - mean.outer(mean)
    scale = inverse_deviation(mean, covariance.diagonal())
    return Standardised(count, mean, scale, covariance.mul_(scale).mul_(scale[:, None]))
