"""Reads the features and the audio of a probe job, one utterance at a time."""

from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from harness.contract.base import RESULT_FILE
from harness.contract.features import POOLED_FILE, ExtractResult, frames_file
from harness.contract.probes import Example, TaskJob
from harness.errors import InputError
from harness.worker.audio import AudioSet

_LARGEST_GAP_FRAMES = 4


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

    def require_even_frames(self, example: Example, spanned: int) -> None:
        """Masks need frames that cover the `spanned` samples of a spectrum."""
        frames = self.frames(example)
        # A front end's window costs the same few samples however short its stride is.
        # A stride that is no whole number was rounded, which adds up over the frames.
        allowed = _LARGEST_GAP_FRAMES * max(self.stride, 160) + frames
        if abs(frames * self.stride - spanned) > allowed:
            raise InputError(
                f"{example.id} has {self.samples(example)} samples, but the model gave {frames} "
                f"frames at a stride of {self.stride}, so they cannot be aligned with its "
                "spectrum.",
                "Masks need frames that cover the recording evenly. Cut any padding off in an "
                "adapter, or choose the other tasks with --tasks.",
            )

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
