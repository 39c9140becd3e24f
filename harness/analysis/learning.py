"""Whether a probe learned anything from the user's data, whose labels may be unlearnable."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Literal

from harness.analysis.uncertainty import CONFIDENCE, TAIL, Estimate, student_t
from harness.analysis.units import SampleSize
from harness.tasks.metrics import Metric

Learning = Literal["learned", "nothing", "too few to tell"]

# Each fold trains on what the others test. With nothing to learn, two alike units of one label
# then make each other right, which can double the variance that the jackknife finds.
_CROSS_VALIDATED_SPREAD = math.sqrt(2)
# A few units can agree by luck, so the variance includes so many imagined ones that gain nothing.
_IDLE_UNITS = 3
_FEWEST_UNITS_TO_SHOW_NOTHING = 5


@dataclass(frozen=True)
class Figure:
    metric: Metric
    measured: Estimate
    # That of an answer that takes no listening, where that is known.
    chance: Estimate | None
    # Without what the probe gained on confounded utterances.
    earned: Estimate


@dataclass(frozen=True)
class LearningTest:
    """One-sided, of a lead over chance."""

    size: SampleSize
    cross_validated: bool
    confounded: bool

    def verdicts(self, models: Mapping[str, list[Figure]]) -> dict[str, Learning]:
        """Of many models one is lucky, so one must first show that the labels can be learned."""
        learnable = any(self.passes(each, len(models)) for own in models.values() for each in own)

        def verdict(figures: list[Figure]) -> Learning:
            if learnable and any(map(self.passes, figures)):
                return "learned"
            return "too few to tell" if any(map(self._is_open, figures)) else "nothing"

        return {model: verdict(figures) for model, figures in models.items()}

    def passes(self, figure: Figure, among: int = 1) -> bool:
        lead, variance = _lead(figure.earned, figure)
        error = math.sqrt(variance + self._idle_share * lead**2)
        tail = (1 - CONFIDENCE) / among
        is_clear = lead > self._quantile(tail) * error or self._odds_of_guessing(figure) < tail
        return is_clear and not self._is_too_small

    def _odds_of_guessing(self, figure: Figure) -> float:
        """Where units have several labels each, a guess is right or wrong cell by cell.

        Its spread is then known, so a few speakers who differ much in how well they are understood
        still show learning, which Student's test would miss.
        """
        size, metric = self.size, figure.metric
        has_cells = size.cells >= 2 * size.units >= 2 * _FEWEST_UNITS_TO_SHOW_NOTHING
        if not (has_cells and figure.chance and metric.counts_answers and metric.direction > 0):
            return 1
        from scipy.special import betainc

        guesses = size.cells / self._spread**2
        right = guesses * figure.earned.value / 100
        return float(betainc(right, guesses - right + 1, figure.chance.value / 100))

    def hedged(self, figure: Figure, *, model_learned: bool) -> Estimate:
        """With an interval that claims no more than the test does."""
        own, metric = figure.measured, figure.metric
        held = [*own.at_least(self.size.least_margin(metric)).held, *figure.earned.ends()]
        if not (model_learned and (figure.chance is None or self.passes(figure))):
            held += replace(own, by_unit=self._spread * own.by_unit).ends()
            held += [figure.chance.value] if figure.chance else []
            held += filter(math.isfinite, metric.bounds) if self._is_too_small else []
        return replace(own, held=tuple(held))

    def _is_open(self, figure: Figure) -> bool:
        """Of one that did not pass: whether more units might well have shown learning."""
        if self.confounded or self.size.units < _FEWEST_UNITS_TO_SHOW_NOTHING:
            return True
        lead, variance = _lead(figure.measured, figure)
        margin = student_t(self.size.units - 1) * math.sqrt(variance)
        to_perfect = abs(figure.metric.best - figure.measured.value)
        return lead > 0 and (self._is_too_small or lead > margin or margin > to_perfect)

    @property
    def _is_too_small(self) -> bool:
        """Whether the imagined units alone would stretch any lead's interval back to chance."""
        return self._quantile(TAIL) ** 2 * self._idle_share >= 1

    def _quantile(self, tail: float) -> float:
        return self._spread * student_t(max(self.size.units - 1, 1), tail)

    @property
    def _idle_share(self) -> float:
        return _IDLE_UNITS / (self.size.units * self.size.cells)

    @property
    def _spread(self) -> float:
        return _CROSS_VALIDATED_SPREAD if self.cross_validated else 1


def _lead(own: Estimate, figure: Figure) -> tuple[float, float]:
    """Over chance, and its variance."""
    if figure.chance is None:
        return 0, 0
    # Pairing takes out how hard each unit is, but a constant answer's luck only adds noise.
    errors = own.by_unit, own.by_unit - figure.chance.by_unit
    return own.lead(figure.chance, figure.metric.direction), min(float(e @ e) for e in errors)
