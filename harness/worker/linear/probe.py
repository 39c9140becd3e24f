"""What the stage asks of each kind of task."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

from torch import Tensor

from harness.contract.probes import Output


@dataclass(frozen=True)
class Fit:
    """One state's probe in one fold."""

    dev_loss: float
    penalty: float
    # In the order of the fold's test examples.
    outputs: list[Output]
    # Of its dev examples, or of the same ones among them for every state. Only the job's metric is
    # measured on these.
    dev: list[Output]
    # If it depends on the other states: the model's number of them, for which it holds.
    cut: int | None = None


class StateFitter(Protocol):
    """Built from the job, its stored features and its progress, by which it shows signs of life."""

    @property
    def frame_repeats(self) -> int: ...

    def fit(self, state: int | None) -> list[Fit]:
        """One for each fold and cut, with None for no features. It may run in a forked process."""


@dataclass(frozen=True)
class FinalProbe:
    """One state's probe, fitted on all the data with the settings that the folds' dev prefers."""

    # Of one utterance's state as it is stored, pooled or as frames, with a first axis of one.
    # It is exported, so it uses only torch's plain functions.
    scores: Callable[[Tensor], Tensor]
    # What the scores stand for, in their order.
    classes: list[str]


class FinalFitter(Protocol):
    """The StateFitter of a kind that can be exported."""

    def fit_all(self, state: int) -> FinalProbe: ...
