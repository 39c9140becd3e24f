"""What sets the kinds with a recurrent head apart from each other."""

from abc import ABC, abstractmethod
from collections.abc import Callable

import numpy as np
from torch import Tensor, nn

from harness.contract.probes import Example, Output, ProbeJob
from harness.worker.fitting.stored import Stored
from harness.worker.heads.featurizer import normalise
from harness.worker.probes.batches import Batch

# From an utterance's mixed features to what the head reads, each [frames, width].
Transform = Callable[[Tensor], Tensor]


def normalised_states(stored: Stored, example: Example) -> Tensor:
    """[layers, frames, width], in memory: a mapped tensor would keep its file open."""
    states = stored.states(example).clone()
    return normalise(states) if stored.form == "raw" else states


class SequenceTask(ABC):
    def __init__(self, job: ProbeJob) -> None:
        self.job = job
        self.stored = Stored(job)

    @abstractmethod
    def head(self) -> nn.Module:
        """A new one, which is called as AsrHead is."""

    def states(self, example: Example) -> Tensor:
        """What the featurizer mixes."""
        return normalised_states(self.stored, example)

    def fixed_batches(self) -> list[Batch] | None:
        return None

    @abstractmethod
    def transform(self, example: Example) -> Transform: ...

    def training_transforms(
        self, batch: list[Example], random: np.random.Generator
    ) -> list[Transform]:
        return [self.transform(example) for example in batch]

    @abstractmethod
    def target(self, example: Example) -> Tensor: ...

    @abstractmethod
    def loss(self, predicted: Tensor, target: Tensor) -> Tensor:
        """Of one utterance. `predicted` is the head's output on its frames."""

    @abstractmethod
    def output(self, example: Example, predicted: Tensor, *, dev: bool) -> Output:
        """`predicted` is on the CPU."""
