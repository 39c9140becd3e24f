"""Points and lines on two axes. Each series is named in a gutter on the right."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise, zip_longest

from harness.report.charts.axis import Axis, linear_axis, whole_axis
from harness.report.charts.labels import LINE_HEIGHT, spread

Point = tuple[float, float]

LEAST_HEIGHT = 220


@dataclass(frozen=True)
class Series:
    label: str
    # From left to right.
    points: Sequence[Point]
    colour: int = 0
    # Each point's interval, if they have such.
    ranges: Sequence[tuple[float, float]] = ()


@dataclass(frozen=True)
class Plot:
    kind = "plot"
    x: Axis
    y_title: str
    series: Sequence[Series]
    front: Sequence[Point] = ()
    ring: Point | None = None

    @cached_property
    def y(self) -> Axis:
        ends = [end for each in self.series for interval in each.ranges for end in interval]
        return linear_axis(self.y_title, [*(y for s in self.series for _, y in s.points), *ends])

    @property
    def title(self) -> str:
        return f"{self.y_title} against {self.x.title}"

    @property
    def height(self) -> int:
        return max(LEAST_HEIGHT, LINE_HEIGHT * (len(self.series) + 4))

    @cached_property
    def label_heights(self) -> list[float]:
        return spread([self.height_of(each.points[-1][1]) for each in self.series], self.height)

    @property
    def steps(self) -> list[Point]:
        """The front as a staircase: no model lies between two of its points."""
        corners = [(after[0], before[1]) for before, after in pairwise(self.front)]
        return [point for pair in zip_longest(self.front, corners) for point in pair if point]

    def height_of(self, y: float) -> float:
        return round(self.height * (1 - self.y.place(y) / 100), 1)


def by_state(title: str, series: Sequence[Series]) -> Plot:
    return Plot(whole_axis("State", (each.points[-1][0] for each in series)), title, series)


def pareto_front(points: Sequence[Point], *, higher_is_better: bool) -> list[Point]:
    """The (cost, quality) points that no other beats on one count without losing on the other."""
    sign = 1 if higher_is_better else -1
    front: list[Point] = []
    for cost, quality in sorted(points, key=lambda point: (point[0], -sign * point[1])):
        if not front or sign * quality > sign * front[-1][1]:
            front.append((cost, quality))
    return front
