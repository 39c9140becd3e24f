"""Reads the features and the audio of a probe job, one utterance at a time."""

from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from harness.contract.base import RESULT_FILE
from harness.contract.features import POOLED_FILE, ExtractResult, frames_file
from harness.contract.probes import Example, TaskJob
from harness.worker.audio import AudioSet


class Stored:
    def __init__(self, job: TaskJob) -> None:
        self._folder = job.features.path
        self._extracted = ExtractResult.read(self._folder / RESULT_FILE)
        self._audio = AudioSet(job.audio.path)
        self._positions = {each.id: i for i, each in enumerate(self._extracted.utterances)}
        self.layers = min(job.states or self._extracted.layers, self._extracted.layers)
        self.width = self._extracted.width
        self.stride = self._extracted.stride
        self.form = self._extracted.form
        self.precision = self._extracted.precision

    def position(self, example: Example) -> int:
        return self._positions[example.id]

    def frames(self, example: Example) -> int:
        return self._extracted.utterances[self.position(example)].frames

    def samples(self, example: Example) -> int:
        return self._audio.by_id[example.id].samples

    def tracks(self, example: Example) -> Tensor:
        """[tracks, samples]: the model's input, then the clean sources."""
        return self._audio.tracks(self._audio.by_id[example.id])

    def states(self, example: Example) -> Tensor:
        """In the stored form, [layers, frames, width]. Mapped, so only what is used is read."""
        file = self._folder / frames_file(self.position(example))
        return torch.from_numpy(np.load(file, mmap_mode="c")[: self.layers])

    @cached_property
    def pooled(self) -> Tensor:
        """Not normalised, [utterances, layers, width]. Mapped, so the system can drop its pages."""
        return torch.from_numpy(
            np.load(self._folder / POOLED_FILE, mmap_mode="c")[:, : self.layers]
        )
