"""Axes with round ticks."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace

# A narrow chart labels only every other tick.
MOST_TICKS = 6


@dataclass(frozen=True)
class Axis:
    title: str
    low: float
    high: float
    ticks: dict[float, str]
    log: bool = False

    def place(self, value: float) -> float:
        """Where a value lies, in percent of the axis."""
        if self.log:
            return round(100 * math.log(value / self.low) / math.log(self.high / self.low), 2)
        return round(100 * (value - self.low) / (self.high - self.low), 2)


def linear_axis(title: str, values: Iterable[float]) -> Axis:
    low, high = _extent(list(values))
    margin = (high - low) / 25
    low, high = low - margin * (low != 0), high + margin
    unit = 10.0 ** math.floor(math.log10((high - low) / MOST_TICKS))
    step = next(unit * m for m in (1, 2, 5, 10) if (high - low) / (unit * m) < MOST_TICKS)
    ticks = [n * step for n in range(math.ceil(low / step), math.floor(high / step) + 1)]
    return Axis(title, low, high, {tick: short(tick, 6) for tick in ticks})


def whole_axis(title: str, values: Iterable[float]) -> Axis:
    axis = linear_axis(title, [0, 1, *values])
    return replace(axis, ticks={at: label for at, label in axis.ticks.items() if "." not in label})


def cost_axis(title: str, values: Iterable[float]) -> Axis:
    """Logarithmic where costs differ more than tenfold."""
    costs = list(values)
    if not 0 < 10 * min(costs) < max(costs):
        return linear_axis(title, [0, *costs])
    low, high = min(costs) / 1.5, max(costs) * 1.5
    powers = range(math.ceil(math.log10(low)), math.floor(math.log10(high)) + 1)
    ticks = [10.0**power for power in powers[:: math.ceil(len(powers) / MOST_TICKS)]]
    if len(ticks) == 1:
        ticks.append(3 * ticks[0] if 3 * ticks[0] <= high else 0.3 * ticks[0])
    return Axis(f"{title}, log scale", low, high, {tick: short(tick) for tick in ticks}, log=True)


def short(value: float, digits: int = 3) -> str:
    """1665522780160 is '1.67 T'."""
    rounded = float(f"{value:.{digits}g}")
    for power, prefix in ((18, "E"), (15, "P"), (12, "T"), (9, "G"), (6, "M")):
        if abs(rounded) >= 10**power:
            return f"{rounded / 10**power:g} {prefix}"
    return f"{rounded / 1000:g} k" if abs(rounded) >= 10_000 else f"{rounded:zg}"


def _extent(values: list[float]) -> tuple[float, float]:
    low, high = min(values), max(values)
    # Differences too small for a tick's label to show are drawn as none.
    if math.isclose(low, high, rel_tol=1e-4, abs_tol=1e-100):
        room = abs(low) / 10 if abs(low) > 1e-99 else 0.1
        return (0 if 0 <= low < room else low - room), high + room
    return low, high
