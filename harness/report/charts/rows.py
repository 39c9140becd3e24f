"""Charts with one row for each model."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from harness.report.charts.axis import Axis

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


@dataclass(frozen=True)
class Profiles:
    """A value for each layer, as columns scaled to the row's largest."""

    kind = "profiles"
    title: str
    rows: Sequence[tuple[str, Sequence[float], int]]


class Shares:
    """Each whole as one bar, split into its largest parts."""

    kind = "shares"
    title = "Share of upstream_macs (%)"

    def __init__(self, wholes: Mapping[str, Mapping[str, int]]) -> None:
        self.rows = {label: _percentages(parts) for label, parts in wholes.items()}


def _percentages(parts: Mapping[str, int]) -> list[tuple[str, float]]:
    """In their own order, so that like models get like colours."""
    shown = [(name, size) for name, size in parts.items() if size]
    if len(shown) > MOST_SHARES:
        rest = sorted(shown, key=lambda part: -part[1])[MOST_SHARES - 1 :]
        shown = [part for part in shown if part not in rest]
        shown.append((f"{len(rest)} others", sum(size for _, size in rest)))
    return [(name, 100 * size / sum(parts.values())) for name, size in shown]
