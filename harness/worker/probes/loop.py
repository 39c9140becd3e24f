"""The one training loop: updates, selection on dev, and exact resume."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, field
from statistics import fmean

from pydantic import TypeAdapter
from torch import Tensor

from harness.contract.probes import CurvePoint, Output, ProbeJob, Trial
from harness.errors import InputError
from harness.tasks.metrics import METRICS
from harness.worker.probes.optimiser import Optimiser
from harness.worker.probes.snapshot import Snapshot
from harness.worker.probes.trainable import Advance, Learners, Trainable

# Stands for a dev loss that is not finite, which JSON cannot hold.
_WORST_LOSS = 1e30


@dataclass
class _History:
    updates: int = 0
    skipped: int = 0
    # Since the last point of the curve.
    loss_sum: float = 0.0
    loss_count: int = 0
    curve: list[CurvePoint] = field(default_factory=list)


_HISTORY = TypeAdapter(_History)


def merit(job: ProbeJob, points: list[CurvePoint]) -> tuple[float, float]:
    """Of some points on average. More is better."""
    metric = fmean(point.dev_metric for point in points)
    return METRICS[job.metric].direction * metric, -fmean(point.tie_break for point in points)


def best_point(job: ProbeJob, curve: list[CurvePoint]) -> CurvePoint:
    """The first of equals: only a strict improvement counts."""
    return max(curve, key=lambda point: merit(job, [point]))


def train(
    job: ProbeJob, learners: Learners, seed: int, rate: float, snapshot: Snapshot, advance: Advance
) -> tuple[Trainable, Trial]:
    """Train from wherever the snapshot stands, and leave the probe at its best parameters."""
    probe, training, history = learners.build(seed), job.training, _History()
    optimiser = Optimiser(probe, training, rate, learners.epsilon)
    parameters = optimiser.parameters
    best = [each.detach().clone() for each in parameters]

    def state() -> list[Tensor]:
        """A finished trial needs only its best parameters."""
        is_finished = history.updates == training.updates
        return best if is_finished else [*best, *parameters, *optimiser.state]

    if saved := snapshot.load():
        history = _HISTORY.validate_json(saved[0])
        _copy(saved[1], state())
    advance(history.updates)

    with closing(probe.backward(range(history.updates, training.updates))) as losses:
        for loss in losses:
            if optimiser.step(history.updates - history.skipped):
                history.loss_sum += loss
                history.loss_count += 1
            else:
                history.skipped += 1
            history.updates += 1
            is_last = history.updates == training.updates
            if is_last or history.updates % training.evaluate_every == 0:
                _record(job, history, probe.evaluate(job.dev, lambda _: advance(0), dev=True))
                if best_point(job, history.curve) is history.curve[-1]:
                    _copy(parameters, best)
            if is_last or snapshot.is_due():
                snapshot.save(_HISTORY.dump_json(history).decode(), state())
            advance(1)

    _copy(best, parameters)
    chosen = best_point(job, history.curve)
    return probe, Trial(
        seed=seed,
        learning_rate=rate,
        curve=history.curve,
        best_update=chosen.update,
        best_dev_metric=chosen.dev_metric,
        layer_weights=probe.featurizer.weights().tolist(),
        skipped_updates=history.skipped,
        outputs=None,
    )


def _record(job: ProbeJob, history: _History, outputs: list[Output]) -> None:
    metric = METRICS[job.metric]
    value, tie_break = metric.value(outputs), 0.0
    if value is None:
        raise InputError(
            f"No dev utterance supports {metric.name}. "
            f"The first is {outputs[0].id}: {outputs[0].problem}",
            "Use dev recordings that hold at least a second of speech.",
        )
    if job.training.break_ties:
        # Insertions take an error rate past 100, where a probe that says nothing would win.
        value = min(value, 100) if metric.unit == "%" else value
        dev_loss = fmean(each.values["loss"] for each in outputs)
        tie_break = dev_loss if dev_loss < _WORST_LOSS else _WORST_LOSS
    loss = history.loss_sum / history.loss_count if history.loss_count else None
    history.curve.append(
        CurvePoint(update=history.updates, train_loss=loss, dev_metric=value, tie_break=tie_break)
    )
    history.loss_sum, history.loss_count = 0.0, 0


def _copy(sources: Sequence[Tensor], targets: Sequence[Tensor]) -> None:
    for source, target in zip(sources, targets, strict=True):
        target.detach().copy_(source.detach())
