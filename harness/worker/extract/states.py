"""One utterance's states: computed, checked, and put in the form in which they are stored."""

from contextlib import nullcontext
from threading import Lock

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.jit._fuser import optimized_execution

from harness.contract.audio import SAMPLE_RATE, Utterance
from harness.contract.features import ExtractJob
from harness.errors import HarnessError, InputError, lack_of_memory
from harness.worker.upstreams.shape import Shape, measure_shape
from harness.worker.upstreams.upstream import Upstream, noise

# Above the variance that float32's rounding gives a constant frame, by a wide margin.
_RELATIVE_EPSILON = 1e-10


class Extractor:
    def __init__(self, upstream: Upstream, job: ExtractJob) -> None:
        self.upstream, self.job = upstream, job
        # On a CPU, passes take turns by themselves.
        self._model_lock = Lock() if job.device == "cuda" else nullcontext()
        first = self._run(noise())
        self.shape = (
            Shape(len(first), first[0].shape[2], job.stride)
            if job.stride
            else measure_shape(lambda samples: [s.shape for s in self._run(noise(samples))])
        )
        self.scales = self._measure_scales(torch.cat(first))
        # A single state is not layer-normed, and may span more decades than float16 does.
        is_bounded = self.shape.layers > 1 or job.model.is_fbank
        self.stored_type = torch.half if job.form == "normalised" and is_bounded else torch.float

    def require_no_memory(self) -> None:
        """State kept between calls would make features depend on the order of the utterances."""
        first, second = (torch.cat(self._run(noise())) for _ in range(2))
        rounding = 1e-5 * first.nan_to_num(0, 0, 0).abs().amax(dim=(1, 2), keepdim=True)
        if ((first - second).abs() > rounding).any():
            raise InputError(
                "The model gives different states when it hears the same audio again.",
                "Have its forward keep nothing from one call to the next.",
            )

    def states(self, utterance: Utterance, waveform: Tensor) -> Tensor:
        """[layers, frames, width] in float32 or better, on the job's device."""
        try:
            states = torch.cat(self._run(waveform))
        except (RuntimeError, ValueError, AssertionError, IndexError, InputError) as error:
            if lack := lack_of_memory(error, f" on {_with_length(utterance)}"):
                raise lack from None
            # Measuring the shape showed that the model takes a second of audio.
            if utterance.samples < SAMPLE_RATE:
                raise _too_short(utterance) from error
            raise
        layers, frames, width = states.shape
        if frames == 0:
            raise _too_short(utterance)
        if (layers, width) != self.shape[:2]:
            raise InputError(
                f"The model gives {layers} states of width {width} for {utterance.id}, but "
                f"{self.shape.layers} of width {self.shape.width} for other audio.",
                "It must return the same layers for every utterance.",
            )
        return states.to(torch.promote_types(states.dtype, torch.float32))

    def normalised_states(self, waveform: Tensor) -> Tensor:
        return _layer_norm(torch.cat(self._run(waveform)).float())

    def stored_form(self, utterance: Utterance, states: Tensor) -> tuple[Tensor | None, Tensor]:
        """The frames to store, if any, and the time average, both on the CPU."""
        scales = self.scales.to(states)
        pooled = pool(states, scales).float().cpu()
        if not pooled.isfinite().all():  # One NaN or infinity spoils its column's mean.
            # Normalising over time divides by zero when there is a single frame.
            raise _too_short(utterance) if states.shape[1] == 1 else _not_finite(utterance, pooled)
        if self.job.form == "pooled":
            return None, pooled
        if self.job.form == "raw":
            return states.float().cpu(), pooled
        frames = normalise(states, scales, self.shape.layers)
        return frames.to(self.stored_type).cpu(), pooled

    def _measure_scales(self, states: Tensor) -> Tensor:
        """The size of each state for a fixed sound, so that no utterance affects another."""
        if self.job.form == "raw" or self.job.model.is_fbank:
            return torch.ones(self.shape.layers)
        states = states.cpu().double()
        if len(states) > 1:  # Layer norm will take each frame's mean away.
            states = states - states.mean(dim=2, keepdim=True)
        sizes = states.square().mean(dim=(1, 2)).sqrt()
        return sizes.where(sizes.isfinite() & (sizes > 0), 1)

    def _run(self, waveform: Tensor) -> list[Tensor]:
        # TorchScript would switch to fused kernels, which round differently, after a few calls.
        with self._model_lock, torch.inference_mode(), optimized_execution(False):
            # A model that draws numbers, to dither for instance, gets the same ones in any process.
            torch.manual_seed(self.job.seed)
            states: list[Tensor] = self.upstream(waveform.to(self.job.device))
        return states


def pool(states: Tensor, scales: Tensor) -> Tensor:
    """What POOLED_FILE holds of these states. An export computes the same."""
    return states.mean(dim=1) / scales[:, None]


def normalise(states: Tensor, scales: Tensor, layers: int) -> Tensor:
    """The normalised form of some states of a model that has so many."""
    return _layer_norm(states) if layers > 1 else states / scales[:, None]


def _layer_norm(states: Tensor) -> Tensor:
    """With an epsilon that follows each frame's own size. torch's would flatten a faint state."""
    peaks = torch.maximum(states.amax(-1, keepdim=True), -states.amin(-1, keepdim=True))
    levelled = states / peaks.clamp(min=torch.finfo(states.dtype).tiny)
    return F.layer_norm(levelled, states.shape[-1:], eps=_RELATIVE_EPSILON)


def _with_length(utterance: Utterance) -> str:
    return f"{utterance.id} ({utterance.samples / SAMPLE_RATE:.1f} s)"


def _too_short(utterance: Utterance) -> InputError:
    return InputError(
        f"{utterance.id} is too short for this model: {utterance.samples} samples "
        f"({1000 * utterance.samples / SAMPLE_RATE:.0f} ms).",
        "Remove it from the recordings.",
    )


def _not_finite(utterance: Utterance, pooled: Tensor) -> HarnessError:
    layer = int((~pooled.isfinite()).any(dim=1).nonzero()[0])
    return HarnessError(
        f"State {layer} of {utterance.id} holds NaN or infinity.",
        "Check the checkpoint's weights, and whether the model divides by zero on silence.",
    )
