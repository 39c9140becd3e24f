"""Verification: the cosine of two time averages, once what varies within a speaker is whitened."""

import math

import torch
from torch import Tensor
from torch.nn import functional as F

from harness.contract.linear import Fold, LinearJob
from harness.contract.probes import SAME, Example, Output
from harness.worker.fitting.shared_progress import SharedProgress
from harness.worker.fitting.stored import Stored
from harness.worker.linear.pooled import BATCH, Pooled, Read, WithinClasses, batches, standardised
from harness.worker.linear.probe import FinalProbe, Fit

# The first leaves the plain cosine. Of equals on dev, the earlier is taken.
PENALTIES = (1e4, 30.0, 10.0, 3.0, 1.0, 0.3, 0.1, 0.03)
_DEV_TRIALS_OF_A_KIND = BATCH
# Of cosines, so that a dev of a few trials makes no probe sure.
_LEAST_VARIANCE = 1e-4
# Where dev speaks against the cosines, they still order the trials.
_LEAST_SLOPE = 1e-6


class Verification:
    frame_repeats = 1

    def __init__(self, job: LinearJob, stored: Stored, progress: SharedProgress) -> None:
        self._job = job
        # A clip has its example's position. Those that are only in trials come after.
        clips = [each.clips[0] for each in job.examples]
        clips += dict.fromkeys(clip for each in job.examples for clip in each.clips[1:])
        self._pooled = Pooled([Example(id=clip) for clip in clips], stored, progress)
        self._positions = {clip: position for position, clip in enumerate(clips)}

    def fit(self, state: int | None) -> list[Fit]:
        return [self._fit_fold(fold, self._pooled.reader(state))[0] for fold in self._job.folds]

    def fit_all(self, state: int) -> FinalProbe:
        read = self._pooled.reader(state)
        losses = torch.stack([self._fit_fold(fold, read)[1] for fold in self._job.folds])
        train = sorted({position for fold in self._job.folds for position in fold.train})
        within = self._within_speakers(train, read)
        removed = 1 - _kept_variance(within)[:, int(losses.sum(0).argmin())].sqrt()
        whitening = torch.eye(len(within.mean)) - (within.axes * removed) @ within.axes.T
        mean, scale, weight = within.mean.float(), within.scale.float(), whitening.float()
        return FinalProbe(lambda rows: F.normalize(standardised(rows, mean, scale) @ weight), [])

    def _fit_fold(self, fold: Fold, read: Read) -> tuple[Fit, Tensor]:
        """With each penalty's loss on dev."""
        within, dev = self._within_speakers(fold.train, read), self._thinned(fold.dev)
        is_same = torch.tensor([self._job.examples[each].label == SAME for each in dev])
        cosines = self._cosines(dev, within, read)
        # As log-likelihood ratios, the scores of all folds can share one threshold.
        same, different = cosines[is_same], cosines[~is_same]
        variance = (same.var(0, correction=0) + different.var(0, correction=0)) / 2
        gap, middle = same.mean(0) - different.mean(0), (same.mean(0) + different.mean(0)) / 2
        slope = (gap / (variance + _LEAST_VARIANCE)).clamp(min=_LEAST_SLOPE)
        scores = (cosines - middle) * slope
        nats = F.softplus(-scores[is_same]).mean(0) + F.softplus(scores[~is_same]).mean(0)
        losses = nats / 2 / math.log(2)
        best = int(losses.argmin())
        tested = (self._cosines(fold.test, within, read) - middle) * slope
        outputs = self._outputs(fold.test, tested[:, best]), self._outputs(dev, scores[:, best])
        return Fit(float(losses[best]), PENALTIES[best], *outputs), losses

    def _within_speakers(self, train: list[int], read: Read) -> WithinClasses:
        speakers: dict[str | None, int] = {}
        labels = {position: self._job.examples[position].label for position in train}
        numbers = {at: speakers.setdefault(name, len(speakers)) for at, name in labels.items()}
        return WithinClasses(train, numbers, read)

    def _thinned(self, trials: list[int]) -> list[int]:
        kinds = (
            [each for each in trials if (self._job.examples[each].label == SAME) == is_same]
            for is_same in (True, False)
        )
        return [each for kind in kinds for each in kind[:: 1 + len(kind) // _DEV_TRIALS_OF_A_KIND]]

    def _cosines(self, trials: list[int], within: WithinClasses, read: Read) -> Tensor:
        """[trials, penalties]"""
        removed, found = 1 - _kept_variance(within), []
        for batch in batches(trials):
            pairs = [[self._positions[c] for c in self._job.examples[each].clips] for each in batch]
            clips, sides = torch.unique(torch.tensor(pairs).T, return_inverse=True)
            rows = standardised(read(clips.tolist()), within.mean, within.scale)
            along, (one, other) = rows @ within.axes, sides
            squares = rows.square().sum(1, keepdim=True) - along.square() @ removed
            plain = (rows[one] * rows[other]).sum(1, keepdim=True)
            products = plain - (along[one] * along[other]) @ removed
            found.append((products / (squares[one] * squares[other]).sqrt()).nan_to_num(0))
        return torch.cat(found)

    def _outputs(self, trials: list[int], scores: Tensor) -> list[Output]:
        examples = (self._job.examples[each] for each in trials)
        return [
            Output(id=each.id, values={"truth": float(each.label == SAME), "prediction": score})
            for each, score in zip(examples, scores.tolist(), strict=True)
        ]


def _kept_variance(within: WithinClasses) -> Tensor:
    """The share that whitening leaves along each axis: [axes, penalties]."""
    penalties = torch.DoubleTensor(PENALTIES)
    return penalties / (within.variances[:, None] + penalties)
