"""The job that trains and tests one task's probe from stored features."""

from typing import Annotated, Literal

from pydantic import Field, PositiveInt

from harness.contract.base import Input, Job, Record

# The labels of trials.
SAME, DIFFERENT = "same", "different"


class Example(Record):
    """An utterance of the audio set. The label is a transcript, a class or a number."""

    id: str
    label: str | None = None
    # The unit with which the split keeps it, if that is known.
    group: str = ""
    # Of a trial, which is no utterance itself: the two that it compares.
    pair: tuple[str, str] | None = None

    @property
    def clips(self) -> tuple[str, ...]:
        return self.pair or (self.id,)


class Schedule(Record):
    """A field that is added needs a default that trains as before, or protocol ids would lie."""

    updates: PositiveInt
    # The number of utterances that a batch really holds: 16 in the paper's ASR recipe.
    batch_size: PositiveInt
    accumulation: PositiveInt = 1
    # Dev is also evaluated after the last update.
    evaluate_every: PositiveInt
    # Of points that are equal on dev, prefer the lower dev loss to the earlier point.
    break_ties: bool = False
    # The share of the updates over which the rate rises, before it falls to 0. None: constant.
    warm_up: float | None = Field(default=None, ge=0, lt=1)
    # The layer weights learn so many times faster than the head.
    layer_rate_factor: float = Field(default=1, gt=0, allow_inf_nan=False)
    # These two concern only recognition. See worker/probes/fast_start.py.
    fast_start: bool = False
    specaugment: bool = True


class Training(Schedule):
    # More than one is a sweep, decided on dev.
    learning_rates: list[Annotated[float, Field(gt=0, allow_inf_nan=False)]] = Field(min_length=1)


# How transcripts become symbols. "english": the paper's fixed 32. "characters" and "tokens"
# (which spaces separate): those of the training text, which the host has normalised.
Spelling = Literal["english", "characters", "tokens"]


class TaskJob(Job):
    # Only a name, for messages. What is done follows from the kind.
    task: str
    kind: str
    # The deciding one.
    metric: str
    spelling: Spelling = "english"
    features: Input
    # Only the first so many stored states are seen, as of a model cut short. None for all.
    states: PositiveInt | None = None
    audio: Input


class ProbeJob(TaskJob):
    stage: Literal["probe"] = "probe"
    train: list[Example]
    dev: list[Example]
    test: list[Example]
    training: Training
    # Every learning rate is tried with each of these.
    seeds: list[int]


class Output(Record):
    """What a probe made of one test utterance. Every test metric follows from these."""

    id: str
    # Transcripts or classes.
    reference: str | None = None
    hypothesis: str | None = None
    # What the measures in tasks/metrics.py read, such as pesq, si_sdri or bits.
    # A metric that the reference cannot support is absent for every model. One that failed on the
    # model's estimate holds the worst value. Either way `problem` says so.
    values: dict[str, float] = {}
    problem: str | None = None


class CurvePoint(Record):
    update: int
    # The mean since the point before. None if every one of those updates was skipped.
    train_loss: float | None
    dev_metric: float
    # Decides between equal dev metrics, and less is better: the dev loss, with `break_ties`.
    tie_break: float = 0


class Trial(Record):
    seed: int
    learning_rate: float
    curve: list[CurvePoint]
    best_update: int
    best_dev_metric: float
    layer_weights: list[float]
    # Updates whose gradient was not finite.
    skipped_updates: int = 0
    # Only the trials at the chosen learning rate are tested.
    outputs: list[Output] | None


class ProbeResult(Record):
    task: str
    dev_metric: str
    # The rate whose dev metric, averaged over the seeds, was best; of equals, by mean tie_break.
    learning_rate: float
    trials: list[Trial]
