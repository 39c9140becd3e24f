"""Lets a model's large products run in bfloat16 only if that hardly moves its states."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import Tensor

from harness.contract.audio import SAMPLE_RATE
from harness.contract.features import Precision
from harness.worker.audio import AudioSet
from harness.worker.extract.products import in_bfloat16
from harness.worker.extract.states import Extractor

# Of any state's variation over time. docs/performance.md says what an error of this size does.
LARGEST_ERROR = 0.1
_EXCERPTS = 4


@contextmanager
def bfloat16_if_harmless(extractor: Extractor, audio: AudioSet) -> Iterator[Precision]:
    sample = _sample(audio)
    exact = extractor.normalised_states(sample)
    with in_bfloat16():
        error = relative_error(extractor.normalised_states(sample), exact)
        print(f"bfloat16 moves a state by up to {error:.2%}; {LARGEST_ERROR:.0%} is allowed.")
        # No error at all means that the model has no large product.
        if 0 < error <= LARGEST_ERROR:
            yield "bfloat16"
            return
    yield "float32"


def relative_error(states: Tensor, exact: Tensor) -> float:
    """Of the worst state. What is the same in every frame tells a probe nothing, so is left out."""
    variation = (exact - exact.mean(dim=1, keepdim=True)).square().sum(dim=(1, 2))
    return float(((states - exact).square().sum(dim=(1, 2)) / variation).max().sqrt())


def _sample(audio: AudioSet) -> Tensor:
    """The middle second of a few utterances, end to end."""
    excerpts = []
    for place in range(_EXCERPTS):
        utterance = audio.utterances[place * len(audio.utterances) // _EXCERPTS]
        times = torch.arange(SAMPLE_RATE) + max(0, utterance.samples - SAMPLE_RATE) // 2
        excerpts.append(audio.waveform(utterance)[:, times % utterance.samples])
    return torch.cat(excerpts, dim=1)
