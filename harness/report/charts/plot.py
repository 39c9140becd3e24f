"""Points and lines on two axes. Each series is named in a gutter on the right."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise, zip_longest

from harness.report.charts.axis import Axis, linear_axis, whole_axis
from harness.report.charts.labels import LINE_HEIGHT, clip, spread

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


class Plot:
    kind = "plot"

    def __init__(
        self,
        x: Axis,
        y_title: str,
        series: Sequence[Series],
        front: Sequence[Point] = (),
        ring: Point | None = None,
    ) -> None:
        self.x = x
        self.data, self.front_data, self.ring_data = series, front, ring
        ends = [end for each in series for interval in each.ranges for end in interval]
        self.y = linear_axis(y_title, [*(y for each in series for _, y in each.points), *ends])
        self.title = f"{y_title} against {x.title}"
        self.height = max(LEAST_HEIGHT, LINE_HEIGHT * (len(series) + 4))
        self.series = [
            Series(
                clip(each.label),
                [self._place(point) for point in each.points],
                each.colour,
                [(self.height_of(low), self.height_of(high)) for low, high in each.ranges],
            )
            for each in series
        ]
        self.label_heights = spread([each.points[-1][1] for each in self.series], self.height)
        self.front = [self._place(point) for point in front]
        self.ring = ring and self._place(ring)

    @property
    def steps(self) -> list[Point]:
        """The front as a staircase: no model lies between two of its points."""
        corners = [(after[0], before[1]) for before, after in pairwise(self.front)]
        return [point for pair in zip_longest(self.front, corners) for point in pair if point]

    def height_of(self, y: float) -> float:
        return round(self.height * (1 - self.y.place(y) / 100), 1)

    def _place(self, point: Point) -> Point:
        return self.x.place(point[0]), self.height_of(point[1])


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
