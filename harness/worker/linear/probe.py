"""What the stage asks of each kind of task."""

from dataclasses import dataclass
from typing import Protocol

from harness.contract.probes import Output


@dataclass(frozen=True)
class Fit:
    """One state's probe in one fold."""

    dev_loss: float
    penalty: float
    # In the order of the fold's test examples.
    outputs: list[Output]
    # If it depends on the other states: the model's number of them, for which it holds.
    cut: int | None = None


class StateFitter(Protocol):
    """Built from the job, its stored features and its progress, by which it shows signs of life."""

    @property
    def frame_repeats(self) -> int: ...

    def fit(self, state: int | None) -> list[Fit]:
        """One for each fold and cut, with None for no features. It may run in a forked process."""
