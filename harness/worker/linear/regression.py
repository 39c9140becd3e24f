"""Regression: ridge on each utterance's standardised time average."""

import torch
from torch import Tensor

from harness.contract.linear import Fold, LinearJob
from harness.contract.probes import Output
from harness.worker.fitting.shared_progress import SharedProgress
from harness.worker.fitting.stored import Stored
from harness.worker.linear.pooled import (
    Pooled,
    Read,
    batches,
    principal_axes,
    standardised,
    standardising_scale,
)
from harness.worker.linear.probe import FinalProbe, Fit

# Beside the mean squared error. Of equals on dev, the first is taken.
PENALTIES = (1e4, 1e3, 100.0, 30.0, 10.0, 3.0, 1.0, 0.3, 0.1, 0.03, 0.01, 1e-3, 1e-4)


class Regression:
    frame_repeats = 1

    def __init__(self, job: LinearJob, stored: Stored, progress: SharedProgress) -> None:
        self._job, self._pooled = job, Pooled(job.examples, stored, progress)
        self._truths = torch.DoubleTensor([float(str(each.label)) for each in job.examples])

    def fit(self, state: int | None) -> list[Fit]:
        return [self._fit_fold(fold, self._pooled.reader(state)) for fold in self._job.folds]

    def fit_all(self, state: int) -> FinalProbe:
        read, everything = self._pooled.reader(state), list(range(len(self._job.examples)))
        losses = [
            self._losses(fold.dev, self._predictions(fold.train, fold.dev, read))
            for fold in self._job.folds
        ]
        best = int(torch.stack(losses).sum(0).argmin())
        mean, scale, weights, bias = (each.float() for each in self._ridges(everything, read))
        weight = weights[:, [best]]
        return FinalProbe(lambda rows: standardised(rows, mean, scale) @ weight + bias, [])

    def _fit_fold(self, fold: Fold, read: Read) -> Fit:
        predictions = self._predictions(fold.train, fold.dev + fold.test, read)
        dev, test = predictions.split([len(fold.dev), len(fold.test)])
        losses = self._losses(fold.dev, dev)
        best = int(losses.argmin())
        tested = self._outputs(fold.test, test[:, best])
        return Fit(
            float(losses[best]), PENALTIES[best], tested, self._outputs(fold.dev, dev[:, best])
        )

    def _ridges(self, train: list[int], read: Read) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """What standardises the rows; then the weights, [width, penalties], and the bias."""
        count, bias = len(train), self._truths[train].mean()
        mean = torch.stack([read(batch).sum(0) for batch in batches(train)]).sum(0) / count
        scale = standardising_scale(train, mean, read)
        rows = ((read(batch) - mean) * scale / count**0.5 for batch in batches(train))
        variances, axes = principal_axes(rows, count, len(mean))
        products = [(self._truths[b] - bias) @ (read(b) - mean) for b in batches(train)]
        along = axes.T @ (torch.stack(products).sum(0) * scale / count)
        weights = axes @ (along[:, None] / (variances[:, None] + torch.DoubleTensor(PENALTIES)))
        return mean, scale, weights, bias

    def _predictions(self, train: list[int], positions: list[int], read: Read) -> Tensor:
        """[positions, penalties]"""
        mean, scale, weights, bias = self._ridges(train, read)
        rows = (standardised(read(batch), mean, scale) for batch in batches(positions))
        return torch.cat([each @ weights + bias for each in rows])

    def _losses(self, positions: list[int], predictions: Tensor) -> Tensor:
        return (predictions - self._truths[positions, None]).square().mean(0)

    def _outputs(self, positions: list[int], predictions: Tensor) -> list[Output]:
        pairs = zip(positions, self._truths[positions].tolist(), predictions.tolist(), strict=True)
        return [
            Output(id=self._job.examples[position].id, values={"truth": truth, "prediction": said})
            for position, truth, said in pairs
        ]
