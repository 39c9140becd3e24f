"""Noisy speech and two-speaker mixtures at set levels, for corpora that have only clean speech."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from harness.contract.audio import SAMPLE_RATE
from harness.corpora.clips import Clip, cut_to_shortest, with_sum
from harness.corpora.decode import Samples, decode, decode_excerpt, utterance_header
from harness.errors import InputError

_EXCERPT_SECONDS = 30
_PEAK = 0.99
# Without a floor, steeply coloured noise would spend its energy below hearing.
_LOWEST_HZ = 100


@dataclass(frozen=True)
class RecordedNoise:
    kind = "RecordedNoise"
    path: Path
    position: float

    def render(self, length: int) -> Samples:
        # Collections of sound events pad their clips with digital silence.
        excerpt = np.trim_zeros(decode_excerpt(self.path, self.position, _EXCERPT_SECONDS))
        return _at_level(_looped(excerpt, self.position, length), 0, self.path)


@dataclass(frozen=True)
class Babble:
    kind = "Babble"
    paths: tuple[Path, ...]
    positions: tuple[float, ...]

    def render(self, length: int) -> Samples:
        voices = [
            _looped(_at_level(decode(path), 0, path), position, length)
            for path, position in zip(self.paths, self.positions, strict=True)
        ]
        return _at_level(np.sum(voices, axis=0), 0, self.paths[0])


@dataclass(frozen=True)
class ColouredNoise:
    """Power falls as frequency ** -slope, and the level swells `swell_hz` times a second."""

    kind = "ColouredNoise"
    seed: int
    slope: float
    swell_hz: float

    def render(self, length: int) -> Samples:
        # Only RandomState promises the same numbers in every release of numpy.
        spectrum = np.fft.rfft(np.random.RandomState(self.seed).standard_normal(length))
        hertz = np.maximum(np.fft.rfftfreq(length, 1 / SAMPLE_RATE), _LOWEST_HZ)
        swell = 1 + 0.5 * np.sin(2 * np.pi * self.swell_hz * np.arange(length) / SAMPLE_RATE)
        shaped = np.fft.irfft(spectrum * hertz ** (-self.slope / 2), length)
        noise = np.asarray(shaped * swell, np.float32)
        return noise / np.float32(_rms(noise))


# Each renders at an RMS of 1.
Noise = RecordedNoise | Babble | ColouredNoise


@dataclass(frozen=True)
class NoisySpeech(Clip):
    kind = "NoisySpeech"
    path: Path
    longest: int
    noise: Noise
    snr_db: float

    def size(self) -> int:
        return 2 * min(self.longest, utterance_header(self.path).samples)

    def render(self) -> Samples:
        speech = decode(self.path)[: self.longest]
        gain = _audible_rms(speech, self.path) * 10 ** (-self.snr_db / 20)
        return _unclipped(np.stack([speech + gain * self.noise.render(len(speech)), speech]))


@dataclass(frozen=True)
class LevelMixture(Clip):
    """Sources cut to the shortest, and each set to an RMS level in dBFS."""

    kind = "LevelMixture"
    paths: tuple[Path, ...]
    longest: int
    levels_db: tuple[float, ...]

    def size(self) -> int:
        lengths = [utterance_header(path).samples for path in self.paths]
        return (1 + len(self.paths)) * min(self.longest, *lengths)

    def render(self) -> Samples:
        sources = cut_to_shortest([decode(path)[: self.longest] for path in self.paths])
        levelled = list(map(_at_level, sources, self.levels_db, self.paths))
        return _unclipped(with_sum(np.stack(levelled)))


def _looped(samples: Samples, position: float, length: int) -> Samples:
    start = int(position * len(samples))
    return np.resize(np.roll(samples, -start), length)


def _rms(samples: Samples) -> float:
    return float(np.sqrt(np.mean(np.square(samples, dtype=np.float64))))


def _audible_rms(samples: Samples, path: Path) -> float:
    if not samples.any():
        raise InputError(f"{path} is silent where it would be mixed.", "Remove it.")
    return _rms(samples)


def _at_level(samples: Samples, level_db: float, path: Path) -> Samples:
    return samples * np.float32(10 ** (level_db / 20) / _audible_rms(samples, path))


def _unclipped(tracks: Samples) -> Samples:
    return tracks * np.float32(min(1, _PEAK / float(np.abs(tracks).max())))
