"""A mixture's spectrum in mel bands, and what a gain for each band makes of it."""

import math
from dataclasses import dataclass
from functools import cache
from typing import Self

import torch
from torch import Tensor
from torch.nn import functional as F

from harness.contract.audio import SAMPLE_RATE

HOP = 160
BANDS = 48
_WINDOW = 512
_TINY = 1e-20


@dataclass(frozen=True)
class Mixture:
    samples: Tensor
    # Complex, [frames, bins].
    spectrum: Tensor
    # [frames, bands]: the mixture's power, and each source's part in it, which add up to that.
    power: Tensor
    parts: Tensor
    # Each source's own energy.
    energies: list[float]

    @classmethod
    def of(cls, tracks: Tensor) -> Self:
        """From the mixture and then its sources, [tracks, samples]."""
        window = torch.hann_window(_WINDOW)
        spectra = torch.stft(
            tracks, _WINDOW, HOP, window=window, pad_mode="constant", return_complex=True
        ).mT
        in_phase = (spectra * spectra[0].conj()).real @ F.one_hot(_band_of_bin()).float()
        energies = torch.view_as_real(spectra[1:]).square().sum((1, 2, 3)).tolist()
        return cls(tracks[0], spectra[0].clone(), in_phase[0], in_phase[1:], energies)

    def ideal_gains(self) -> Tensor:
        """Those that come nearest to the first source: its phase-sensitive mask."""
        return (self.parts[0] / (self.power + _TINY)).clamp(0, 1)

    def spectral_si_sdr(self, gains: Tensor, source: int) -> float:
        """Nearly that of `filtered(gains)`, but with no need to make it."""
        kept = float((gains * self.parts[source]).sum()) ** 2 / (self.energies[source] + _TINY)
        distortion = max(0, float((gains.square() * self.power).sum()) - kept)
        return 10 * math.log10((kept + _TINY) / (distortion + _TINY))

    def filtered(self, gains: Tensor) -> Tensor:
        masked = (gains[:, _band_of_bin()] * self.spectrum).T
        window = torch.hann_window(_WINDOW)
        return torch.istft(masked, _WINDOW, HOP, window=window, length=len(self.samples))


@cache
def _band_of_bin() -> Tensor:
    mels = (torch.linspace(0, SAMPLE_RATE / 2, _WINDOW // 2 + 1) / 700).log1p()
    return (mels / mels[-1] * (BANDS - 1)).round().long()
