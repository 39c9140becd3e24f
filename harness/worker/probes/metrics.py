"""The figure that each task's checkpoints and learning rates are chosen by."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from statistics import fmean

from harness.contract.probes import Output
from harness.errors import InputError


@dataclass(frozen=True)
class DevMetric:
    name: str
    measure: Callable[[list[Output]], float]
    lower_is_better: bool = False

    def merit(self, value: float) -> float:
        return -value if self.lower_is_better else value


def edit_distance(reference: Sequence[str], hypothesis: Sequence[str]) -> int:
    above = list(range(len(hypothesis) + 1))
    for row, wanted in enumerate(reference, 1):
        current = [row]
        for column, found in enumerate(hypothesis):
            substitution = above[column] + (wanted != found)
            current.append(min(substitution, above[column + 1] + 1, current[-1] + 1))
        above = current
    return above[-1]


def word_error_rate(outputs: list[Output]) -> float:
    pairs = [((each.reference or "").split(), (each.hypothesis or "").split()) for each in outputs]
    words = sum(len(reference) for reference, _ in pairs)
    return 100 * sum(edit_distance(*pair) for pair in pairs) / words


def accuracy(outputs: list[Output]) -> float:
    return 100 * fmean(each.hypothesis == each.reference for each in outputs)


def _mean_of(name: str) -> DevMetric:
    def measure(outputs: list[Output]) -> float:
        if values := [each.values[name] for each in outputs if name in each.values]:
            return fmean(values)
        raise InputError(
            f"No dev utterance supports {name}. The first is {outputs[0].id}: {outputs[0].problem}",
            "Use dev recordings that hold at least a second of speech.",
        )

    return DevMetric(name, measure)


DEV_METRICS: dict[str, DevMetric] = {
    "asr": DevMetric("wer", word_error_rate, lower_is_better=True),
    "sid": DevMetric("accuracy", accuracy),
    "se": _mean_of("pesq"),
    "ss": _mean_of("si_sdri"),
}
