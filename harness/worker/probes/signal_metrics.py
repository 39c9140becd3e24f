"""PESQ and STOI of one utterance.

Whether a metric is there at all depends only on the clean and the input signals, so every model
is averaged over the same utterances. A model that fails on one gets the metric's lowest value.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from pesq import PesqError, pesq

from harness.contract.audio import SAMPLE_RATE
from harness.worker.fitting.signals import Signal, UnmeasurableError, require_sound

# STOI needs 30 frames of speech, 12.8 ms apart. With fewer, pystoi returns a placeholder.
_STOI_SHORTEST_SAMPLES = 30 * 128 * SAMPLE_RATE // 10_000
_STOI_PLACEHOLDER = 1e-5


@dataclass(frozen=True)
class SpeechMetric:
    name: str
    lowest: float
    formula: Callable[[Signal, Signal], float]

    def measure(self, clean: Signal, heard: Signal, role: str) -> float:
        require_sound(clean, "reference")
        require_sound(heard, role)
        return max(self.lowest, self.formula(clean, heard))


def _wide_band_pesq(clean: Signal, heard: Signal) -> float:
    value = float(pesq(SAMPLE_RATE, clean, heard, "wb", on_error=PesqError.RETURN_VALUES))
    if value == PesqError.BUFFER_TOO_SHORT:
        raise UnmeasurableError("it is shorter than a quarter of a second")
    if not value > 0:
        raise UnmeasurableError("no speech was found")
    return value


def _stoi(clean: Signal, heard: Signal) -> float:
    from pystoi import stoi  # It imports scipy.signal, which takes a second and only SE needs.

    if len(clean) >= _STOI_SHORTEST_SAMPLES:
        value = float(stoi(clean.astype(np.float64), heard.astype(np.float64), SAMPLE_RATE))
        if value != _STOI_PLACEHOLDER:
            return 100 * value
    raise UnmeasurableError("the reference holds less than 0.4 s of speech")


# P.862.2 maps every raw score to more than 0.999.
PESQ = SpeechMetric("pesq", 0.999, _wide_band_pesq)
STOI = SpeechMetric("stoi", 0.0, _stoi)
