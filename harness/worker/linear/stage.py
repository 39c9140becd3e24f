"""The linear stage: fit a probe to every state in every fold, and let each fold choose on dev."""

from pathlib import Path
from pkgutil import resolve_name

from harness.contract.linear import LinearJob, LinearResult, StateResult, cut_file
from harness.contract.probes import Output
from harness.errors import InputError
from harness.tasks.kinds import KINDS
from harness.tasks.metrics import METRICS
from harness.worker.linear.probe import Fit, Probe
from harness.worker.linear.workers import workers
from harness.worker.probes.shared_progress import SharedProgress
from harness.worker.probes.stored import Stored


def probe_every_state(job: LinearJob, folder: Path) -> LinearResult:
    """A killed job starts again, and comes to the same bits."""
    _require_examples(job)
    stored = Stored(job)
    progress = SharedProgress("probing", stored.layers)
    build = resolve_name(KINDS[job.kind].learners["linear"].entry_point)
    probe: Probe = build(job, stored, progress)

    def shares(fits: list[Fit]) -> list[float]:
        return [above for above, _ in METRICS[job.metric].measure(_outputs(fits))]

    def result() -> LinearResult:
        return LinearResult(
            states=states,
            chosen=[state for state, _ in best.values()],
            outputs=_outputs([fit for _, fit in best.values()]),
            featureless=featureless,
            frame_repeats=probe.frame_repeats,
        )

    states: list[StateResult] = []
    best: dict[int, tuple[int, Fit]] = {}
    results = workers(job, probe.fit, [None, *range(stored.layers)])
    featureless = shares(next(results))
    for state, fits in enumerate(results):
        losses, penalties = [fit.dev_loss for fit in fits], [fit.penalty for fit in fits]
        states.append(StateResult(dev_loss=losses, penalty=penalties, shares=shares(fits)))
        for fold, fit in enumerate(fits):
            if fold not in best or fit.dev_loss < best[fold][1].dev_loss:
                best[fold] = state, fit
        if len(states) in job.cuts:
            result().write(folder / cut_file(len(states)))
        progress.add(1)
    return result()


def _outputs(fits: list[Fit]) -> list[Output]:
    return [output for fit in fits for output in fit.outputs]


def _require_examples(job: LinearJob) -> None:
    for fold in job.folds:
        for split, positions in fold:
            if not positions:
                raise InputError(
                    f"The task '{job.task}' has no {split} utterances.",
                    "A probe needs some to train on, some to choose by and some to test. Add data.",
                )
