"""Labels that fit their gutter and keep clear of each other."""

from collections.abc import Iterable, Sequence
from statistics import fmean

from harness.report.escaping import one_line

LINE_HEIGHT = 16
LONGEST = 28


def clip(label: str) -> str:
    """Cut from the middle, since checkpoints' names differ at the end."""
    line = one_line(label)
    return line if len(line) <= LONGEST else f"{line[:13]}…{line[14 - LONGEST :]}"


def gutter(labels: Iterable[str]) -> int:
    """Pixels enough for the longest label, once clipped, in a wide 11-pixel font."""
    return max(sum(map(_width, clip(label))) for label in labels)


def _width(letter: str) -> int:
    if letter in " ()-./:fijlrt":
        return 5
    if letter in "MWmw%@" or not letter.isascii():
        return 11
    return 9 if letter.isupper() or letter in "#&+<=>^~" else 7


def spread(wanted: Sequence[float], height: float) -> list[float]:
    """The positions within 0 to `height` nearest to those wanted that are a line apart."""
    order = sorted(range(len(wanted)), key=wanted.__getitem__)
    # Less a line for each label above, positions need only be in order: pool those that are not.
    pools: list[list[float]] = []
    for above, index in enumerate(order):
        pools.append([wanted[index] - above * LINE_HEIGHT])
        while len(pools) > 1 and fmean(pools[-2]) > fmean(pools[-1]):
            pools[-2:] = [pools[-2] + pools[-1]]
    lowest = height - (len(wanted) - 1) * LINE_HEIGHT
    tops = [top for pool in pools for top in [min(max(fmean(pool), 0), lowest)] * len(pool)]
    placed = {index: tops[above] + above * LINE_HEIGHT for above, index in enumerate(order)}
    return [round(placed[index], 1) for index in range(len(wanted))]
