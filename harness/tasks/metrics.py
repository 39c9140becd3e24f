"""The metrics: one record each."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal

from harness.contract.probes import Output
from harness.tasks.measures import (
    Formula,
    Measure,
    balanced_hits,
    concordance,
    correlation,
    equal_errors,
    error_rate,
    errors,
    hits,
    moments,
    rank_moments,
    ratio,
)


@dataclass(frozen=True, kw_only=True)
class Metric:
    name: str
    label: str
    unit: str = ""
    # Decimals. None for one in the labels' own unit.
    digits: int | None = 2
    # 1 if more is better.
    direction: Literal[1, -1] = 1
    bounds: tuple[float, float] = (-math.inf, math.inf)
    # How far a reproduction may move it: in the labels' own unit, as a share of the figure.
    tolerance: float
    # The most that other rounding has been seen to move a trained probe's figure: docs/archives.md.
    drift: float = 0
    # The standard deviation between training runs that is assumed where one seed cannot show it.
    training_noise: float = 0
    # Whether it is the percentage of answers that were right, or of those that were wrong.
    counts_answers: bool = False
    # Whether an utterance's share depends on the others' answers too, as through a threshold.
    is_joint: bool = False
    # Of one that decides a task, a share is a pair, and only the first depends on the probe.
    measure: Measure
    formula: Formula = lambda mean: mean
    # The metric that gives the same figure for the unprocessed input.
    of_input: str | None = None

    @property
    def best(self) -> float:
        return self.bounds[self.direction > 0]

    def value(self, outputs: Sequence[Output]) -> float | None:
        """None if no utterance supports it."""
        sums = list(map(math.fsum, zip(*self.measure(outputs), strict=True))) if outputs else [0]
        return float(self.of_sums(*sums)) if sums[-1] else None

    def of_sums(self, *sums: Any) -> Any:
        return self.formula(*(each / sums[-1] for each in sums[:-1]))

    def tolerance_at(self, value: float) -> float:
        return self.tolerance * (abs(value) if self.digits is None else 1)


_PERCENT = (0, 100)
_POSITIVE = (0, math.inf)

_error_rate = partial(
    Metric, unit="%", direction=-1, bounds=_POSITIVE, drift=1.3, training_noise=3.0
)
_accuracy = partial(
    Metric,
    unit="%",
    bounds=_PERCENT,
    tolerance=1.0,
    drift=3.8,
    training_noise=3.0,
    counts_answers=True,
)
_loss = partial(Metric, label="loss", digits=3, direction=-1, bounds=_POSITIVE, tolerance=0.02)
_error = partial(Metric, digits=None, direction=-1, bounds=_POSITIVE, tolerance=0.01)
_correlation = partial(Metric, digits=3, bounds=(-1, 1), tolerance=0.01)

_METRICS = (
    _error_rate(name="wer", label="WER", tolerance=1.0, measure=error_rate("word")),
    _error_rate(name="cer", label="CER", tolerance=0.5, measure=error_rate("character")),
    _loss(name="bits_per_char", unit="bits/char", measure=ratio("bits", "symbols")),
    _accuracy(name="accuracy", label="accuracy", measure=hits),
    _accuracy(name="balanced_accuracy", label="balanced accuracy", measure=balanced_hits),
    _loss(name="bits_per_label", unit="bits", measure=ratio("bits")),
    Metric(
        name="pesq",
        label="PESQ",
        digits=3,
        tolerance=0.02,
        drift=0.049,
        training_noise=0.04,
        measure=ratio("pesq"),
        of_input="input_pesq",
    ),
    Metric(
        name="stoi",
        label="STOI",
        unit="%",
        bounds=_PERCENT,
        tolerance=0.2,
        drift=0.08,
        training_noise=0.8,
        measure=ratio("stoi"),
        of_input="input_stoi",
    ),
    Metric(name="input_pesq", label="input PESQ", tolerance=0.001, measure=ratio("input_pesq")),
    Metric(name="input_stoi", label="input STOI", tolerance=0.01, measure=ratio("input_stoi")),
    Metric(
        name="si_sdri",
        label="SI-SDRi",
        unit="dB",
        tolerance=0.2,
        drift=0.15,
        training_noise=0.4,
        measure=ratio("si_sdri"),
    ),
    _error(name="rmse", label="RMSE", measure=errors(2), formula=lambda mean: abs(mean) ** 0.5),
    _error(name="mae", label="MAE", measure=errors(1)),
    _correlation(name="pearson", label="Pearson's r", measure=moments, formula=correlation),
    _correlation(
        name="spearman", label="Spearman's rho", measure=rank_moments, formula=correlation
    ),
    _correlation(name="ccc", label="CCC", measure=moments, formula=concordance),
    Metric(
        name="eer",
        label="EER",
        unit="%",
        direction=-1,
        bounds=_PERCENT,
        tolerance=0.5,
        counts_answers=True,
        is_joint=True,
        measure=equal_errors,
    ),
)
METRICS = {metric.name: metric for metric in _METRICS}
