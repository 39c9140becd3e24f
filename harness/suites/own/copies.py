"""Finds clips that are one sound at another volume, rate or encoding, or with other silence."""

import json
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from harness.basics.hashing import file_digest, value_digest
from harness.basics.terminal import progress_bar
from harness.contract.audio import SAMPLE_RATE
from harness.corpora.clips import Clip, rendered
from harness.corpora.decode import Samples
from harness.corpora.faults import all_faults_named
from harness.store.entries import Store
from harness.suites.own.items import Item

_WINDOW, _HOP = 512, 128
_MOST_SAMPLES = 60 * SAMPLE_RATE
# In twos from 125 Hz to 2,125 Hz, which every codec and telephone keeps best.
_BINS, _BANDS = slice(4, 68), 32
# In standard deviations from the centre of the sound. Its edges are left out: trimming moves them.
_MOMENTS = np.linspace(-1.4, 1.4, 10)
_MOMENT_WIDTH = 0.14
# Of the greatest amplitude, and of the mean power: what is weaker may be trimmed or coded away.
_SILENCE, _FLOOR = 0.1, 0.01
# Steady tones of one pitch are alike without being copies.
_LEAST_CHANGE = 1e-4
# One speaker's takes of a digit correlate at up to 0.96, and those of a sentence at up to 0.86.
_LEAST_CORRELATION = 0.98
# Copies last equally long, so each clip is compared only with so many of the nearest in length.
_NEIGHBOURS, _BLOCK = 4096, 512


def copy_pairs(items: Sequence[Item], store: Store) -> list[tuple[int, int]]:
    """Enough pairs of positions to connect the copies of each sound."""

    def fill(folder: Path) -> None:
        clips = [item.clip(str(at)) for at, item in enumerate(items)]
        with all_faults_named(clips):
            (folder / "pairs.json").write_text(json.dumps(list(_pairs(clips))))

    key = value_digest([file_digest(Path(__file__)), [item.audio for item in items]])
    found = json.loads((store.ensure("copies", key, fill).path / "pairs.json").read_text())
    return [(one, other) for one, other in found]


def _pairs(clips: list[Clip]) -> Iterator[tuple[int, int]]:
    prints = np.zeros((len(clips), len(_MOMENTS) * _BANDS), np.float16)
    lengths = np.zeros(len(clips))
    with progress_bar("Looking for altered copies in the dataset") as update:
        for done, (clip, decoded) in enumerate(rendered(clips)):
            update(done, len(clips))
            if found := fingerprint(decoded.samples[0]):
                prints[int(clip.id)], lengths[int(clip.id)] = found
    return alike(prints, lengths)


def alike(prints: NDArray[np.float16], lengths: NDArray[np.float64]) -> Iterator[tuple[int, int]]:
    order = np.argsort(lengths, kind="stable").tolist()
    for first in range(0, len(order), _BLOCK):
        near = order[first : first + _BLOCK + _NEIGHBOURS]
        rows = prints[near].astype(np.float32)
        matches = np.triu(rows[:_BLOCK] @ rows.T >= _LEAST_CORRELATION, 1)
        # One partner on each side, so that a thousand copies do not make a million pairs.
        for side in (matches, matches.T):
            yield from ((near[at], near[side[at].argmax()]) for at in np.flatnonzero(side.any(1)))


def fingerprint(samples: Samples) -> tuple[NDArray[np.float64], float] | None:
    """How the spectrum changes, as a unit vector, and the sound's spread in time."""
    frames = sliding_window_view(np.pad(samples[:_MOST_SAMPLES], _WINDOW), _WINDOW)[::_HOP]
    spectra = np.fft.rfft(frames * np.hanning(_WINDOW).astype(np.float32))[:, _BINS]
    power = np.square(np.abs(spectra), dtype=np.float64).reshape(len(frames), _BANDS, -1).sum(2)
    amplitude = np.sqrt(power.sum(1))
    weights = np.maximum(amplitude - _SILENCE * amplitude.max(), 0)
    if np.count_nonzero(weights) < 2:
        return None
    times = np.arange(len(frames)) - np.average(np.arange(len(frames)), weights=weights)
    spread = float(np.sqrt(np.average(times**2, weights=weights)))
    pooled = np.exp(-(((times / spread - _MOMENTS[:, None]) / _MOMENT_WIDTH) ** 2) / 2) @ power
    if np.linalg.norm(np.sqrt(pooled), 2) ** 2 >= (1 - _LEAST_CHANGE) * pooled.sum():
        return None
    # Without its means, it holds no volume and no colour of the microphone.
    levels = np.log(pooled + _FLOOR * pooled.mean())
    levels -= levels.mean(0)
    levels -= levels.mean(1, keepdims=True)
    return levels.ravel() / np.linalg.norm(levels), spread
