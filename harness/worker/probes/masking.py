"""Enhancement and separation: masks on the log-magnitude spectrum."""

from functools import cache, partial
from itertools import permutations

import torch
from torch import Tensor

from harness.contract.probes import Example, Output, ProbeJob
from harness.errors import InputError
from harness.worker.heads.modules import Framing, fit_frames, framing
from harness.worker.probes.sequence_task import SequenceTask, Transform
from harness.worker.probes.signal_metrics import (
    PESQ,
    STOI,
    SpeechMetric,
    UnmeasurableError,
    require_sound,
    si_sdr_improvement,
)
from harness.worker.probes.stored import Stored

_LARGEST_GAP_FRAMES = 4


def spectra(tracks: Tensor, stft: Framing) -> Tensor:
    """From [tracks, samples] to complex [frames, tracks, bins]."""
    window = torch.hann_window(stft.window)
    return torch.stft(
        tracks, stft.fft, stft.hop, stft.window, window, pad_mode="constant", return_complex=True
    ).permute(2, 0, 1)


def synthesise(masks: Tensor, mixture: Tensor, stft: Framing) -> Tensor:
    """From masks, [frames, sources, bins], and a mixture, [samples], to [sources, samples]."""
    mixed = spectra(mixture[None], stft)
    magnitude = mixed.abs()
    masked = (masks * magnitude.log1p()).expm1() * mixed / (magnitude + 1e-10)
    window = torch.hann_window(stft.window)
    return torch.istft(
        masked.permute(1, 2, 0), stft.fft, stft.hop, stft.window, window, length=len(mixture)
    )


class _Masking(SequenceTask):
    """A target is log1p magnitudes, [frames, tracks, bins]: the input's, then each source's."""

    def __init__(self, job: ProbeJob, stored: Stored) -> None:
        super().__init__(job, stored)
        self.stft = framing(job.task, stored.stride)
        for example in (*job.train, *job.dev, *job.test):
            self._check_alignment(example)

    def transform(self, example: Example) -> Transform:
        frames = self.stft.frames(self.stored.samples(example))
        return partial(fit_frames, stride=self.stored.stride, hop=self.stft.hop, frames=frames)

    def _check_alignment(self, example: Example) -> None:
        stride, hop = self.stored.stride, self.stft.hop
        frames, samples = self.stored.frames(example), self.stored.samples(example)
        gap = abs(frames * stride - self.stft.frames(samples) * hop)
        # A front end's window costs the same few samples however short its stride is.
        if gap > _LARGEST_GAP_FRAMES * max(stride, 160):
            raise InputError(
                f"{example.id} has {samples} samples, but the model gave {frames} frames at a "
                f"stride of {stride}, so they cannot be aligned with its spectrum.",
                "SE and SS need frames that cover the recording evenly. Cut any padding off in an "
                "adapter, or leave them out with --tasks asr,sid.",
            )


class Enhancement(_Masking):
    def __init__(self, job: ProbeJob, stored: Stored) -> None:
        super().__init__(job, stored)
        self._input_value = cache(self._measure_input)

    def target(self, example: Example) -> Tensor:
        return spectra(self.stored.tracks(example), self.stft).abs().log1p()

    def loss(self, predicted: Tensor, target: Tensor) -> Tensor:
        noisy, clean = target.to(predicted.device).unbind(1)
        return (predicted[:, 0] * noisy - clean).abs().sum() / len(predicted)

    def output(self, example: Example, predicted: Tensor, *, dev: bool) -> Output:
        noisy, clean = self.stored.tracks(example)
        (estimate,) = synthesise(predicted, noisy, self.stft)
        values, problems = {}, []
        for metric in (PESQ,) if dev else (PESQ, STOI):
            label = metric.name.upper()
            try:
                values[f"input_{metric.name}"] = self._input_value(metric, example)
            except UnmeasurableError as reason:
                problems.append(f"No {label} for any model: {reason}.")
                continue
            try:
                values[metric.name] = metric.measure(clean.numpy(), estimate.numpy(), "estimate")
            except UnmeasurableError as reason:
                values[metric.name] = metric.lowest
                problems.append(f"Lowest {label}: {reason}.")
        return Output(id=example.id, values=values, problem=" ".join(problems) or None)

    def _measure_input(self, metric: SpeechMetric, example: Example) -> float:
        noisy, clean = self.stored.tracks(example).numpy()
        return metric.measure(clean, noisy, "input")


class Separation(_Masking):
    def target(self, example: Example) -> Tensor:
        tracks = spectra(self.stored.tracks(example), self.stft)
        mixed, sources = tracks[:, :1], tracks[:, 1:]
        # |S| cos(angle X - angle S), with no trigonometry. A zero bin's angle is 0.
        in_phase = (sources * torch.where(mixed == 0, 1, mixed.sgn()).conj()).real
        return torch.cat([mixed.abs(), in_phase.clamp(min=0)], dim=1).log1p()

    def loss(self, predicted: Tensor, target: Tensor) -> Tensor:
        target = target.to(predicted.device)
        estimates, sources = predicted * target[:, :1], target[:, 1:].unbind(1)
        errors = [
            (estimates - torch.stack(order, dim=1)).square().sum()
            for order in permutations(sources)
        ]
        return torch.stack(errors).min() / (len(sources) * len(predicted))

    def output(self, example: Example, predicted: Tensor, *, dev: bool) -> Output:
        tracks = self.stored.tracks(example)
        mixture, sources = tracks[0].numpy(), tracks[1:].numpy()
        try:
            for source in sources:
                require_sound(source, "reference")
            require_sound(mixture, "input")
        except UnmeasurableError as reason:
            return Output(id=example.id, problem=f"No SI-SDRi for any model: {reason}.")
        estimates = synthesise(predicted, tracks[0], self.stft).numpy()
        values = {"si_sdri": si_sdr_improvement(sources, mixture, estimates)}
        try:
            for estimate in estimates:
                require_sound(estimate, "estimate")
        except UnmeasurableError as reason:
            return Output(id=example.id, values=values, problem=f"Lowest SI-SDR: {reason}.")
        return Output(id=example.id, values=values)
