"""Extracts a suite's features once, and fits each task's probe to them."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from harness.contract.audio import SAMPLE_RATE
from harness.contract.base import RESULT_FILE, Input
from harness.contract.features import BYTES_PER_VALUE, ExtractJob
from harness.contract.linear import Fold, LinearJob, LinearResult, cut_file
from harness.contract.probes import Output, ProbeJob, ProbeResult, TaskJob
from harness.errors import HarnessError, InputError
from harness.jobs.execute import Executor, Finished
from harness.pipeline.evaluation import Evaluation
from harness.pipeline.plan import Plan
from harness.pipeline.resolution import raise_all
from harness.results.quality import LinearProbe, TrainedProbe
from harness.tasks.measures import without_text

if TYPE_CHECKING:
    from harness.suites.prepare import PreparedTask


@dataclass(frozen=True)
class Round:
    """One extraction, and the probes that read it."""

    extraction: ExtractJob
    key: str
    probes: dict[str, TaskJob]
    feature_bytes: int


def plan_rounds(
    plan: Plan, tasks: Collection[str], evaluation: Evaluation, executor: Executor
) -> list[Round]:
    assert plan.suite is not None
    assert evaluation.profile is not None
    model, shape = evaluation.model, evaluation.profile
    rounds: dict[str, Round] = {}
    for task, prepared in plan.suite.tasks.items():
        if task not in tasks:
            continue
        spec = model.spec_for(prepared.record.kind)
        spec = spec.model_copy(update={"depth": evaluation.extracted_depth or spec.depth})
        job = evaluation.extraction(plan, executor, spec, prepared.audio, prepared.form)
        job = job.model_copy(update={"bfloat16": plan.settings.bfloat16 and executor.has_bfloat16})
        key = executor.key(job, model.family)
        frames = prepared.seconds * SAMPLE_RATE / shape.stride
        per_state = frames * BYTES_PER_VALUE[prepared.form] + prepared.utterances * 4
        rounds.setdefault(key, Round(job, key, {}, int(per_state * shape.layers * shape.width)))
        # Named by their key, not their bytes, so that a stored probe outlives its features.
        features = Input(path=executor.store.path(job.stage, key), sha256=key)
        probing = _job(task, prepared, features, plan, executor)
        rounds[key].probes[task] = _on_own_states(probing, evaluation)
    return list(rounds.values())


def _on_own_states(job: TaskJob, evaluation: Evaluation) -> TaskJob:
    """A cut model may read a deeper one's features. Linear probes of all cuts are one job."""
    assert evaluation.profile is not None
    if len(evaluation.sharing_cuts) < 2:
        return job
    if isinstance(job, LinearJob):
        return job.model_copy(update={"cuts": evaluation.sharing_cuts})
    is_deepest = evaluation.extracted_depth == evaluation.model.spec.depth
    return job if is_deepest else job.model_copy(update={"states": evaluation.profile.layers})


def probe(plan: Plan, tasks: Collection[str], evaluation: Evaluation, executor: Executor) -> None:
    rounds = plan_rounds(plan, tasks, evaluation, executor)
    evict = plan.request.evict and evaluation.extracted_depth is None
    needs = [_bytes_to_write(each, plan, executor) for each in rounds]
    executor.store.require_space(
        max(needs, default=0) if evict else sum(needs), f"Extracting {evaluation.name}"
    )
    refusals: list[HarnessError] = []
    for each in rounds:
        with executor.store.hold(each.extraction.stage, each.key), _noting(refusals):
            if _needs_features(each, plan, executor):
                evaluation.extract(executor, each.extraction, "-".join(["extract", *each.probes]))
            for task, job in each.probes.items():
                with _noting(refusals):
                    finished = evaluation.run(executor, job, plan.probes_family, f"probe-{task}")
                    evaluation.probes[task] = _record(job, each, finished, plan, evaluation)
            if evict:
                executor.store.remove(each.extraction.stage, each.key)
    raise_all(refusals)


@contextmanager
def _noting(refusals: list[HarnessError]) -> Iterator[None]:
    """A model that does not suit one task may still suit the others."""
    try:
        yield
    except InputError as error:
        refusals.append(error)


def _needs_features(each: Round, plan: Plan, executor: Executor) -> bool:
    return not all(executor.is_done(job, plan.probes_family) for job in each.probes.values())


def _bytes_to_write(each: Round, plan: Plan, executor: Executor) -> int:
    if not _needs_features(each, plan, executor):
        return 0
    return max(0, each.feature_bytes - executor.store.size(each.extraction.stage, each.key))


def _job(
    task: str, prepared: PreparedTask, features: Input, plan: Plan, executor: Executor
) -> TaskJob:
    settings = plan.settings
    common: dict[str, Any] = {
        "task": task,
        "kind": prepared.record.kind,
        "metric": prepared.record.metrics[0],
        "spelling": prepared.spelling,
        "features": features,
        "audio": prepared.audio,
        "device": executor.device,
        "tf32": settings.tf32,
    }
    if prepared.training:
        seeds = [settings.seed + offset for offset in range(settings.seeds)]
        common |= prepared.folds[0].items()
        return ProbeJob(**common, training=prepared.training, seed=settings.seed, seeds=seeds)
    examples = {e.id: e for fold in prepared.folds for part in fold.values() for e in part}
    positions = {name: position for position, name in enumerate(examples)}
    folds = [
        Fold(**{split: [positions[each.id] for each in part] for split, part in fold.items()})
        for fold in prepared.folds
    ]
    return LinearJob(**common, examples=list(examples.values()), folds=folds)


def _record(
    job: TaskJob, fed_by: Round, finished: Finished, plan: Plan, evaluation: Evaluation
) -> TrainedProbe | LinearProbe:
    assert plan.suite is not None
    prepared = plan.suite.tasks[job.task]
    is_private = prepared.record.is_own and not plan.settings.include_private

    def public(outputs: list[Output]) -> list[Output]:
        has_transcripts = not prepared.record.classes
        return list(map(without_text, outputs)) if is_private and has_transcripts else outputs

    provenance: dict[str, Any] = {
        "extraction": job.features.sha256,
        "extracted_utterances": prepared.utterances,
        "protocol": prepared.protocol,
    }
    if isinstance(job, LinearJob):
        assert evaluation.profile is not None
        own = cut_file(evaluation.profile.layers) if job.cuts else RESULT_FILE
        fitted = LinearResult.read(finished.folder / own)
        fields = dict(fitted) | {"outputs": public(fitted.outputs)}
        return LinearProbe(**fields, **provenance, tried_bfloat16=fed_by.extraction.bfloat16)
    assert isinstance(job, ProbeJob)
    trained = finished.result(ProbeResult)
    trials = [
        t.model_copy(update={"outputs": t.outputs and public(t.outputs)}) for t in trained.trials
    ]
    return TrainedProbe(
        **dict(trained) | {"trials": trials},
        training=job.training,
        split_sizes=prepared.record.sizes[0],
        **provenance,
    )
