"""What enhancement and separation share: masks on the log-magnitude spectrum."""

import math
from dataclasses import replace
from functools import partial

import torch
from torch import Tensor, nn

from harness.contract.probes import Example, ProbeJob
from harness.errors import InputError
from harness.worker.heads.modules import Framing, build_head, fit_frames, framing
from harness.worker.probes.sequence import sequence_learners
from harness.worker.probes.sequence_task import SequenceTask, Transform
from harness.worker.probes.trainable import Learners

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


class Masking(SequenceTask):
    """A target is log1p magnitudes, [frames, tracks, bins]: the input's, then each source's."""

    def __init__(self, job: ProbeJob, *, like: str) -> None:
        """`like` is the paper's task whose STFT and head it takes."""
        super().__init__(job)
        self._like = like
        self.stft = framing(like, self.stored.stride)
        for example in (*job.train, *job.dev, *job.test):
            self._check_alignment(example)

    def learners(self) -> Learners:
        # The reference's own AdamW has no decay, and adds 1e-7 before the bias correction.
        return replace(sequence_learners(self), epsilon=lambda n: 1e-7 / math.sqrt(1 - 0.999**n))

    def head(self) -> nn.Module:
        return build_head(self._like, self.stored.width, stride=self.stored.stride)

    def transform(self, example: Example) -> Transform:
        frames = self.stft.frames(self.stored.samples(example))
        return partial(fit_frames, stride=self.stored.stride, hop=self.stft.hop, frames=frames)

    def _check_alignment(self, example: Example) -> None:
        stride, hop = self.stored.stride, self.stft.hop
        frames, samples = self.stored.frames(example), self.stored.samples(example)
        gap = abs(frames * stride - self.stft.frames(samples) * hop)
        # A front end's window costs the same few samples however short its stride is.
        # A stride that is no whole number was rounded, which adds up over the frames.
        if gap > _LARGEST_GAP_FRAMES * max(stride, 160) + frames:
            raise InputError(
                f"{example.id} has {samples} samples, but the model gave {frames} frames at a "
                f"stride of {stride}, so they cannot be aligned with its spectrum.",
                "Masks need frames that cover the recording evenly. Cut any padding off in an "
                "adapter, or choose the other tasks with --tasks.",
            )
