"""The linear stage: fit a probe to every state in every fold, and let each fold choose on dev."""

from dataclasses import dataclass, field
from pathlib import Path
from pkgutil import resolve_name

import numpy as np

from harness.contract.linear import LinearJob, LinearResult, StateResult, cut_file
from harness.contract.probes import Output
from harness.errors import InputError
from harness.tasks.kinds import KINDS
from harness.tasks.metrics import METRICS
from harness.worker.fitting.shared_progress import SharedProgress
from harness.worker.fitting.stored import Stored
from harness.worker.linear.probe import Fit, StateFitter
from harness.worker.linear.workers import workers

# More are dealt into so many, which keeps the results small and tells nearly as much.
_MOST_DEV_UNITS = 64


def probe_every_state(job: LinearJob, folder: Path) -> LinearResult:
    """A killed job starts again, and comes to the same bits."""
    _require_examples(job)
    stored = Stored(job)
    progress = SharedProgress("probing", stored.layers)
    build = resolve_name(KINDS[job.kind].learners["linear"].entry_point)
    probe: StateFitter = build(job, stored, progress)

    results = workers(probe.fit, [None, *range(stored.layers)])
    featureless = next(results)
    dev_featureless, dev_weights = _dev_sums(job, featureless)
    choices = {cut: _BestStates() for cut in job.cuts or [stored.layers]}
    for state, fits in enumerate(results):
        for cut, choice in choices.items():
            if state < cut:
                choice.add(job, [fit for fit in fits if fit.cut in (None, cut)])
        progress.add(1)
    for cut, choice in choices.items():
        result = LinearResult(
            states=choice.states,
            chosen=[state for state, _ in choice.best.values()],
            outputs=_outputs([fit for _, fit in choice.best.values()]),
            featureless=_shares(job, featureless),
            dev_featureless=dev_featureless,
            dev_weights=dev_weights,
            frame_repeats=probe.frame_repeats,
            precision=stored.precision,
        )
        if job.cuts:
            result.write(folder / cut_file(cut))
    return result


@dataclass
class _BestStates:
    """The states so far, and each fold's best of them on dev."""

    states: list[StateResult] = field(default_factory=list)
    best: dict[int, tuple[int, Fit]] = field(default_factory=dict)

    def add(self, job: LinearJob, fits: list[Fit]) -> None:
        for fold, fit in enumerate(fits):
            if fold not in self.best or fit.dev_loss < self.best[fold][1].dev_loss:
                self.best[fold] = len(self.states), fit
        losses, penalties = [fit.dev_loss for fit in fits], [fit.penalty for fit in fits]
        shares, (dev_shares, _) = _shares(job, fits), _dev_sums(job, fits)
        self.states.append(
            StateResult(dev_loss=losses, penalty=penalties, shares=shares, dev_shares=dev_shares)
        )


def _shares(job: LinearJob, fits: list[Fit]) -> list[float]:
    return [above for above, _ in METRICS[job.metric].measure(_outputs(fits))]


def _dev_sums(job: LinearJob, fits: list[Fit]) -> tuple[list[float], list[float]]:
    """The metric's numerator and denominator on dev, for each unit."""
    outputs = [output for fit in fits for output in fit.dev]
    group_of = {example.id: example.group for example in job.examples}
    units = [group_of.get(output.id) or output.id for output in outputs]
    places = np.unique(units, return_inverse=True)[1] % _MOST_DEV_UNITS
    above, below = np.array(METRICS[job.metric].measure(outputs), float).reshape(-1, 2).T
    return np.bincount(places, above).tolist(), np.bincount(places, below).tolist()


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
