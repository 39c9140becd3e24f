"""Charts of horizontal bars."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from harness.report.charts.axis import Axis, linear_axis

MOST_SHARES = 6


@dataclass(frozen=True)
class Bar:
    label: str
    value: float
    text: str
    colour: int | None = 0


@dataclass(frozen=True)
class Bars:
    kind = "bars"
    axis: Axis
    bars: Sequence[Bar]

    @property
    def title(self) -> str:
        return self.axis.title


def shares(title: str, parts: Mapping[str, int]) -> Bars:
    """The largest parts in their own order, and the rest as one."""
    shown = [(name, size) for name, size in parts.items() if size]
    if len(shown) > MOST_SHARES:
        rest = sorted(shown, key=lambda part: -part[1])[MOST_SHARES - 1 :]
        shown = [part for part in shown if part not in rest]
        shown.append((f"{len(rest)} others", sum(size for _, size in rest)))
    percent = {name: 100 * size / sum(parts.values()) for name, size in shown}
    bars = [Bar(name, share, f"{share:.1f}%") for name, share in percent.items()]
    return Bars(linear_axis(title, [0, 100]), bars)
