"""Extracts a suite's features once, and trains each task's probe from them."""

from collections.abc import Collection
from dataclasses import dataclass

from harness.contract.audio import SAMPLE_RATE
from harness.contract.base import Input
from harness.contract.features import BYTES_PER_VALUE, ExtractJob
from harness.contract.probes import ProbeJob, ProbeResult
from harness.jobs.execute import Executor
from harness.pipeline.evaluation import Evaluation, job_settings
from harness.pipeline.plan import Plan
from harness.results.quality import Probe
from harness.tasks.benchmark import PAPER_TASKS


@dataclass(frozen=True)
class Round:
    """One extraction, and the probes that read it."""

    extraction: ExtractJob
    key: str
    probes: dict[str, ProbeJob]
    feature_bytes: int


def plan_rounds(
    evaluation: Evaluation, plan: Plan, executor: Executor, tasks: Collection[str]
) -> list[Round]:
    assert plan.suite is not None
    assert evaluation.profile is not None
    model, shape, common = evaluation.model, evaluation.profile, job_settings(plan, executor)
    rounds: dict[str, Round] = {}
    for task, prepared in plan.suite.tasks.items():
        if task not in tasks:
            continue
        job = ExtractJob(
            model=model.spec_for(PAPER_TASKS[task].kind),
            audio=prepared.audio,
            form=prepared.form,
            **common,
        )
        key = executor.key(job, model.family)
        frames = prepared.seconds * SAMPLE_RATE / shape.stride
        per_state = frames * BYTES_PER_VALUE[prepared.form] + prepared.utterances * 4
        rounds.setdefault(key, Round(job, key, {}, int(per_state * shape.layers * shape.width)))
        rounds[key].probes[task] = ProbeJob(
            task=task,
            kind=PAPER_TASKS[task].kind,
            metric=PAPER_TASKS[task].metrics("trained")[0],
            # Named by their key, not their bytes, so that a stored probe outlives its features.
            features=Input(path=executor.store.path(job.stage, key), sha256=key),
            audio=prepared.audio,
            **prepared.folds[0],
            training=prepared.training,
            seeds=[plan.settings.seed + offset for offset in range(plan.settings.seeds)],
            **common,
        )
    return list(rounds.values())


def probe(
    evaluation: Evaluation, plan: Plan, executor: Executor, tasks: Collection[str], *, evict: bool
) -> None:
    rounds = plan_rounds(evaluation, plan, executor, tasks)
    needs = [_bytes_to_write(each, plan, executor) for each in rounds]
    executor.store.require_space(
        max(needs, default=0) if evict else sum(needs), f"Extracting {evaluation.model.name}"
    )
    for each in rounds:
        with executor.store.hold(each.extraction.stage, each.key):
            _run_round(evaluation, plan, executor, each)
            if evict:
                executor.store.remove(each.extraction.stage, each.key)


def _needs_features(each: Round, plan: Plan, executor: Executor) -> bool:
    return not all(executor.is_done(job, plan.probes_family) for job in each.probes.values())


def _bytes_to_write(each: Round, plan: Plan, executor: Executor) -> int:
    if not _needs_features(each, plan, executor):
        return 0
    return max(0, each.feature_bytes - executor.store.size(each.extraction.stage, each.key))


def _run_round(evaluation: Evaluation, plan: Plan, executor: Executor, each: Round) -> None:
    assert plan.suite is not None
    if _needs_features(each, plan, executor):
        label = "-".join(["extract", *each.probes])
        evaluation.run(executor, each.extraction, evaluation.model.family, label)
    for task, job in each.probes.items():
        finished = evaluation.run(executor, job, plan.probes_family, f"probe-{task}")
        evaluation.probes[task] = Probe(
            **dict(finished.result(ProbeResult)),
            training=job.training,
            split_sizes={"train": len(job.train), "dev": len(job.dev), "test": len(job.test)},
            extraction=each.key,
            extracted_utterances=plan.suite.tasks[task].utterances,
            protocol=plan.suite.tasks[task].protocol,
        )
