"""The paper's four tasks: what is costed, and what the paper's score goes over."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from harness.tasks.kinds import KINDS, Probing

PaperTask = Literal["asr", "sid", "se", "ss"]


@dataclass(frozen=True)
class BenchmarkTask:
    kind: str
    description: str
    # Updates and test utterances in the released recipe.
    full_size: tuple[int, int]
    # Updates x utterances in each, as s3prl's recipe for full SUPERB trains by default.
    superb_examples: int
    # Where they are not the kind's.
    own_metrics: Mapping[Probing, tuple[str, ...]] = field(default_factory=dict)

    def metrics(self, probing: Probing) -> tuple[str, ...]:
        return self.own_metrics.get(probing, KINDS[self.kind].learners[probing].metrics)


PAPER_TASKS: Mapping[str, BenchmarkTask] = {
    "asr": BenchmarkTask("recognition", "speech recognition", (20_000, 2_620), 200_000 * 16),
    "sid": BenchmarkTask(
        "classification",
        "speaker identification",
        (20_000, 8_251),
        200_000 * 32,
        # Good models all name nearly every speaker, but they are not equally sure.
        {"trained": ("accuracy",), "linear": ("bits_per_label", "accuracy")},
    ),
    "se": BenchmarkTask("enhancement", "speech enhancement", (10_000, 824), 150_000 * 8),
    "ss": BenchmarkTask("separation", "source separation", (15_000, 3_000), 150_000 * 8),
}


def paper_task_of(kind: str) -> str | None:
    """The one whose data, head and schedule stand in for any other task of this kind."""
    return next((name for name, task in PAPER_TASKS.items() if task.kind == kind), None)
