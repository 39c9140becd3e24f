"""Each utterance's share of a metric.

Every metric is a formula of a few sums over utterances, so it can be split by speaker and by fold.
"""

from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Callable, Sequence
from statistics import fmean
from typing import Any

from harness.contract.probes import Output

# What it adds to each sum. The last is its weight: zero if it does not count.
Share = tuple[float, ...]
Measure = Callable[[Sequence[Output]], list[Share]]
# Of the sums but the last, each divided by the last. They are numbers, or arrays of them.
Formula = Callable[..., Any]

# Of the labels' variance. Constant predictions then have no correlation, rather than 0 / 0.
_NO_VARIANCE = 1e-14


def ratio(numerator: str, denominator: str | None = None, scale: float = 1) -> Measure:
    """Of two recorded values. With one, its mean over the utterances that have it."""

    def share(output: Output) -> Share:
        if numerator not in output.values:
            return 0, 0
        return scale * output.values[numerator], output.values[denominator] if denominator else 1

    return lambda outputs: list(map(share, outputs))


def error_rate(unit: str) -> Measure:
    measure = ratio(f"{unit}_errors", f"{unit}s", scale=100)
    return lambda outputs: measure(list(map(without_text, outputs)))


def without_text(output: Output) -> Output:
    """A recognition output with counts in place of its transcripts, and the same error rates."""
    if output.reference is None:
        return output
    from rapidfuzz.distance.Levenshtein import distance  # Upstream families do without it.

    said, heard = output.reference.split(), (output.hypothesis or "").split()
    counts = {
        "words": len(said),
        "word_errors": distance(said, heard),
        "characters": len(" ".join(said)),
        "character_errors": distance(" ".join(said), " ".join(heard)),
    }
    return Output(id=output.id, values=output.values | counts, problem=output.problem)


def hits(outputs: Sequence[Output]) -> list[Share]:
    return [(100 * (output.hypothesis == output.reference), 1) for output in outputs]


def balanced_hits(outputs: Sequence[Output]) -> list[Share]:
    sizes = Counter(output.reference for output in outputs)
    return [
        (hit / sizes[output.reference], 1 / sizes[output.reference])
        for output, (hit, _) in zip(outputs, hits(outputs), strict=True)
    ]


def _truths_and_predictions(outputs: Sequence[Output]) -> tuple[list[float], list[float]]:
    return [o.values["truth"] for o in outputs], [o.values["prediction"] for o in outputs]


def errors(power: int) -> Measure:
    return lambda outputs: [
        (abs(o.values["prediction"] - o.values["truth"]) ** power, 1) for o in outputs
    ]


def moments(outputs: Sequence[Output]) -> list[Share]:
    return _moments(*_truths_and_predictions(outputs))


def rank_moments(outputs: Sequence[Output]) -> list[Share]:
    return _moments(*map(_ranks, _truths_and_predictions(outputs)))


def _moments(truths: list[float], predictions: list[float]) -> list[Share]:
    """In the truths' deviations from their mean, so that no offset or unit costs digits."""
    mean = fmean(truths)
    unit = fmean((each - mean) ** 2 for each in truths) ** 0.5 or 1
    xs, ys = ([(each - mean) / unit for each in side] for side in (truths, predictions))
    return [(x, y, x * x, y * y, x * y, 1) for x, y in zip(xs, ys, strict=True)]


def _ranks(values: list[float]) -> list[float]:
    ordered = sorted(values)
    return [(bisect_left(ordered, each) + bisect_right(ordered, each)) / 2 for each in values]


def correlation(x: Any, y: Any, xx: Any, yy: Any, xy: Any) -> Any:
    variances = (abs(xx - x * x) + _NO_VARIANCE) * (abs(yy - y * y) + _NO_VARIANCE)
    return (xy - x * y) / variances**0.5


def concordance(x: Any, y: Any, xx: Any, yy: Any, xy: Any) -> Any:
    """Lin's."""
    return 2 * (xy - x * y) / (abs(xx + yy - 2 * x * y) + _NO_VARIANCE)


def equal_errors(outputs: Sequence[Output]) -> list[Share]:
    """Each trial's error where misses are as common as false alarms, on the interpolated ROC."""
    trials = list(zip(*_truths_and_predictions(outputs), strict=True))
    same, different = (sorted(s for truth, s in trials if truth == kind) for kind in (1, 0))
    if not (same and different):
        return [(0, 0)] * len(trials)

    def excess_of_misses(threshold: float, rejected: Callable[[list[float], float], int]) -> float:
        return sum(rejected(each, threshold) / len(each) for each in (same, different)) - 1

    scores = sorted(same + different)
    threshold = scores[bisect_left(scores, 0.0, key=lambda s: excess_of_misses(s, bisect_right))]
    below, above = (excess_of_misses(threshold, each) for each in (bisect_left, bisect_right))

    def share(is_same: float, score: float) -> Share:
        rejected = below / (below - above) if score == threshold else score < threshold
        weight = 1 / len(same if is_same else different)
        return 100 * weight * (rejected if is_same else 1 - rejected), weight

    return [share(*trial) for trial in trials]
