"""The job that fits and tests a linear probe on every state, for one task."""

from typing import Annotated, Literal

from pydantic import BeforeValidator

from harness.contract.base import Record
from harness.contract.features import Precision
from harness.contract.probes import Example, Output, TaskJob


class Fold(Record):
    """Positions in the job's examples. Nothing in `test` may shape the fold's probe or choices."""

    train: list[int]
    dev: list[int]
    test: list[int]


class LinearJob(TaskJob):
    stage: Literal["linear"] = "linear"
    # Whatever is asked for: much of the work is the CPU's, and a GPU's job could not fork.
    device: Annotated[Literal["cpu"], BeforeValidator(lambda _: "cpu")] = "cpu"
    examples: list[Example]
    # One for a fixed split. No example is tested in two.
    folds: list[Fold]
    # Numbers of states, up to all. For each, `cut_file` gets the result of a model with only those.
    cuts: list[int] = []


def cut_file(states: int) -> str:
    return f"first-{states}.json"


class StateResult(Record):
    # For each fold: the loss on dev by which it chooses a state, and the penalty that it chose.
    dev_loss: list[float]
    penalty: list[float]
    # Each tested example's share of the job's metric's numerator, in the order of `outputs`.
    shares: list[float]
    # The same on all the folds' dev, summed by unit. Empty before schema 3.
    dev_shares: list[float] = []


class LinearResult(Record):
    states: list[StateResult]
    # For each fold, the first state with the least loss on dev.
    chosen: list[int]
    # Fold by fold, each from its fold's chosen state.
    outputs: list[Output]
    # As a state's `shares`, for the same probe given no features.
    featureless: list[float]
    # As a state's `dev_shares`: those of that probe, and those of the metric's denominator.
    dev_featureless: list[float] = []
    dev_weights: list[float] = []
    # How often features were repeated so that a transcript fits its frames.
    frame_repeats: int = 1
    # That in which the features were extracted.
    precision: Precision = "float32"
