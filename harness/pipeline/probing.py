"""Carries out extractions, and fits the probes that read each."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from harness.contract.base import RESULT_FILE, Input
from harness.contract.features import ExtractJob
from harness.contract.linear import Fold, LinearJob, LinearResult, cut_file
from harness.contract.probes import Output, ProbeJob, ProbeResult, TaskJob
from harness.jobs.execute import Executor, Finished
from harness.pipeline.evaluation import Evaluation, catching_failure, on_machine
from harness.pipeline.extractions import Extraction, Reader
from harness.pipeline.plan import Plan
from harness.results.quality import LinearProbe, TrainedProbe


def probe(
    plan: Plan, extractions: Iterable[Extraction], cuts: list[Evaluation], executor: Executor
) -> None:
    """Those of the extractions that these cuts of one model read."""
    by_name = {each.name: each for each in cuts}
    own = [
        _Jobs.of(each, plan, by_name, executor)
        for each in extractions
        if any(reader.model in by_name for reader in each.readers)
    ]
    if needs := [each.bytes_to_write() for each in own]:
        needed = max(needs) if plan.request.evict else sum(needs)
        executor.store.require_space(needed, f"Extracting {cuts[0].name}")
    for each in own:
        each.run()


@dataclass(frozen=True)
class _Jobs:
    """An extraction's jobs on one machine."""

    plan: Plan
    executor: Executor
    extract: ExtractJob
    key: str
    feature_bytes: int
    probes: list[tuple[Evaluation, Reader, TaskJob]]

    @classmethod
    def of(
        cls, extraction: Extraction, plan: Plan, by_name: dict[str, Evaluation], executor: Executor
    ) -> _Jobs:
        readers = [(by_name[r.model], r) for r in extraction.readers if r.model in by_name]
        job = on_machine(extraction.job, executor)
        key = executor.key(job, readers[0][0].model.family)
        # Named by their key, not their bytes, so that a stored probe outlives its features.
        features = Input(path=executor.store.path(job.stage, key), sha256=key)
        probes = [(e, r, probe_job(plan, extraction, r, features, executor)) for e, r in readers]
        return cls(plan, executor, job, key, extraction.feature_bytes, probes)

    def bytes_to_write(self) -> int:
        if not self._needs_features():
            return 0
        return max(0, self.feature_bytes - self.executor.store.size(self.extract.stage, self.key))

    def run(self) -> None:
        probes = [probe for probe in self.probes if probe[0].can_go_on]
        if not probes:
            return
        readers = list({evaluation.name: evaluation for evaluation, *_ in probes}.values())
        label = "-".join(["extract", *dict.fromkeys(job.task for *_, job in probes)])
        store, family = self.executor.store, self.plan.probes_family
        with catching_failure(readers), store.hold(self.extract.stage, self.key):
            if self._needs_features():
                readers[0].extract(self.executor, self.extract, label)
            for evaluation, reader, job in probes:
                if evaluation.can_go_on:
                    with catching_failure([evaluation]):
                        finished = evaluation.run(self.executor, job, family, f"probe-{job.task}")
                        evaluation.probes[job.task] = self._record(
                            evaluation, reader, job, finished
                        )
            if self.plan.request.evict and all(each.can_go_on for each in readers):
                store.remove(self.extract.stage, self.key)

    def _needs_features(self) -> bool:
        family = self.plan.probes_family
        return not all(self.executor.is_done(job, family) for *_, job in self.probes)

    def _record(
        self, evaluation: Evaluation, reader: Reader, job: TaskJob, finished: Finished
    ) -> TrainedProbe | LinearProbe:
        prepared = self.plan.tasks[job.task]

        def published(outputs: list[Output]) -> list[Output]:
            if self.plan.request.predictions:  # Of several seeds, the first.
                evaluation.outputs.setdefault(job.task, outputs)
            return prepared.published(outputs)

        provenance: dict[str, Any] = {
            "extraction": self.key,
            "extracted_utterances": prepared.utterances,
            "protocol": prepared.protocol,
        }
        if isinstance(job, ProbeJob):
            trained = finished.result(ProbeResult)
            trials = [
                trial.model_copy(update={"outputs": trial.outputs and published(trial.outputs)})
                for trial in trained.trials
            ]
            return TrainedProbe(
                **dict(trained) | {"trials": trials},
                training=job.training,
                split_sizes=prepared.record.sizes[0],
                **provenance,
            )
        has_cuts = isinstance(job, LinearJob) and job.cuts
        file = cut_file(reader.states) if has_cuts else RESULT_FILE
        fitted = LinearResult.read(finished.folder / file)
        cost, clips = evaluation.task_costs[job.task], len(prepared.tested_clips)
        return LinearProbe(
            **dict(fitted) | {"outputs": published(fitted.outputs)},
            **provenance,
            tried_bfloat16=self.extract.bfloat16,
            state_macs=cost.state_macs[: reader.states],
            costed_clips=None if clips == len(fitted.outputs) else clips,
            state_real_time_factors=cost.real_time_factors[: reader.states],
        )


def probe_job(
    plan: Plan, extraction: Extraction, reader: Reader, features: Input, executor: Executor
) -> TaskJob:
    settings, prepared = plan.settings, plan.tasks[reader.task]
    common: dict[str, Any] = {
        "task": reader.task,
        "kind": prepared.record.kind,
        "metric": prepared.record.metrics[0],
        "spelling": prepared.spelling,
        "features": features,
        "audio": prepared.audio,
        "device": executor.device,
        "tf32": settings.tf32,
    }
    if prepared.training:
        return ProbeJob(
            **common | dict[str, Any](prepared.folds[0].items()),
            states=reader.states if reader.states < extraction.states else None,
            training=prepared.training,
            seed=settings.seed,
            seeds=[settings.seed + offset for offset in range(settings.seeds)],
        )
    examples = {e.id: e for fold in prepared.folds for part in fold.values() for e in part}
    positions = {name: position for position, name in enumerate(examples)}
    folds = [
        Fold(**{split: [positions[each.id] for each in part] for split, part in fold.items()})
        for fold in prepared.folds
    ]
    # The linear probes of all cuts are one job.
    cuts = sorted({each.states for each in extraction.readers if each.task == reader.task})
    cuts = [] if cuts == [extraction.states] else cuts
    return LinearJob(**common, examples=list(examples.values()), folds=folds, cuts=cuts)
