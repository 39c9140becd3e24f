"""The probe stage: train every trial, choose the learning rate on dev, then test at that rate."""

import shutil
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import fmean

from harness.contract.probes import ProbeJob, ProbeResult, Trial
from harness.errors import HarnessError, InputError
from harness.worker.device import usable_cores
from harness.worker.probes.asr import Recognition
from harness.worker.probes.checkpoint import Checkpoint
from harness.worker.probes.learner import Learner, Setting
from harness.worker.probes.loop import restore_best, train
from harness.worker.probes.masking import Enhancement, Separation
from harness.worker.probes.metrics import DEV_METRICS
from harness.worker.probes.sequence import CORES_PER_TRIAL, SequenceLearner
from harness.worker.probes.sequence_task import SequenceTask
from harness.worker.probes.sid import SidLearner
from harness.worker.probes.stored import Stored
from harness.worker.probes.tally import Tally
from harness.worker.probes.threads import parallel_map

CHECKPOINTS = "checkpoints"
# Written before the checkpoints go, so that a kill at the very end loses nothing.
FINISHED_FILE = "finished.json"

SEQUENCE_TASKS: dict[str, type[SequenceTask]] = {
    "asr": Recognition,
    "se": Enhancement,
    "ss": Separation,
}


@dataclass(frozen=True)
class _Group:
    """Trials that share a learner and a checkpoint. Only a group at work takes up memory."""

    build: Callable[[], Learner]
    checkpoint: Path


def probe(job: ProbeJob, folder: Path) -> ProbeResult:
    finished, checkpoints = folder / FINISHED_FILE, folder / CHECKPOINTS
    if not finished.exists():
        checkpoints.mkdir(exist_ok=True)
        _sweep(job, checkpoints).write(finished)
    shutil.rmtree(checkpoints, ignore_errors=True)
    return ProbeResult.read(finished)


def _sweep(job: ProbeJob, checkpoints: Path) -> ProbeResult:
    _require_examples(job)
    seeds = list(dict.fromkeys(job.seeds))
    rates = sorted(set(job.training.learning_rates))
    groups = [
        _Group(build, checkpoints / f"{index}.safetensors")
        for index, build in enumerate(_plan_learners(job, seeds, rates))
    ]
    training = Tally("training", len(seeds) * len(rates) * job.training.updates)
    testing = Tally("testing", len(seeds) * len(job.test))

    def run(group: _Group) -> list[Trial]:
        return train(group.build(), job, Checkpoint(group.checkpoint), training)

    trained = parallel_map(run, groups, _groups_at_once(job))
    rate = _choose_rate(job, rates, [trial for trials in trained for trial in trials])

    def test(index: int) -> list[Trial]:
        group, trials = groups[index], trained[index]
        if all(trial.learning_rate != rate for trial in trials):
            return trials
        learner = group.build()
        restore_best(learner, Checkpoint(group.checkpoint))
        return [
            trial.model_copy(
                update={"outputs": learner.evaluate(position, job.test, testing.add, dev=False)}
            )
            if trial.learning_rate == rate
            else trial
            for position, trial in enumerate(trials)
        ]

    tested = [trial for trials in parallel_map(test, range(len(groups)), 1) for trial in trials]
    tested.sort(key=lambda trial: (seeds.index(trial.seed), trial.learning_rate))
    metric = DEV_METRICS[job.task].name
    return ProbeResult(task=job.task, dev_metric=metric, learning_rate=rate, trials=tested)


def _require_examples(job: ProbeJob) -> None:
    for split, examples in (("train", job.train), ("dev", job.dev), ("test", job.test)):
        if not examples:
            raise InputError(
                f"{job.task.upper()} has no {split} utterances.",
                "Check that the corpus is complete, or raise --fraction.",
            )


def _plan_learners(
    job: ProbeJob, seeds: list[int], rates: list[float]
) -> list[Callable[[], Learner]]:
    stored = Stored(job)
    if job.task != "sid":
        task = SEQUENCE_TASKS[job.task](job, stored)
        return [partial(SequenceLearner, task, Setting(s, r)) for s in seeds for r in rates]
    # On the CPU a sweep is cut in two, for two cores to train.
    parts = [rates[::2], rates[1::2]] if job.device == "cpu" and len(rates) > 1 else [rates]
    return [partial(SidLearner, job, stored, seed, part) for seed in seeds for part in parts]


def _groups_at_once(job: ProbeJob) -> int:
    if job.device == "cuda":
        return 1
    return usable_cores() if job.task == "sid" else usable_cores() // CORES_PER_TRIAL


def _choose_rate(job: ProbeJob, rates: list[float], trials: list[Trial]) -> float:
    """The best on dev, averaged over the seeds. Of equals, the lowest."""
    updates = job.training.updates
    if any(trial.skipped_updates == updates for trial in trials):
        raise HarnessError(
            f"None of the {updates} updates of {job.task.upper()} had a finite gradient.",
            "Check that the model's states are finite and of a moderate size.",
        )

    def merit(rate: float) -> float:
        at_rate = [trial.best_dev_metric for trial in trials if trial.learning_rate == rate]
        return DEV_METRICS[job.task].merit(fmean(at_rate))

    return max(rates, key=merit)
