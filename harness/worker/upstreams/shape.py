"""Measures an upstream's layer count, width and stride."""

from bisect import bisect_right
from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import torch

from harness.contract.audio import SAMPLE_RATE
from harness.errors import InputError

# 7.2 s: a whole number of frames at every usual stride, and enough to tell 320 from 321.
_USUAL_SPAN = 115_200
# For a stride that is no whole number of samples, as after resampling.
_LONG_SPAN = 29 * SAMPLE_RATE


class Shape(NamedTuple):
    layers: int
    width: int
    stride: int


def measure_shape(forward: Callable[[int], list[torch.Size]]) -> Shape:
    """`forward` gives the shapes of the states for a waveform of so many samples."""
    first = forward(SAMPLE_RATE)
    layers, (_, frames, width) = len(first), first[0]

    @cache
    def frames_gained(span: int) -> int:
        longer = forward(SAMPLE_RATE + span)
        stalled = span >= _USUAL_SPAN and longer[0][1] <= frames
        if (len(longer), longer[0][2]) != (layers, width) or stalled:
            raise InputError(
                f"The model gives {layers} states of shape {list(first[0])} for {SAMPLE_RATE} "
                f"samples, and {len(longer)} of shape {list(longer[0])} for {SAMPLE_RATE + span}.",
                "States must be [1, frames, width]: more audio adds frames and changes nothing "
                "else.",
            )
        return longer[0][1] - frames

    return Shape(layers, width, _stride(frames_gained))


def _stride(frames_gained: Callable[[int], int]) -> int:
    """The samples from one frame to the next. A pass is dear, so the usual strides take two."""
    gained = frames_gained(_USUAL_SPAN)
    guess, remainder = divmod(_USUAL_SPAN, gained)
    # The neighbouring strides would have gained a whole frame more or less.
    if not remainder and gained > guess and frames_gained(guess) == 1:
        return guess

    def next_step(start: int, reach: int) -> int:
        """The shortest span beyond `start` that has more frames, which is likely `reach` on."""
        level = frames_gained(start) if start else 0
        low, high = start, start + max(reach, 1)
        while frames_gained(high) <= level and high < _LONG_SPAN:
            low, high = high, min(2 * high - start, _LONG_SPAN)
        if frames_gained(high - 1) <= level:
            return high
        return bisect_right(range(high), level, low + 1, key=frames_gained)

    step = next_step(0, guess)
    period = next_step(step, guess) - step
    # More than one, in a model that pads to whole chunks.
    frames = frames_gained(step + period) - frames_gained(step)
    if frames > 0 and gained == frames_gained(step) + (_USUAL_SPAN - step) // period * frames:
        return round(period / frames)
    return round(_LONG_SPAN / frames_gained(_LONG_SPAN))
