"""Enhancement and separation: ridge regression from a row of features to the first source's gains.

If there is a second source, it gets what is left.
"""

from collections.abc import Callable, Iterator
from functools import lru_cache

import torch
from torch import Tensor

from harness.contract.linear import Fold, LinearJob
from harness.contract.probes import Output
from harness.worker.fitting.shared_progress import SharedProgress
from harness.worker.fitting.signals import UnmeasurableError, require_sound, si_sdr_improvement
from harness.worker.fitting.stored import Stored
from harness.worker.linear.bands import BANDS, HOP, Mixture
from harness.worker.linear.frames import Batch, Frames, RowReader
from harness.worker.linear.moments import Standardised, solve, training_moments
from harness.worker.linear.probe import Fit
from harness.worker.onednn import linear

_PENALTIES = (0.1, 0.5, 3.0, 100.0)
_KEPT_MIXTURES = 128

_Map = tuple[Tensor, Tensor]


class Masks:
    frame_repeats = 1

    def __init__(
        self,
        job: LinearJob,
        stored: Stored,
        progress: SharedProgress,
        arrange: Callable[[Tensor], Tensor] = lambda tracks: tracks,
    ) -> None:
        """`arrange` puts a mixture's tracks in the order in which they are to be learned."""
        for example in job.examples:
            stored.require_even_frames(example, stored.samples(example))
        self._job, self._stored, self._frames = job, stored, Frames(job, stored, progress)
        # A row has gains of its own for each frame of the spectrum that it spans.
        self._slots = round(self._frames.stride / HOP)
        self._slot_hops = self._frames.stride / self._slots / HOP
        self._mixture = lru_cache(_KEPT_MIXTURES)(
            lambda position: Mixture.of(arrange(stored.tracks(job.examples[position])))
        )

    def fit(self, state: int | None) -> list[Fit]:
        read = RowReader(self._frames, state)

        def with_targets(batch: Batch) -> Tensor:
            targets = torch.cat(list(map(self._targets, batch.positions)))
            return torch.cat([read(batch), targets], dim=1)

        moments = training_moments(self._frames, with_targets)
        folds = zip(self._job.folds, moments, strict=True)
        return [self._fit_fold(fold, read, each) for fold, each in folds]

    def _fit_fold(self, fold: Fold, read: RowReader, moments: Standardised) -> Fit:
        def gains(ridge: _Map, positions: list[int]) -> Iterator[tuple[int, Tensor]]:
            for batch in self._frames.batches(positions):
                predicted = linear(read(batch), *ridge).clamp_(0, 1)
                rows = predicted.split(list(map(self._frames.count, batch.positions)))
                for position, own in zip(batch.positions, rows, strict=True):
                    frames = len(self._mixture(position).power)
                    yield position, _resampled(own.view(-1, BANDS), frames, 1 / self._slot_hops)

        ridges = [_ridge(moments, self._slots * BANDS, penalty) for penalty in _PENALTIES]
        tried = [{p: self._loss(p, own) for p, own in gains(ridge, fold.dev)} for ridge in ridges]
        losses = [sum(each.values()) for each in tried]
        best = losses.index(min(losses))
        outputs = {each[0]: self._output(*each) for each in gains(ridges[best], fold.test)}
        # The input's SI-SDR is not taken off, since only differences on dev are used.
        dev = [
            Output(id=self._job.examples[position].id, values={"si_sdri": -loss})
            for position, loss in tried[best].items()
        ]
        tested = [outputs[position] for position in fold.test]
        return Fit(losses[best] / len(fold.dev), _PENALTIES[best], tested, dev)

    def _targets(self, position: int) -> Tensor:
        rows, ideal = self._frames.count(position), self._mixture(position).ideal_gains()
        return _resampled(ideal, rows * self._slots, self._slot_hops).view(rows, -1)

    def _loss(self, position: int, gains: Tensor) -> float:
        mixture = self._mixture(position)
        if len(mixture.parts) == 1:
            return -mixture.spectral_si_sdr(gains, 0)
        orders = (gains, 1 - gains), (1 - gains, gains)
        return -max(sum(map(mixture.spectral_si_sdr, order, (0, 1))) for order in orders) / 2

    def _output(self, position: int, gains: Tensor) -> Output:
        example = self._job.examples[position]
        tracks = self._stored.tracks(example).numpy()
        mixture, sources = tracks[0], tracks[1:]
        try:
            for track in tracks:
                require_sound(track, "input or a reference")
        except UnmeasurableError as reason:
            return Output(id=example.id, problem=f"No SI-SDRi for any model: {reason}.")
        first = self._mixture(position).filtered(gains)
        estimates = torch.stack([first, torch.from_numpy(mixture) - first])[: len(sources)]
        improvement = si_sdr_improvement(sources, mixture, estimates.numpy())
        return Output(id=example.id, values={"si_sdri": improvement})


def _ridge(moments: Standardised, targets: int, penalty: float) -> _Map:
    """The last columns of the moments are the targets'."""
    x, y = slice(None, -targets), slice(-targets, None)
    inputs = Standardised(
        moments.count, moments.mean[x], moments.scale[x], moments.correlation[x, x]
    )
    deviations = torch.where(moments.scale[y] > 0, 1 / moments.scale[y], 0)
    weight = solve(inputs.correlation, penalty, moments.correlation[y, x]) * deviations[:, None]
    return inputs.on_raw_rows(weight, moments.mean[y])


def _resampled(rows: Tensor, count: int, step: float) -> Tensor:
    return rows[(torch.arange(count) * step).round().long().clamp(max=len(rows) - 1)]
