"""Counts an upstream on every utterance."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, replace
from itertools import chain
from operator import attrgetter

from torch import Size, Tensor

from harness.contract.audio import SAMPLE_RATE, Length
from harness.errors import HarnessError, InputError
from harness.worker.cost.arithmetic import Arithmetic, StandInArithmetic, ValuesNeededError
from harness.worker.cost.counter import Count, counting
from harness.worker.cost.operators import tensors_in
from harness.worker.cost.weights import Weight, plain_tensors
from harness.worker.processes import count_processes, in_processes
from harness.worker.upstreams.shape import Shape, measure_shape
from harness.worker.upstreams.upstream import Upstream

_LENGTHS_AT_A_TIME = 128
_BYTES_PER_PROCESS = 10**9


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
    by_shapes = isinstance(arithmetic, StandInArithmetic)
    remember = by_shapes and upstream.is_from_library
    with (
        counting(upstream, arithmetic) as counter,
        counter.remembering_layers() if remember else nullcontext(),
    ):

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

        def count_one(length: Length) -> UtteranceCount:
            with _naming(length):
                return _without_states(length, run(waveform(length)), shape)

        # These passes also fill the model's caches, whose cost would fall on the first utterance.
        shape = measure_shape(shapes_for)
        # On stand-ins, the work follows from the length alone.
        key = attrgetter("samples" if by_shapes else "id")
        distinct = list({key(each): each for each in lengths}.values())
        counted = {}
        for each in _on_all_cores(count_one, distinct) if remember else map(count_one, distinct):
            counted[key(each.length)] = each
            report("counting", len(counted), len(distinct))
    counts = [replace(counted[key(length)], length=length) for length in lengths]
    return shape, counts, counter.origins.weights()


def _on_all_cores(
    count: Callable[[Length], UtteranceCount], lengths: list[Length]
) -> Iterator[UtteranceCount]:
    """A process takes neighbouring lengths, which give its layers the same shapes."""
    lengths = sorted(lengths, key=attrgetter("samples"))
    starts = range(0, len(lengths), _LENGTHS_AT_A_TIME)

    def count_from(start: int) -> list[UtteranceCount]:
        return list(map(count, lengths[start : start + _LENGTHS_AT_A_TIME]))

    processes = min(count_processes(_BYTES_PER_PROCESS), len(starts))
    return chain.from_iterable(in_processes(count_from, starts, processes, in_order=True))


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
