"""Whether a signal can be measured, and its SI-SDR."""

import math
from itertools import permutations

import numpy as np
from numpy.typing import NDArray

Signal = NDArray[np.float32]

_EPSILON = 1e-8
LOWEST_SI_SDR = 10 * math.log10(_EPSILON)


class UnmeasurableError(Exception):
    """Says why a pair of signals has no value."""


def require_sound(signal: Signal, role: str) -> None:
    if not np.isfinite(signal).all():
        raise UnmeasurableError(f"the {role} is not finite")
    if signal.min() == signal.max():
        raise UnmeasurableError(f"the {role} is silent")


def si_sdr(clean: Signal, heard: Signal) -> float:
    """In dB, with the means removed. Never below LOWEST_SI_SDR, which is what silence gets."""
    if not np.isfinite(heard).all():
        return LOWEST_SI_SDR
    reference, estimate = (each - each.mean(dtype=np.float64) for each in (clean, heard))
    # Sums rather than dot products, whose rounding depends on the number of BLAS threads.
    target = reference * (reference * estimate).sum() / (np.square(reference).sum() + _EPSILON)
    ratio = np.square(target).sum() / (np.square(estimate - target).sum() + _EPSILON)
    return 10 * math.log10(ratio + _EPSILON)


def si_sdr_improvement(sources: Signal, mixture: Signal, estimates: Signal) -> float:
    """Averaged over the sources, [sources, samples], under the best assignment of estimates."""
    best = max(sum(map(si_sdr, sources, order)) for order in permutations(estimates))
    return (best - sum(si_sdr(source, mixture) for source in sources)) / len(sources)
