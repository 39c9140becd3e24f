"""L-BFGS with a fixed budget. torch's own imports its compiler, which takes longer than a probe."""

from collections import deque
from collections.abc import Callable

from torch import Tensor

_REMEMBERED_STEPS = 8
_SHORTENING = 0.3


def minimise(
    objective: Callable[[Tensor], tuple[float, Tensor]],
    start: Tensor,
    calls: int,
    tolerance: float = 0,
) -> Tensor:
    """The objective gives its value and gradient, and should have a curvature near 1.

    It stops early once the next step promises less than `tolerance` times the value.
    """
    point, (value, gradient) = start, objective(start)
    history: deque[tuple[Tensor, Tensor]] = deque(maxlen=_REMEMBERED_STEPS)
    step, scale = -gradient, 1.0
    for _ in range(calls - 1):
        new_value, new_gradient = objective(point + step)
        if not new_value < value:
            step = step * _SHORTENING
            continue
        change = new_gradient - gradient
        if (curvature := _dot(step, change)) > 0:
            history.append((step, change))
            scale = curvature / _dot(change, change)
        else:
            scale /= _SHORTENING
        point, value, gradient = point + step, new_value, new_gradient
        step = -_newton_step(gradient, history, scale)
        if len(history) > 1 and -_dot(gradient, step) / 2 < tolerance * value:
            break
    return point


def _newton_step(gradient: Tensor, history: deque[tuple[Tensor, Tensor]], scale: float) -> Tensor:
    weights = []
    for step, change in reversed(history):
        weights.append(_dot(step, gradient) / _dot(step, change))
        gradient = gradient - weights[-1] * change
    result = scale * gradient
    for step, change in history:
        result += step * (weights.pop() - _dot(change, result) / _dot(step, change))
    return result


def _dot(first: Tensor, second: Tensor) -> float:
    return float((first * second).sum())
