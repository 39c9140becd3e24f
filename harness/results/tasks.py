"""What a run's tasks were: all that is needed to read their figures, whatever their names."""

import re

from harness.contract.base import Record
from harness.tasks.benchmark import PAPER_TASKS
from harness.tasks.kinds import KINDS, Probing
from harness.tasks.metrics import METRICS

OWN_DATA = "own data"


class Source(Record):
    # A name that --data takes, or OWN_DATA.
    corpus: str
    # For example "test-clean".
    part: str = ""


class TaskRecord(Record):
    kind: str
    probing: Probing
    # The deciding one first.
    metrics: list[str]
    # Those that go into the score, unless the task is unproven or nobody beats FBANK on them.
    scored: list[str]
    # Schema 1 recorded none of what follows.
    sources: list[Source] = []
    # Whole sentences on how the data was chosen, split and normalised.
    method: str = ""
    # Each fold's utterances in train, dev and test.
    sizes: list[dict[str, int]] = []
    # Of the user's own classes, the utterances in each.
    classes: dict[str, int] = {}
    # Who is heard in each tested utterance, where that is known.
    speakers: dict[str, list[str]] = {}
    # Schema 2 recorded none of what follows, which is of the user's own data.
    # For each tested utterance, the unit with which the split kept it.
    groups: dict[str, str] = {}
    # The tested utterances whose label is given away by a unit that is also heard in training.
    confounded: list[str] = []
    # Two lines on what was read: the classes and the split; the columns, and anything merged.
    summary: list[str] = []
    # Whole sentences on what the figures may measure in place of the labels.
    cautions: list[str] = []
    # With --by: the column, and each tested utterance's value in it.
    by: str | None = None
    subgroups: dict[str, str] = {}

    @property
    def ranked(self) -> list[str]:
        """The metrics but for those of the unprocessed input, which describe no model."""
        of_input = {METRICS[name].of_input for name in self.metrics}
        return [name for name in self.metrics if name not in of_input]

    @property
    def unproven(self) -> bool:
        """Its probe is not shown to agree with trained ones, so it decides no score or place."""
        return not KINDS[self.kind].learners[self.probing].proven

    @property
    def is_own(self) -> bool:
        return any(source.corpus == OWN_DATA for source in self.sources)


def metric_key(task: str, metric: str) -> str:
    """As standings and anchors name it. It is never taken apart again."""
    return f"{task}_{metric}"


def neutral(name: str) -> str:
    """What a dataset's utterance, speaker or class is called without --include-private."""
    named = re.fullmatch(r"(?s)(\d{6}(?:\+\d{6})?|(?:speaker|class)-\d+) \(.*\)", name)
    return named[1] if named else name


def task_label(task: str) -> str:
    return task.upper() if task in PAPER_TASKS else task


def schema_1_task(name: str) -> TaskRecord:
    """Schema 1 knew only the paper's tasks, with trained probes."""
    kind, metrics = PAPER_TASKS[name].kind, list(PAPER_TASKS[name].metrics("trained"))
    scored = metrics[: KINDS[kind].learners["trained"].scored]
    return TaskRecord(kind=kind, probing="trained", metrics=metrics, scored=scored)
