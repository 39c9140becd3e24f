"""What the training loop needs from a kind of task."""

from collections.abc import Callable, Generator
from dataclasses import dataclass
from threading import Lock
from typing import Protocol, TypeVar

import torch
from torch import nn

from harness.contract.probes import Example, Output
from harness.worker.heads.featurizer import Featurizer

T = TypeVar("T")

# Told how many more updates or utterances are done.
Advance = Callable[[int], None]

_GLOBAL_GENERATOR = Lock()


class Trainable(Protocol):
    """One seed's probe."""

    featurizer: Featurizer
    head: nn.Module

    def backward(self, updates: range) -> Generator[float]:
        """For each update, set every parameter's gradient and give the loss."""
        ...

    def evaluate(self, examples: list[Example], advance: Advance, *, dev: bool) -> list[Output]:
        """On dev, outputs hold their `loss`, and need support only the metric that decides."""
        ...


@dataclass(frozen=True)
class Learners:
    """What a kind's file makes of a job."""

    # Given a seed.
    build: Callable[[int], Trainable]
    # How many each keeps busy.
    cores: int = 1
    # Adam's, given the step's number from 1.
    epsilon: Callable[[int], float] = lambda step: 1e-8


def seeded(seed: int, build: Callable[[], T]) -> T:
    """torch's modules draw their first weights from one generator, which all threads share."""
    with _GLOBAL_GENERATOR:
        torch.default_generator.manual_seed(seed)
        return build()
