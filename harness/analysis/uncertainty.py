"""Intervals and leads, beyond the noise of the tested speakers and that of training."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache

import numpy as np
from numpy.typing import NDArray

from harness.results.quality import Interval, Standing

Floats = NDArray[np.float64]

CONFIDENCE = 0.95
# A lead smaller than this is rounding, which differs between machines.
ROUNDING = 1e-9
# An assumed spread between seeds is itself unsure: about as if five seeds had shown it.
ASSUMED_FREEDOM = 4
# With fewer speakers there are too few ways to swap them; with more, Student's test does as well.
_SWAPPED_SPEAKERS = frozenset(range(12, 501))
_SWAPS = 4096


@dataclass(frozen=True)
class Estimate:
    """A figure and its errors. The errors are linear in the figure, so estimates can be summed."""

    value: float
    # What each of the run's speakers adds to the error. Its squares add up to the variance.
    by_speaker: Floats
    speakers: int
    # By task: the same for each seed, or with one seed the assumed error.
    by_seed: Mapping[str, Floats] = field(default_factory=dict)
    # Each speaker's part of a single metric, if no utterance has two speakers.
    parts: Floats | None = None

    def scaled(self, factor: float, offset: float) -> "Estimate":
        by_seed = {task: factor * errors for task, errors in self.by_seed.items()}
        return Estimate(
            factor * (self.value + offset), factor * self.by_speaker, self.speakers, by_seed
        )

    def __add__(self, other: "Estimate") -> "Estimate":
        shared = {t: e + other.by_seed[t] for t, e in self.by_seed.items() if t in other.by_seed}
        return Estimate(
            self.value + other.value,
            self.by_speaker + other.by_speaker,
            min(self.speakers, other.speakers),
            {**self.by_seed, **other.by_seed, **shared},
        )

    @property
    def as_trained(self) -> "Estimate":
        """Of these very probes, not of what training them again might give."""
        return replace(self, by_seed={})

    def interval(self, bounds: tuple[float, float] = (-math.inf, math.inf)) -> Interval:
        margin = _margin(self.by_speaker, self.speakers, list(self.by_seed.values()))
        return Interval(
            low=max(bounds[0], self.value - margin), high=min(bounds[1], self.value + margin)
        )

    def beats(self, other: "Estimate", direction: int) -> bool:
        """The speakers are the same for both, so their errors are paired. The seeds' are not."""
        lead = direction * (self.value - other.value) - ROUNDING
        seeds = [*self.by_seed.values(), *other.by_seed.values()]
        if lead <= 0:
            return False
        if self.parts is None or other.parts is None or any(map(np.any, seeds)):
            return lead > _margin(self.by_speaker - other.by_speaker, self.speakers, seeds)
        # One speaker on whom the worse model collapses would widen Student's margin past the lead.
        swapped = np.abs(_signs(len(self.parts)) @ (self.parts - other.parts))
        return bool(np.mean(swapped >= lead) < 1 - CONFIDENCE)


class Jackknife:
    """Leaves out one speaker at a time, with every utterance in which that speaker is heard."""

    def __init__(self, speakers: Sequence[Collection[int]], among: int) -> None:
        """For each utterance, its speakers' positions among the run's."""
        self._utterances = np.repeat(np.arange(len(speakers)), list(map(len, speakers)))
        self._speakers = np.array([speaker for heard in speakers for speaker in heard])
        self._among, self._heard = among, np.unique(self._speakers)

    def estimate(self, shares: Floats, task: str, assumed_noise: float) -> Estimate:
        """`shares` is [seeds, utterances, 2]: of a ratio's numerator and of its denominator."""
        by_seed = shares[..., 0].sum(axis=1) / shares[..., 1].sum(axis=1)
        value, seeds = float(by_seed.mean()), len(by_seed)
        above, below = (
            np.bincount(self._speakers, part[self._utterances], self._among)
            for part in shares.mean(axis=0).T
        )
        rest = shares[..., 1].sum() / seeds - below
        shifts = np.divide(above - value * below, rest, out=np.zeros(self._among), where=rest > 0)
        speakers = np.count_nonzero(below)
        # Speakers with unequal shares of the test tell less than as many equal ones.
        effective = math.floor(below.sum() ** 2 / (below @ below) + 1e-6)
        errors = (by_seed - value) / math.sqrt(seeds * (seeds - 1) or 1)
        can_swap = (
            len(self._speakers) == shares.shape[1]
            and {effective, len(self._heard)} <= _SWAPPED_SPEAKERS
        )
        return Estimate(
            value,
            shifts * math.sqrt((speakers - 1) / speakers),
            effective,
            {task: errors if seeds > 1 else np.array([assumed_noise])},
            above[self._heard] / below.sum() if can_swap else None,
        )


def standings(
    estimates: Mapping[str, Estimate],
    direction: int,
    bounds: tuple[float, float] = (-math.inf, math.inf),
    learned_nothing: Collection[str] = (),
) -> list[Standing]:
    """Best first. A probe that learned nothing beats no other, whatever its figure."""
    models = sorted(estimates, key=lambda m: (-direction * round(estimates[m].value, 9), m))
    wins = {
        (model, other)
        for place, model in enumerate(models)
        for other in models[place + 1 :]
        if model not in learned_nothing and estimates[model].beats(estimates[other], direction)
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


def _margin(by_speaker: Floats, speakers: int, by_seed: list[Floats]) -> float:
    """Each source has its own quantile (Banerjee's rule), which holds whichever is the larger."""
    squared = student_t(max(speakers - 1, 1)) ** 2 * float(by_speaker @ by_speaker)
    parts = [(float(each @ each), len(each) - 1 or ASSUMED_FREEDOM) for each in by_seed]
    if variance := sum(part for part, _ in parts):
        freedom = 1 / sum((part / variance) ** 2 / own for part, own in parts)  # Satterthwaite's
        if any(len(each) == 1 for each in by_seed):  # The same assumption twice is no surer.
            freedom = min(freedom, ASSUMED_FREEDOM)
        squared += student_t(math.floor(freedom + 1e-6)) ** 2 * variance
    return math.sqrt(squared)


@cache
def _signs(speakers: int) -> Floats:
    """Ways to swap two models' results, speaker by speaker. numpy promises these bits for ever."""
    bits = np.random.PCG64(0).random_raw((_SWAPS, speakers)) >> np.uint64(63)
    return 2.0 * bits - 1


@cache
def student_t(freedom: int, tail: float = (1 - CONFIDENCE) / 2) -> float:
    """Rounded, since archives must recompute for ever and SciPy's last digits move."""
    from scipy.special import stdtrit

    return round(float(stdtrit(freedom, 1 - tail)), 6)
