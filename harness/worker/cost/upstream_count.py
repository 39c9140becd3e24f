"""Counts an upstream on every utterance."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace

from torch import Size, Tensor

from harness.contract.audio import SAMPLE_RATE, Length
from harness.errors import HarnessError, InputError
from harness.worker.cost.arithmetic import Arithmetic, StandInArithmetic, ValuesNeededError
from harness.worker.cost.counter import Count, counting
from harness.worker.cost.operators import tensors_in
from harness.worker.cost.weights import Weight, plain_tensors
from harness.worker.upstreams.shape import Shape, measure_shape
from harness.worker.upstreams.upstream import Upstream


@dataclass(frozen=True)
class UtteranceCount:
    length: Length
    frames: int
    count: Count


def count_upstream(
    upstream: Upstream,
    lengths: Sequence[Length],
    waveform: Callable[[Length], Tensor],
    arithmetic: Arithmetic,
    report: Callable[[str, int, int], None],
) -> tuple[Shape, list[UtteranceCount], list[Weight]]:
    if not upstream.has_weights:
        stored = upstream.state_dict().values()
        arithmetic.stand_in(part for each in tensors_in(stored) for part in plain_tensors(each))
    longest = waveform(max(lengths, key=lambda each: each.samples))[0]
    with counting(upstream, arithmetic) as counter:

        def run(audio: Tensor) -> Count:
            arithmetic.stand_in([audio])
            try:
                return counter.count(audio)
            except Exception as error:
                if isinstance(error, ValuesNeededError) or not arithmetic.skipping:
                    raise
            # Blanks are contiguous, and a model may rely on other strides. Real kernels decide.
            arithmetic.skipping = False
            return counter.count(audio)

        def shapes_for(samples: int) -> list[Size]:
            looped = longest.repeat(1, samples // len(longest) + 1)[:, :samples]
            return [state.shape for state in run(looped).output]

        # These passes also fill the model's caches, whose cost would fall on the first utterance.
        shape = measure_shape(shapes_for)
        counts = []
        by_samples: dict[int, UtteranceCount] = {}
        for length in lengths:
            # On stand-ins, the work follows from the length alone.
            if length.samples not in by_samples or not isinstance(arithmetic, StandInArithmetic):
                with _naming(length):
                    count = run(waveform(length))
                    by_samples[length.samples] = _without_states(length, count, shape)
            counts.append(replace(by_samples[length.samples], length=length))
            report("counting", len(counts), len(lengths))
    return shape, counts, counter.origins.weights()


def _without_states(length: Length, count: Count, shape: Shape) -> UtteranceCount:
    layers, (_, frames, width) = len(count.output), count.output[0].shape
    if frames == 0 or (layers, width) != (shape.layers, shape.width):
        raise InputError(
            f"It gave {layers} states of {frames} frames and width {width}.",
            f"Every utterance must give {shape.layers} states of width {shape.width}.",
        )
    return UtteranceCount(length, frames, replace(count, output=None))


@contextmanager
def _naming(length: Length) -> Iterator[None]:
    """The model has run on a second of audio and more, so a failure now is the utterance's."""
    try:
        yield
    except (ValuesNeededError, MemoryError):
        raise
    except Exception as error:
        cause, remedy = f"{type(error).__name__}: {error}", "Leave it out, or cut it into parts."
        if isinstance(error, HarnessError):
            if not isinstance(error, InputError):
                raise
            cause, remedy = error.cause, error.remedy
        if length.samples < SAMPLE_RATE:
            raise InputError(
                f"Utterance '{length.id}' is too short for this model: it has {length.samples} "
                f"samples at 16 kHz. {cause}",
                "Leave it out, or use a longer recording.",
            ) from error
        raise InputError(
            f"The model fails on utterance '{length.id}' ({length.samples / SAMPLE_RATE:.1f} s). "
            f"{cause}",
            remedy,
        ) from error
