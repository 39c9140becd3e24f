"""Recognition: a linear discriminant between the symbols, calibrated and measured by CTC."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain

import torch
from torch import Tensor

from harness.contract.linear import Fold, LinearJob
from harness.contract.probes import Output
from harness.worker.fitting.confidence import confidence
from harness.worker.fitting.shared_progress import SharedProgress
from harness.worker.fitting.stored import Stored
from harness.worker.linear.alignment import Alignment, align
from harness.worker.linear.ctc import BLANK, SYMBOLS
from harness.worker.linear.frames import Batch, Frames, RowReader, at_most
from harness.worker.linear.minimise import minimise
from harness.worker.linear.moments import Standardised, solve, training_moments
from harness.worker.linear.probe import FinalProbe, Fit
from harness.worker.linear.transcripts import Transcripts, frame_repeats
from harness.worker.linear.workers import workers
from harness.worker.onednn import linear

# The first is calibrated, and the others borrow its calibration.
_PENALTIES = (0.3, 0.03, 3.0)
# A symbol's mean is drawn to the overall mean as by so many frames, which tames the rare ones.
_SHRINKING_FRAMES = 5
_NO_DISTANCE = 1e-12
_CALIBRATION_CALLS = 12
_CALIBRATION_TOLERANCE = 5e-4
_CALIBRATION_MINUTES = 5
# About where real models' calibrations lie, and how far each number moves for a like effect.
_START = (1.0, 1.3, -0.2)
_UNITS = (2.5, 4.0, 3.0)

_Alignments = dict[Batch, Alignment]


@dataclass(frozen=True)
class _Discriminant:
    """Scores in units that let one calibration suit any state and penalty."""

    weight: Tensor
    bias: Tensor
    log_prior: Tensor

    def scores(self, rows: Tensor) -> Tensor:
        return linear(rows, self.weight, self.bias).view(-1, len(self.log_prior))

    def logits(self, scores: Tensor, calibration: Tensor) -> Tensor:
        of_symbols, of_blank, blank_bias = calibration.tolist()
        logits = torch.add(self.log_prior, scores, alpha=of_symbols)
        logits[:, BLANK] += (of_blank - of_symbols) * scores[:, BLANK] + blank_bias
        return logits

    def calibrated(self, calibration: Tensor) -> tuple[Tensor, Tensor]:
        """`scores` and then `logits`, as one linear map."""
        gains = torch.full_like(self.log_prior, float(calibration[0]))
        gains[BLANK] = calibration[1]
        bias = self.logits(self.bias.view(-1, len(gains)), calibration)
        return self.weight * gains.repeat(len(bias))[:, None], bias.flatten()


@dataclass(frozen=True)
class _Tuned:
    """A fold's probes and their losses on dev, one of each for each penalty."""

    probes: list[_Discriminant]
    # By position.
    bits: list[dict[int, float]]
    calibration: Tensor

    @property
    def losses(self) -> list[float]:
        return [sum(each.values()) for each in self.bits]


class Recognition:
    def __init__(self, job: LinearJob, stored: Stored, progress: SharedProgress) -> None:
        self._job, self._frames = job, Frames(job, stored, progress)
        self._stored = stored
        self.frame_repeats = frame_repeats(self._frames.stride)
        folds = range(len(job.folds))
        self._transcripts = [Transcripts(self._frames, fold) for fold in folds]
        cuts = job.cuts or [stored.layers]

        def align_cut(cut: int) -> list[_Alignments]:
            read = RowReader(self._frames, slice(cut))
            (moments,) = workers(partial(training_moments, self._frames), [read])

            def align_fold(fold: int) -> _Alignments:
                train = self._frames.batches(job.folds[fold].train)
                return align(train, read, moments[fold], self._transcripts[fold])

            # Several cuts have the cores between them already.
            return list(map(align_fold, folds) if job.cuts else workers(align_fold, folds))

        aligned = workers(align_cut, cuts) if job.cuts else map(align_cut, cuts)
        self._alignments = dict(zip(cuts, aligned, strict=True))

    def fit(self, state: int | None) -> list[Fit]:
        read = RowReader(self._frames, state)
        moments = training_moments(self._frames, read)
        # Without features, no alignment makes a difference.
        cuts: Sequence[int | None]
        cuts = [None] if state is None else [cut for cut in self._alignments if state < cut]
        return [
            self._fit_fold(fold, cut, read, each)
            for cut in cuts
            for fold, each in enumerate(moments)
        ]

    def fit_all(self, state: int) -> FinalProbe:
        read = RowReader(self._frames, state)
        moments = enumerate(training_moments(self._frames, read))
        folds = [self._tune(fold, None, read, each) for fold, each in moments]
        best = int(torch.tensor([each.losses for each in folds]).sum(0).argmin())
        calibration = torch.stack([each.calibration for each in folds]).mean(0)

        everything = Fold(train=list(range(len(self._job.examples))), dev=[], test=[])
        job = self._job.model_copy(update={"folds": [everything]})
        whole = Recognition(job, self._stored, self._frames.progress)
        probe = whole._probes(0, None, read, *training_moments(whole._frames, read))[best]
        (weight, bias), alphabet = probe.calibrated(calibration), whole._transcripts[0].alphabet

        def scores(frames: Tensor) -> Tensor:
            logits = self._frames.as_rows(frames[0]) @ weight.T + bias
            return logits.view(1, -1, len(alphabet)).log_softmax(2)

        return FinalProbe(scores, alphabet)

    def _probes(
        self, fold: int, cut: int | None, read: RowReader, moments: Standardised
    ) -> list[_Discriminant]:
        alignments = self._alignments[cut or max(self._alignments)][fold]
        return list(_discriminants(alignments, read, moments, self._transcripts[fold]))

    def _tune(self, fold: int, cut: int | None, read: RowReader, moments: Standardised) -> _Tuned:
        probes, transcripts = self._probes(fold, cut, read, moments), self._transcripts[fold]
        dev = self._frames.batches(self._job.folds[fold].dev)
        calibration = _calibrate(probes[0], at_most(dev, _CALIBRATION_MINUTES), read, transcripts)

        def logits(probe: _Discriminant, batch: Batch) -> Tensor:
            return probe.logits(probe.scores(read(batch)), calibration)

        positions = [position for batch in dev for position in batch.positions]
        bits = (
            chain(*(transcripts.bits(batch, logits(probe, batch)) for batch in dev))
            for probe in probes
        )
        return _Tuned(probes, [dict(zip(positions, b, strict=True)) for b in bits], calibration)

    def _fit_fold(self, fold: int, cut: int | None, read: RowReader, moments: Standardised) -> Fit:
        transcripts, parts = self._transcripts[fold], self._job.folds[fold]
        tuned = self._tune(fold, cut, read, moments)
        best = tuned.losses.index(min(tuned.losses))
        probe = tuned.probes[best]
        outputs: dict[int, Output] = {}
        for batch in self._frames.batches(parts.test):
            logits = probe.logits(probe.scores(read(batch)), tuned.calibration)
            outputs.update(self._outputs(batch, logits, transcripts))
        symbols = {each: len(transcripts.symbols(each)) for each in parts.dev}
        dev = [
            Output(id=self._job.examples[each].id, values={"bits": bits, "symbols": symbols[each]})
            for each, bits in tuned.bits[best].items()
        ]
        tested = [outputs[position] for position in parts.test]
        loss = tuned.losses[best] / max(1, sum(symbols.values()))
        return Fit(loss, _PENALTIES[best], tested, dev, cut)

    def _outputs(
        self, batch: Batch, logits: Tensor, transcripts: Transcripts
    ) -> Iterator[tuple[int, Output]]:
        parts = logits.split(list(map(transcripts.outputs, batch.positions)))
        all_bits = transcripts.bits(batch, logits)
        for position, own, bits in zip(batch.positions, parts, all_bits, strict=True):
            symbols = transcripts.symbols(position)
            too_long = "Loss as by guessing: the transcript has more symbols than there are frames."
            output = Output(
                id=self._job.examples[position].id,
                reference=transcripts.text(symbols),
                hypothesis=transcripts.decoded(own),
                values={
                    "bits": bits,
                    "symbols": len(symbols),
                    "confidence": confidence(own, BLANK),
                },
                problem=None if transcripts.fits(position) else too_long,
            )
            yield position, output


def _discriminants(
    alignments: _Alignments,
    read: RowReader,
    moments: Standardised,
    transcripts: Transcripts,
) -> Iterator[_Discriminant]:
    """One for each penalty. Each of a row's output frames has weights of its own."""
    shape = (transcripts.repeats, transcripts.size, -1)
    counts = moments.mean.new_zeros(transcripts.repeats * transcripts.size, 1)
    sums = counts * moments.mean
    for batch, alignment in alignments.items():
        rows = read(batch) - moments.mean.float()
        targets = alignment.targets(transcripts.size).view(len(rows), -1).T
        counts += targets.sum(1, keepdim=True)
        sums += linear(targets, rows.T)
    means = sums * moments.scale / (counts + _SHRINKING_FRAMES)
    means, shares = means.view(shape), (counts / moments.count).view(shape)
    within = moments.correlation - means.mT @ (shares * means)
    for penalty in _PENALTIES:
        weight = solve(within, penalty, means)
        # Squared, from the overall mean. The unit is the blank's own, or the typical symbol's.
        distances = (weight * means).sum(2, keepdim=True)
        typical = (shares * distances)[:, SYMBOLS].sum() / shares[:, SYMBOLS].sum()
        units = typical.expand_as(distances).clone()
        units[:, BLANK] = distances[:, BLANK].mean()
        scale = torch.where(units > _NO_DISTANCE, units.rsqrt(), 0)
        bias = -distances / 2 * scale
        raw = moments.on_raw_rows((weight * scale).flatten(0, 1), bias.flatten())
        yield _Discriminant(*raw, transcripts.prior.log())


def _calibrate(
    probe: _Discriminant, dev: list[Batch], read: RowReader, transcripts: Transcripts
) -> Tensor:
    """The scale of the symbols' scores, that of the blank's, and the blank's bias."""
    scored = [(batch, probe.scores(read(batch))) for batch in dev]
    count = sum(len(scores) for _, scores in scored)
    units = torch.tensor(_UNITS, dtype=torch.float64)

    def objective(point: Tensor) -> tuple[float, Tensor]:
        # A standard normal prior draws it to the featureless probe where dev says little.
        calibration = point * units
        total, gradient = float(calibration.square().sum()) / 2, calibration.clone()
        for batch, scores in scored:
            loss, errors = transcripts.loss(batch, probe.logits(scores, calibration))
            slopes = (errors * scores).sum(0)
            total += loss
            parts = [slopes[SYMBOLS].sum(), slopes[BLANK], errors[:, BLANK].sum()]
            gradient += torch.stack(parts)
        return total / count, gradient * units / count

    start = torch.tensor(_START) / units
    return units * minimise(objective, start, _CALIBRATION_CALLS, _CALIBRATION_TOLERANCE)
