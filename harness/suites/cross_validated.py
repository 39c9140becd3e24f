"""The paper's tasks from one subset of LibriSpeech, in folds that test every speaker."""

from harness.contract.base import Record
from harness.corpora.catalogue import Sources
from harness.suites.splits import TaskData
from harness.tasks.benchmark import PaperTask


class CrossValidated(Record):
    tasks: list[PaperTask]

    def task_data(self, sources: Sources, seed: int, tasks: list[str]) -> dict[str, TaskData]:
        raise NotImplementedError
