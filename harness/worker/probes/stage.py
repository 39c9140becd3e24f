"""The probe stage: train every trial, choose the learning rate on dev, then test at that rate."""

import shutil
from itertools import product
from pathlib import Path
from pkgutil import resolve_name

from harness.contract.cores import usable_cores
from harness.contract.probes import ProbeJob, ProbeResult, Trial
from harness.errors import HarnessError, InputError
from harness.tasks.kinds import KINDS
from harness.worker.fitting.shared_progress import SharedProgress
from harness.worker.fitting.threads import parallel_map
from harness.worker.probes.loop import best_point, merit, train
from harness.worker.probes.snapshot import Snapshot
from harness.worker.probes.trainable import Advance, Learners, Trainable

CHECKPOINTS = "checkpoints"
# Written before the checkpoints go, so that a kill at the very end loses nothing.
FINISHED_FILE = "finished.json"


def probe(job: ProbeJob, folder: Path) -> ProbeResult:
    finished, checkpoints = folder / FINISHED_FILE, folder / CHECKPOINTS
    if not finished.exists():
        checkpoints.mkdir(exist_ok=True)
        _sweep(job, checkpoints).write(finished)
    shutil.rmtree(checkpoints, ignore_errors=True)
    return ProbeResult.read(finished)


def learners_of(job: ProbeJob) -> Learners:
    learners: Learners = resolve_name(KINDS[job.kind].learners["trained"].entry_point)(job)
    return learners


def _sweep(job: ProbeJob, checkpoints: Path) -> ProbeResult:
    _require_examples(job)
    learners, seeds = learners_of(job), list(dict.fromkeys(job.seeds))
    settings = list(product(seeds, sorted(set(job.training.learning_rates))))
    training = SharedProgress("training", len(settings) * job.training.updates)
    testing = SharedProgress("testing", len(seeds) * len(job.test))

    def run(index: int, advance: Advance) -> tuple[Trainable, Trial]:
        snapshot = Snapshot(checkpoints / f"{index}.safetensors")
        return train(job, learners, *settings[index], snapshot, advance)

    def test(index: int) -> Trial:
        # Only trials at work take up memory, so a finished one comes back from its snapshot.
        trained, trial = run(index, lambda _: testing.add(0))
        outputs = trained.evaluate(job.test, testing.add, dev=False)
        return trial.model_copy(update={"outputs": outputs})

    at_once = usable_cores() // learners.cores if job.device == "cpu" else 1
    trials = parallel_map(lambda index: run(index, training.add)[1], range(len(settings)), at_once)
    rate = _choose_rate(job, trials)
    chosen = [index for index, trial in enumerate(trials) if trial.learning_rate == rate]
    for index, tested in zip(chosen, parallel_map(test, chosen, 1), strict=True):
        trials[index] = tested
    return ProbeResult(task=job.task, dev_metric=job.metric, learning_rate=rate, trials=trials)


def _require_examples(job: ProbeJob) -> None:
    for split, examples in (("train", job.train), ("dev", job.dev), ("test", job.test)):
        if not examples:
            raise InputError(
                f"The task {job.task} has no {split} utterances.",
                "Check that the corpus is complete, or raise --fraction.",
            )


def _choose_rate(job: ProbeJob, trials: list[Trial]) -> float:
    """The best on dev, averaged over the seeds. Of equals, the lowest."""
    updates = job.training.updates
    if any(trial.skipped_updates == updates for trial in trials):
        raise HarnessError(
            f"None of the {updates} updates of the task {job.task} had a finite gradient.",
            "Check that the model's states are finite and of a moderate size.",
        )

    def merit_at(rate: float) -> tuple[float, float]:
        return merit(job, [best_point(job, t.curve) for t in trials if t.learning_rate == rate])

    return max(sorted(job.training.learning_rates), key=merit_at)
