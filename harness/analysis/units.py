"""What a task tested independently, and so how much its figures can bear."""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Self

import numpy as np

from harness.analysis.uncertainty import Floats, Jackknife, effective_count
from harness.contract.probes import Output
from harness.results.tasks import TaskRecord
from harness.tasks.metrics import Metric

# An utterance's units. A mixture or a trial may have two.
UnitNames = tuple[str, ...]


def units_of(task: str, record: TaskRecord, utterances: Sequence[str]) -> list[UnitNames]:
    """What the split kept together, or else the speakers, or else each utterance alone."""
    source = task if record.is_own else record.sources[0].corpus if record.sources else ""

    def units(name: str) -> UnitNames:
        kept = [record.groups[name]] if name in record.groups else record.speakers.get(name, [])
        return tuple(sorted({f"{source} speaker {each}" for each in kept})) or _alone(task, name)

    found = list(map(units, utterances))
    # Leaving out one that is heard throughout would leave nothing.
    is_one = set(found[0]).intersection(*found)
    return [_alone(task, name) for name in utterances] if is_one else found


def jackknives(tasks: Sequence[list[UnitNames]]) -> list[Jackknife]:
    """Tasks that share speakers share their errors too, which matters to the score."""
    everyone = sorted({name for task in tasks for units in task for name in units})
    positions = {name: position for position, name in enumerate(everyone)}
    return [
        Jackknife([[positions[name] for name in units] for units in task], len(everyone))
        for task in tasks
    ]


def _alone(task: str, utterance: str) -> UnitNames:
    return (f"{task} utterance {utterance}",)


@dataclass(frozen=True)
class SampleSize:
    """Effective counts, by the deciding metric's weights."""

    units: int
    # A unit's utterances of one label, which may all be right or all be wrong for one reason.
    cells: int
    # Utterances; but a unit that has only one label gives one answer, however often.
    answers: int

    @classmethod
    def of(
        cls, record: TaskRecord, outputs: Sequence[Output], units: list[UnitNames], weights: Floats
    ) -> Self:
        if len(set(record.groups.values())) == 1:
            units = [("the only group",)] * len(units)

        def count(keys: Iterable[Hashable], weights: Floats = weights) -> int:
            numbers: dict[Hashable, int] = {}
            places = [numbers.setdefault(key, len(numbers)) for key in keys]
            return effective_count(np.bincount(places, weights).astype(float))

        labels = (each.reference or each.values.get("truth", each.id) for each in outputs)
        cells = list(zip(units, labels, strict=True))
        last = dict(cells)
        mixed = {own for own, label in cells if label != last[own]}
        answers = (at if own in mixed else own for at, own in enumerate(units))
        heard = count(chain(*units), weights.repeat(list(map(len, units))))
        return cls(heard, count(cells), count(answers))

    def least_margin(self, metric: Metric) -> float:
        return least_margin(metric, self.answers)


def least_margin(metric: Metric, answers: int) -> float:
    """The rule of three: answers that are all right do not show that none can be wrong."""
    return 300 / answers if metric.counts_answers else 0
