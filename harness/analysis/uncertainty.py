"""Intervals and leads, beyond the noise of the tested units and that of training.

A unit is what belongs together: a speaker or a group, or else one utterance.
"""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache

import numpy as np
from numpy.typing import NDArray

from harness.results.quality import Interval, Standing
from harness.tasks.metrics import Metric

Floats = NDArray[np.float64]

CONFIDENCE = 0.95
TAIL = (1 - CONFIDENCE) / 2
# A lead smaller than this share of the figures is rounding, which differs between machines.
ROUNDING = 1e-9
# An assumed spread between seeds is itself unsure: about as if five seeds had shown it.
ASSUMED_FREEDOM = 4
# With fewer units there are too few ways to swap them; with more, Student's test does as well.
_SWAPPED_UNITS = frozenset(range(12, 501))
_SWAPS = 4096


@dataclass(frozen=True)
class Estimate:
    """A figure and its errors. The errors are linear in the figure, so estimates can be summed."""

    value: float
    # What each of the run's units adds to the error. Its squares add up to the variance.
    by_unit: Floats
    units: int
    # By task: the same for each seed, or with one seed the assumed error.
    by_seed: Mapping[str, Floats] = field(default_factory=dict)
    # Each unit's part of a single metric, if no utterance has two units.
    parts: Floats | None = None
    # Values that its interval must hold, whatever the errors.
    held: tuple[float, ...] = ()

    def scaled(self, factor: float, offset: float) -> "Estimate":
        by_seed = {task: factor * errors for task, errors in self.by_seed.items()}
        return Estimate(factor * (self.value + offset), factor * self.by_unit, self.units, by_seed)

    def __add__(self, other: "Estimate") -> "Estimate":
        shared = {t: e + other.by_seed[t] for t, e in self.by_seed.items() if t in other.by_seed}
        return Estimate(
            self.value + other.value,
            self.by_unit + other.by_unit,
            min(self.units, other.units),
            {**self.by_seed, **other.by_seed, **shared},
        )

    @property
    def as_trained(self) -> "Estimate":
        """Of these very probes, not of what training them again might give."""
        return replace(self, by_seed={})

    def at_least(self, margin: float) -> "Estimate":
        return replace(self, held=(self.value - margin, self.value + margin))

    def ends(self) -> tuple[float, float]:
        margin = _margin(self.by_unit, self.units, list(self.by_seed.values()))
        return min([self.value - margin, *self.held]), max([self.value + margin, *self.held])

    def interval(self, bounds: tuple[float, float] = (-math.inf, math.inf)) -> Interval:
        low, high = self.ends()
        return Interval(low=max(bounds[0], low), high=min(bounds[1], high))

    def shortfall(self, direction: int) -> float:
        """Sorts the best first, and takes no notice of rounding."""
        return -direction * float(f"{self.value:.9e}")

    def margin_over(self, other: "Estimate", tail: float = TAIL) -> float:
        """The units are the same for both, so their errors are paired. The seeds' are not."""
        seeds = [*self.by_seed.values(), *other.by_seed.values()]
        return _margin(self.by_unit - other.by_unit, self.units, seeds, tail)

    def lead(self, other: "Estimate", direction: int) -> float:
        rounding = ROUNDING * max(abs(self.value), abs(other.value))
        return direction * (self.value - other.value) - rounding

    def beats(self, other: "Estimate", direction: int) -> bool:
        lead = self.lead(other, direction)
        seeds = [*self.by_seed.values(), *other.by_seed.values()]
        if lead <= 0:
            return False
        if self.parts is None or other.parts is None or any(map(np.any, seeds)):
            return lead > self.margin_over(other)
        # One speaker on whom the worse model collapses would widen Student's margin past the lead.
        leads = direction * (self.parts - other.parts)
        swapped = np.abs(_signs(len(leads)) @ leads)
        return bool(np.mean(swapped >= min(lead, leads.sum() * (1 - ROUNDING))) < 1 - CONFIDENCE)


class Jackknife:
    """Leaves out one unit at a time, with every utterance that belongs to it."""

    def __init__(self, units: Sequence[Collection[int]], among: int) -> None:
        """For each utterance, its units' positions among the run's. A trial may have two."""
        self._utterances = np.repeat(np.arange(len(units)), list(map(len, units)))
        self._among = among
        flat = [unit for own in units for unit in own]
        self._tested, self._units = np.unique(flat, return_inverse=True)

    def estimate(
        self, metric: Metric, shares: Floats, task: str = "", assumed_noise: float = 0
    ) -> Estimate:
        """`shares` is [seeds, utterances, sums], as the metric measures them."""
        by_seed, mean = metric.of_sums(*shares.sum(axis=1).T), shares.mean(axis=0)
        value, seeds, totals = float(by_seed.mean()), len(by_seed), mean.sum(axis=0)[:, None]
        own = np.array([np.bincount(self._units, each[self._utterances]) for each in mean.T])
        weights = own[-1] / totals[-1]
        rest = np.where(weights < 1 - ROUNDING, totals - own, totals)
        shifts = metric.of_sums(*totals) - metric.of_sums(*rest)
        counted, effective = np.count_nonzero(weights), effective_count(weights)
        by_unit = np.zeros(self._among)
        by_unit[self._tested] = shifts * math.sqrt((counted - 1) / counted)
        errors = (by_seed - value) / math.sqrt(seeds * (seeds - 1) or 1)
        can_swap = len(self._units) == len(mean) and {effective, len(weights)} <= _SWAPPED_UNITS
        return Estimate(
            value,
            by_unit,
            effective,
            {task: errors if seeds > 1 else np.array([assumed_noise])},
            value * weights + shifts * (1 - weights) if can_swap else None,
        )


def effective_count(weights: Floats) -> int:
    """Kish's: units with unequal shares of the test tell less than as many equal ones."""
    return math.floor(float(weights.sum() ** 2 / (weights @ weights)) + 1e-6)


def standings(
    estimates: Mapping[str, Estimate],
    direction: int,
    bounds: tuple[float, float] = (-math.inf, math.inf),
    unlearned: Collection[str] = (),
) -> list[Standing]:
    """Best first. A probe that is not shown to have learned beats no other, whatever its figure."""
    models = sorted(estimates, key=lambda m: (estimates[m].shortfall(direction), m))
    wins = {
        (model, other)
        for place, model in enumerate(models)
        for other in models[place + 1 :]
        if model not in unlearned and estimates[model].beats(estimates[other], direction)
    }
    return [
        Standing(
            model=model,
            value=estimates[model].value,
            interval=estimates[model].interval(bounds),
            rank=1 + sum((other, model) in wins for other in models),
            tied_with=[
                other
                for other in models
                if other != model and wins.isdisjoint([(model, other), (other, model)])
            ],
        )
        for model in models
    ]


def _margin(by_unit: Floats, units: int, by_seed: list[Floats], tail: float = TAIL) -> float:
    """Each source has its own quantile (Banerjee's rule), which holds whichever is the larger."""
    squared = student_t(max(units - 1, 1), tail) ** 2 * float(by_unit @ by_unit)
    parts = [(float(each @ each), len(each) - 1 or ASSUMED_FREEDOM) for each in by_seed]
    if variance := sum(part for part, _ in parts):
        freedom = 1 / sum((part / variance) ** 2 / own for part, own in parts)  # Satterthwaite's
        if any(len(each) == 1 for each in by_seed):  # The same assumption twice is no surer.
            freedom = min(freedom, ASSUMED_FREEDOM)
        squared += student_t(math.floor(freedom + 1e-6), tail) ** 2 * variance
    return math.sqrt(squared)


@cache
def _signs(units: int) -> Floats:
    """Ways to swap two models' results, unit by unit. numpy promises these bits for ever."""
    bits = np.random.PCG64(0).random_raw((_SWAPS, units)) >> np.uint64(63)
    return 2.0 * bits - 1


@cache
def student_t(freedom: int, tail: float = TAIL) -> float:
    """Rounded, since archives must recompute for ever and SciPy's last digits move."""
    from scipy.special import stdtrit

    return round(float(stdtrit(freedom, 1 - tail)), 6)
