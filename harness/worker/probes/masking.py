"""What enhancement and separation share: masks on the log-magnitude spectrum."""

import math
from dataclasses import replace
from functools import partial

import torch
from torch import Tensor, nn

from harness.contract.probes import Example, ProbeJob
from harness.worker.heads.modules import Framing, build_head, fit_frames, framing
from harness.worker.probes.sequence import sequence_learners
from harness.worker.probes.sequence_task import SequenceTask, Transform
from harness.worker.probes.trainable import Learners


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
            spanned = self.stft.frames(self.stored.samples(example)) * self.stft.hop
            self.stored.require_even_frames(example, spanned)

    def learners(self) -> Learners:
        # The reference's own AdamW has no decay, and adds 1e-7 before the bias correction.
        return replace(sequence_learners(self), epsilon=lambda n: 1e-7 / math.sqrt(1 - 0.999**n))

    def head(self) -> nn.Module:
        return build_head(self._like, self.stored.width, stride=self.stored.stride)

    def transform(self, example: Example) -> Transform:
        frames = self.stft.frames(self.stored.samples(example))
        return partial(fit_frames, stride=self.stored.stride, hop=self.stft.hop, frames=frames)
