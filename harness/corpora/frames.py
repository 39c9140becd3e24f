"""FFmpeg's samples as floats with full scale at 1."""

from typing import Any

import av
import numpy as np
from av.audio.frame import format_dtypes
from numpy.typing import NDArray

_HUGE = 1e30


def as_floats(frame: av.AudioFrame) -> NDArray[np.float32]:
    """[channels, frames]. PyAV's `to_ndarray` costs more than decoding does."""
    kind = np.dtype(format_dtypes[frame.format.name])
    planes: tuple[Any, ...] = frame.planes  # PyAV's stubs do not say that they are buffers.
    values: NDArray[Any]
    if len(planes) > 1:
        values = np.array([np.frombuffer(plane, kind, frame.samples) for plane in planes])
    else:
        channels = frame.layout.nb_channels
        values = np.frombuffer(planes[0], kind, channels * frame.samples).reshape(-1, channels).T
    if kind == np.float64:  # A cast would warn of values that are too large.
        values = np.clip(values, -_HUGE, _HUGE)
    floats = values.astype(np.float32)
    if kind.kind != "f":
        floats *= 2.0 ** (1 - 8 * kind.itemsize)
    return floats - 1 if kind.kind == "u" else floats
