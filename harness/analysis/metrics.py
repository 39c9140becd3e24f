"""Test metrics, from what a probe made of each utterance.

Every metric is a ratio of two sums over utterances, which is what lets it be resampled.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from rapidfuzz.distance import Levenshtein

from harness.contract.probes import Output, ProbeResult
from harness.errors import HarnessError

Floats = NDArray[np.float64]

# An utterance's share of the numerator and of the denominator.
Measure = Callable[[Output], tuple[float, float]]


def _words(transcript: str | None) -> list[str]:
    return (transcript or "").split()


def _word_errors(output: Output) -> tuple[float, float]:
    reference, hypothesis = _words(output.reference), _words(output.hypothesis)
    return 100 * Levenshtein.distance(reference, hypothesis), len(reference)


def _character_errors(output: Output) -> tuple[float, float]:
    reference, hypothesis = " ".join(_words(output.reference)), " ".join(_words(output.hypothesis))
    return 100 * Levenshtein.distance(reference, hypothesis), len(reference)


def _hit(output: Output) -> tuple[float, float]:
    return 100 * (output.hypothesis == output.reference), 1


def _recorded(name: str) -> Measure:
    return lambda output: (output.values.get(name, 0), name in output.values)


MEASURES: dict[str, dict[str, Measure]] = {
    "asr": {"wer": _word_errors, "cer": _character_errors},
    "sid": {"accuracy": _hit},
    "se": {name: _recorded(name) for name in ("pesq", "stoi", "input_pesq", "input_stoi")},
    "ss": {"si_sdri": _recorded("si_sdri")},
}


def direction(metric: str) -> int:
    """1 if more is better, else -1. The name may have its task in front."""
    return -1 if metric.endswith(("wer", "cer")) else 1


@dataclass(frozen=True)
class Tally:
    """One model's shares of one metric, each [seeds, utterances]."""

    numerators: Floats
    denominators: Floats

    @property
    def value(self) -> float:
        return float(np.mean(self.numerators.sum(axis=1) / self.denominators.sum(axis=1)))


def tested_outputs(probe: ProbeResult) -> list[list[Output]]:
    """Each seed's outputs, in order of utterance id."""
    return [sorted(t.outputs, key=lambda output: output.id) for t in probe.trials if t.outputs]


def tally(probe: ProbeResult) -> dict[str, Tally]:
    """The task's metrics by name, leaving out any that no utterance supports."""
    seeds = tested_outputs(probe)
    if len({tuple(output.id for output in outputs) for outputs in seeds}) != 1:
        raise HarnessError(f"The {probe.task} probe's seeds do not share one set of test outputs.")
    tallies = {}
    for name, measure in MEASURES[probe.task].items():
        shares = np.array([[measure(output) for output in outputs] for outputs in seeds], float)
        if shares[..., 1].any(axis=1).all():
            tallies[name] = Tally(shares[..., 0], shares[..., 1])
    return tallies
