"""Separation: the gains that keep the lower of two voices.

A probe that sees one frame cannot follow an order that differs from mixture to mixture, so the
order in training is by pitch. Dev and test take whichever order is better, as is usual.
"""

import torch
from torch import Tensor

from harness.contract.audio import SAMPLE_RATE
from harness.contract.linear import LinearJob
from harness.worker.fitting.shared_progress import SharedProgress
from harness.worker.fitting.stored import Stored
from harness.worker.linear.masks import Masks

_WINDOW = 1024
# From 400 Hz down to 70 Hz.
_PERIODS = slice(SAMPLE_RATE // 400, SAMPLE_RATE // 70)


def probe(job: LinearJob, stored: Stored, progress: SharedProgress) -> Masks:
    return Masks(job, stored, progress, arrange=lower_voice_first)


def lower_voice_first(tracks: Tensor) -> Tensor:
    mixture, *sources = tracks
    return torch.stack([mixture, *sorted(sources, key=_period, reverse=True)])


def _period(voice: Tensor) -> int:
    """The median over the more periodic half of its frames, less the shortest period."""
    window = torch.hann_window(_WINDOW)
    spectrum = torch.stft(voice, _WINDOW, window=window, pad_mode="constant", return_complex=True)
    # The magnitude, unlike the power, lets no single harmonic decide.
    peaks, periods = torch.fft.irfft(spectrum.abs().T)[:, _PERIODS].max(1)
    return int(periods[peaks >= peaks.median()].median())
