"""The kinds of task, and how each is learned. A new kind is one row, and its worker's file."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from harness.contract.probes import Output
from harness.tasks.measures import without_text
from harness.tasks.metrics import METRICS

# "trained": a network on a learned mix of the states. "linear": a linear map on each state.
Probing = Literal["trained", "linear"]


@dataclass(frozen=True)
class Learner:
    # What the probing's stage calls, as module:name.
    entry_point: str
    # The deciding one first.
    metrics: tuple[str, ...]
    # How many of those, from the first, go into a score.
    scored: int = 1
    # Whether it is shown to order models as trained probes do. If not, it decides nothing.
    proven: bool = True
    # Of a linear one, for the methods: "The probe was ...".
    description: str = ""


@dataclass(frozen=True)
class Kind:
    learners: Mapping[Probing, Learner]
    # Given a probe's outputs, those of the best answer that takes no listening. A kind with
    # only linear probes needs none: they are also fitted without features.
    unheard: Callable[[Sequence[Output]], list[Output]] | None = None
    # Whether its learners read only each utterance's time average.
    pooled: bool = False
    # Whether its linear learner also fits a probe on all the data, which --export needs.
    exportable: bool = False
    # What its dev and test parts hold.
    tested: str = "utterances"


def _commonest_label(outputs: Sequence[Output]) -> list[Output]:
    ((label, _),) = Counter(output.reference for output in outputs).most_common(1)
    return [Output(id=each.id, reference=each.reference, hypothesis=label) for each in outputs]


def _no_words(outputs: Sequence[Output]) -> list[Output]:
    def all_wrong(output: Output) -> Output:
        counts = {unit: output.values[f"{unit}s"] for unit in ("word", "character")}
        values = {f"{u}{suffix}": n for u, n in counts.items() for suffix in ("s", "_errors")}
        return Output(id=output.id, values=values)

    return [all_wrong(without_text(output)) for output in outputs]


def _the_input(outputs: Sequence[Output]) -> list[Output]:
    def unprocessed(output: Output) -> Output:
        values = output.values
        kept = {name: values.get(METRICS[name].of_input or "", 0) for name in values}
        return Output(id=output.id, values=kept)

    return list(map(unprocessed, outputs))


def _masks(entry_point: str) -> Learner:
    description = "ridge regression from each frame to a mask, with its penalty chosen on dev"
    return Learner(entry_point, ("si_sdri",), proven=False, description=description)


_TRAINED, _LINEAR = "harness.worker.probes", "harness.worker.linear"

KINDS = {
    "recognition": Kind(
        {
            "trained": Learner(f"{_TRAINED}.recognition:learners", ("wer", "cer")),
            "linear": Learner(
                f"{_LINEAR}.recognition:Recognition",
                ("bits_per_char", "cer", "wer"),
                description="linear discriminant analysis between the symbols on each frame, "
                "calibrated by CTC on dev and decoded greedily",
            ),
        },
        _no_words,
        exportable=True,
    ),
    "classification": Kind(
        {
            "trained": Learner(
                f"{_TRAINED}.classification:learners", ("balanced_accuracy", "accuracy")
            ),
            "linear": Learner(
                f"{_LINEAR}.classification:Classification",
                ("balanced_accuracy", "accuracy", "bits_per_label"),
                description="linear discriminant analysis on each clip's mean over time, with its "
                "penalty chosen on dev",
            ),
        },
        _commonest_label,
        pooled=True,
        exportable=True,
    ),
    "regression": Kind(
        {
            "linear": Learner(
                f"{_LINEAR}.regression:Regression",
                ("rmse", "mae", "pearson", "spearman", "ccc"),
                description="ridge regression on each clip's mean over time, with its penalty "
                "chosen on dev",
            )
        },
        pooled=True,
        exportable=True,
    ),
    "verification": Kind(
        {
            "linear": Learner(
                f"{_LINEAR}.verification:Verification",
                ("eer",),
                description="the cosine of two clips' means over time after within-speaker "
                "covariance normalisation, with its penalty and calibration from dev",
            )
        },
        pooled=True,
        tested="trials",
        exportable=True,
    ),
    "enhancement": Kind(
        {
            "trained": Learner(
                f"{_TRAINED}.enhancement:learners",
                ("pesq", "stoi", "input_pesq", "input_stoi"),
                scored=2,
            ),
            "linear": _masks(f"{_LINEAR}.masks:Masks"),
        },
        _the_input,
    ),
    "separation": Kind(
        {
            "trained": Learner(f"{_TRAINED}.separation:learners", ("si_sdri",)),
            "linear": _masks(f"{_LINEAR}.separation:probe"),
        },
        _the_input,
    ),
}
