"""Classification: a linear discriminant on each utterance's time average."""

import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from statistics import fmean

import torch
from torch import Tensor

from harness.contract.linear import Fold, LinearJob
from harness.contract.probes import Output
from harness.worker.fitting.confidence import confidence
from harness.worker.fitting.shared_progress import SharedProgress
from harness.worker.fitting.stored import Stored
from harness.worker.linear.pooled import BATCH, Pooled, Read, WithinClasses, batches
from harness.worker.linear.probe import FinalProbe, Fit

# Of equals on dev, the first is taken.
_PENALTIES = (1.0, 3.0, 0.3, 10.0, 0.1, 0.03, 0.01, 100.0)
# Where dev speaks against the scores, they still break ties between equally common classes.
_LEAST_SCALE = 1e-6
_NEWTON_STEPS = 12
_CALIBRATION_EXAMPLES = 2 * BATCH
# One chance in a million. A recording unlike any in training could otherwise outweigh all others.
_MOST_BITS = 20.0


@dataclass(frozen=True)
class _Classes:
    """Those of a fold's training data."""

    names: list[str]
    # By position, for the examples of those classes.
    numbers: dict[int, int]
    log_prior: Tensor


@dataclass(frozen=True)
class _Discriminant:
    """Its scores for the training data have a spread of 1, so a scale suits another's too."""

    # [width, classes]
    weight: Tensor
    bias: Tensor
    log_prior: Tensor

    def scaled(self, scale: float) -> tuple[Tensor, Tensor]:
        """The weights and biases that give logits."""
        return scale * self.weight, scale * self.bias + self.log_prior


@dataclass(frozen=True)
class _Calibrated:
    discriminant: _Discriminant
    dev_loss: float
    scale: float


class Classification:
    frame_repeats = 1

    def __init__(self, job: LinearJob, stored: Stored, progress: SharedProgress) -> None:
        self._job, self._pooled = job, Pooled(job.examples, stored, progress)
        self._balanced = job.metric == "balanced_accuracy"

    def fit(self, state: int | None) -> list[Fit]:
        return [self._fit_fold(fold, self._pooled.reader(state)) for fold in self._job.folds]

    def fit_all(self, state: int) -> FinalProbe:
        read, everything = self._pooled.reader(state), list(range(len(self._job.examples)))
        folds = [self._calibrated(fold, read) for fold in self._job.folds]
        best = min(range(len(_PENALTIES)), key=lambda i: sum(each[i].dev_loss for each in folds))
        scale, classes = fmean(each[best].scale for each in folds), self._classes(everything)
        discriminant = list(self._discriminants(everything, classes, read))[best]
        weight, bias = (each.float() for each in discriminant.scaled(scale))
        return FinalProbe(lambda rows: (rows @ weight + bias).log_softmax(1), classes.names)

    def _fit_fold(self, fold: Fold, read: Read) -> Fit:
        classes, tried = self._classes(fold.train), self._calibrated(fold, read)
        penalty, best = min(zip(_PENALTIES, tried, strict=True), key=lambda each: each[1].dev_loss)
        weight, bias = best.discriminant.scaled(best.scale)

        def outputs(positions: list[int]) -> list[Output]:
            return [
                self._output(*each, classes, fold)
                for batch in batches(positions)
                for each in zip(batch, (read(batch) @ weight + bias).log_softmax(1), strict=True)
            ]

        dev = fold.dev[:: 1 + len(fold.dev) // _CALIBRATION_EXAMPLES]
        return Fit(best.dev_loss, penalty, outputs(fold.test), outputs(dev))

    def _calibrated(self, fold: Fold, read: Read) -> list[_Calibrated]:
        """One for each penalty."""
        classes = self._classes(fold.train)
        dev = [position for position in fold.dev if position in classes.numbers]
        dev = dev[:: 1 + len(dev) // _CALIBRATION_EXAMPLES]
        answers = torch.LongTensor([classes.numbers[position] for position in dev])
        weights = torch.ones_like(answers, dtype=torch.float64)
        if self._balanced:
            weights /= answers.bincount()[answers]
            weights /= weights.mean()
        rows, tried = read(dev), []
        for each in self._discriminants(fold.train, classes, read):
            scores = rows @ each.weight + each.bias
            tried.append(_Calibrated(each, *_calibrate(scores, each.log_prior, answers, weights)))
        return tried

    def _classes(self, train: list[int]) -> _Classes:
        labels = [str(example.label) for example in self._job.examples]
        counts = Counter(labels[position] for position in train)
        numbers = {name: number for number, name in enumerate(sorted(counts))}
        sizes = torch.LongTensor(
            [1 if self._balanced else counts[name] for name in numbers]
        ).double()
        known = {position: numbers[name] for position, name in enumerate(labels) if name in numbers}
        return _Classes(list(numbers), known, (sizes / sizes.sum()).log())

    def _discriminants(
        self, train: list[int], classes: _Classes, read: Read
    ) -> Iterator[_Discriminant]:
        """One for each penalty."""
        within = WithinClasses(train, classes.numbers, read)
        mean, scale, variances, axes = within.mean, within.scale, within.variances, within.axes
        centres = ((within.means - mean) * scale).T
        along, heard = axes.T @ centres, read(train[:: 1 + len(train) // BATCH])
        for penalty in _PENALTIES:
            # Times the penalty, which calibration takes out again.
            weight = centres - axes @ (along * (variances / (variances + penalty))[:, None])
            raw = weight * scale[:, None]
            bias = -(weight * centres).sum(0) / 2 - mean @ raw
            spread = float((heard @ raw + bias).var(1, correction=0).mean().sqrt()) or 1.0
            yield _Discriminant(raw / spread, bias / spread, classes.log_prior)

    def _output(self, position: int, logs: Tensor, classes: _Classes, fold: Fold) -> Output:
        example, number = self._job.examples[position], classes.numbers.get(position)
        # A class that training lacks costs every probe the same: as one more example would.
        nats = math.log(len(fold.train) + 1) if number is None else abs(float(logs[number]))
        return Output(
            id=example.id,
            reference=example.label,
            hypothesis=classes.names[int(logs.argmax())],
            values={"bits": min(nats / math.log(2), _MOST_BITS), "confidence": confidence(logs)},
            problem="Its class is not in the training data." if number is None else None,
        )


def _calibrate(
    scores: Tensor, log_prior: Tensor, answers: Tensor, weights: Tensor
) -> tuple[float, float]:
    """The least loss on dev, in bits an example, and the scale of the scores that gives it.

    Each unit of scale costs a nat, so that a small dev set makes no probe sure.
    """
    scores = scores - scores.mean(1, keepdim=True)
    right = scores.gather(1, answers[:, None])[:, 0]
    low, high, scale = _LEAST_SCALE, math.inf, _LEAST_SCALE
    for _ in range(_NEWTON_STEPS):
        probabilities = (scale * scores + log_prior).softmax(1)
        expected = (probabilities * scores).sum(1)
        slope = 1 + float(weights @ (expected - right))
        curvature = float(weights @ ((probabilities * scores**2).sum(1) - expected**2))
        low, high = (low, scale) if slope > 0 else (scale, high)
        scale -= slope / max(curvature, 1e-9)
        if not low <= scale <= high:
            scale = (low + high) / 2
    logs = (scale * scores + log_prior).log_softmax(1).gather(1, answers[:, None])[:, 0]
    loss = scale - float(weights @ logs)
    return loss / max(1, len(answers)) / math.log(2), scale
