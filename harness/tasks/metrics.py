"""The metrics: one record each."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from harness.contract.probes import Output
from harness.tasks.measures import Measure, balanced_hits, error_rate, hits, ratio


@dataclass(frozen=True, kw_only=True)
class Metric:
    name: str
    label: str
    unit: str = ""
    digits: int = 2
    # 1 if more is better.
    direction: Literal[1, -1] = 1
    bounds: tuple[float, float] = (-math.inf, math.inf)
    # How far a reproduction may move it.
    tolerance: float
    # The most that other rounding has been seen to move a trained probe's figure: docs/archives.md.
    drift: float = 0
    # The standard deviation between training runs that is assumed where one seed cannot show it.
    training_noise: float = 0
    measure: Measure
    # The metric that gives the same figure for the unprocessed input.
    of_input: str | None = None

    def value(self, outputs: Sequence[Output]) -> float | None:
        """None if no utterance supports it."""
        shares = self.measure(outputs)
        total = math.fsum(below for _, below in shares)
        return math.fsum(above for above, _ in shares) / total if total else None


_PERCENT = (0, 100)
_POSITIVE = (0, math.inf)

_METRICS = (
    Metric(
        name="wer",
        label="WER",
        unit="%",
        direction=-1,
        bounds=_POSITIVE,
        tolerance=1.0,
        drift=1.3,
        training_noise=3.0,
        measure=error_rate("word"),
    ),
    Metric(
        name="cer",
        label="CER",
        unit="%",
        direction=-1,
        bounds=_POSITIVE,
        tolerance=0.5,
        drift=1.3,
        training_noise=3.0,
        measure=error_rate("character"),
    ),
    Metric(
        name="bits_per_char",
        label="loss",
        unit="bits/char",
        digits=3,
        direction=-1,
        bounds=_POSITIVE,
        tolerance=0.02,
        measure=ratio("bits", "symbols"),
    ),
    Metric(
        name="accuracy",
        label="accuracy",
        unit="%",
        bounds=_PERCENT,
        tolerance=1.0,
        drift=3.8,
        training_noise=3.0,
        measure=hits,
    ),
    Metric(
        name="balanced_accuracy",
        label="balanced accuracy",
        unit="%",
        bounds=_PERCENT,
        tolerance=1.0,
        drift=3.8,
        training_noise=3.0,
        measure=balanced_hits,
    ),
    Metric(
        name="bits_per_label",
        label="loss",
        unit="bits",
        digits=3,
        direction=-1,
        bounds=_POSITIVE,
        tolerance=0.02,
        measure=ratio("bits"),
    ),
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
)
METRICS = {metric.name: metric for metric in _METRICS}
