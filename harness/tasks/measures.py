"""Each utterance's share of a metric.

Every metric is a ratio of two sums over utterances, so it can be split by speaker and by fold.
"""

from collections import Counter
from collections.abc import Callable, Sequence

from harness.contract.probes import Output

# The numerator's share, then the denominator's.
Share = tuple[float, float]
Measure = Callable[[Sequence[Output]], list[Share]]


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
