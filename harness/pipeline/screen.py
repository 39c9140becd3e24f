"""`harness screen`: ranks many checkpoints, spending the most on the most promising."""

import json
import math
import re
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import fmean

import numpy as np
from scipy.stats import rankdata

from harness.analysis.anchors import SavedAnchors
from harness.analysis.cost import summarise
from harness.analysis.effective_rank import effective_ranks
from harness.analysis.mean_rank import mean_ranks
from harness.analysis.metrics import direction
from harness.contract.base import Input
from harness.contract.features import POOLED_FILE, ExtractJob, ExtractResult
from harness.jobs.execute import Executor
from harness.models.model import Model
from harness.pipeline.dispatch import Dispatcher, Step
from harness.pipeline.evaluation import Evaluation, job_settings, profile
from harness.pipeline.gather import gather
from harness.pipeline.plan import Plan, Rejected, is_zero_point
from harness.pipeline.probing import plan_rounds, probe
from harness.pipeline.run import Outcome
from harness.results.quality import Probe
from harness.results.run import Screening

_STEP = re.compile(r"(?i)(?:[-_=.]|^|step|iter|update|epoch|checkpoint|ckpt)(\d+)(k?)$")


@dataclass(frozen=True)
class Limits:
    max_macs: int | None
    keep: int
    # For the features of one checkpoint at a time.
    disk_bytes: int | None


def training_step(name: str) -> int | None:
    """The number that ends a checkpoint's name, as in checkpoint_12_400000 or step-50k."""
    found = _STEP.search(name)
    return int(found[1]) * (1000 if found[2] else 1) if found else None


class Screen:
    def __init__(self, plan: Plan, dispatcher: Dispatcher, limits: Limits) -> None:
        self._plan, self._dispatcher, self._limits = plan, dispatcher, limits
        self._alive: list[Evaluation] = []
        # Best first: the later a checkpoint left, the better it did.
        self._out: list[Evaluation] = []

    def run(
        self,
        models: list[Model | Rejected],
        ranking_audio: Input | None,
        anchors: SavedAnchors | None,
    ) -> list[Outcome]:
        """The checkpoints from best to worst, then FBANK, then the targets that could not run."""
        self._alive = [_entrant(model) for model in models if isinstance(model, Model)]
        self._apply(partial(_count, self._plan))
        self._drop(self._why_too_costly)
        if ranking_audio:
            self._apply(partial(_measure_rank, self._plan, ranking_audio))
        stages = self._stages()
        for number, tasks in enumerate(stages, 1):
            self._apply(partial(_probe, self._plan, tasks))
            if number < len(stages):
                self._cut(is_final=number == len(stages) - 1)
        baseline = [each for each in (*self._alive, *self._out) if each.screening is None]
        dropped = [each for each in self._out if each.screening]
        rejected = [model for model in models if isinstance(model, Rejected)]
        return [*self._finalists(anchors), *dropped, *baseline, *rejected]

    def _candidates(self) -> list[Evaluation]:
        return [each for each in self._alive if each.screening]

    def _apply(self, step: Step) -> None:
        self._alive = self._dispatcher.apply(step, self._alive, [self._plan.probes_family])
        self._drop(lambda each: "It failed." if each.error else None)
        self._out += [each for each in self._alive if each.error]
        self._alive = [each for each in self._alive if not each.error]

    def _drop(self, why: Callable[[Evaluation], str | None]) -> None:
        leaving = []
        for each in self._candidates():
            if reason := why(each):
                _note(each, dropped=reason)
                leaving.append(each)
        self._alive = [each for each in self._alive if not any(each is gone for gone in leaving)]
        self._out = leaving + self._out

    def _why_too_costly(self, each: Evaluation) -> str | None:
        assert each.profile is not None
        assert self._plan.suite is not None
        macs, limits = summarise(each.profile).upstream_macs, self._limits
        if limits.max_macs is not None and macs > limits.max_macs:
            return f"Its {macs:,} MACs are over --max-macs {limits.max_macs:,}."
        rounds = plan_rounds(each, self._plan, self._dispatcher.executor, self._plan.suite.tasks)
        need = max(one.feature_bytes for one in rounds)
        if limits.disk_bytes is not None and need > limits.disk_bytes:
            return (
                f"Its features need {need / 1e9:.3g} GB, "
                f"over the {limits.disk_bytes / 1e9:.3g} GB that --disk allows a job."
            )
        return None

    def _stages(self) -> list[list[str]]:
        """Tasks that share an extraction go together; the one with the cheapest probe first."""
        assert self._plan.suite is not None
        profiles = [each.profile for each in self._candidates() if each.profile]
        if not profiles:
            return []
        head_macs, tasks = summarise(profiles[0]).downstream_macs, self._plan.suite.tasks

        def training_macs(task: str) -> int:
            training = tasks[task].training
            assert training is not None
            return head_macs[task] * training.updates * training.batch_size * training.accumulation

        stages: dict[tuple[str, str], list[str]] = defaultdict(list)
        for task in sorted(tasks, key=training_macs):
            stages[tasks[task].audio.sha256, tasks[task].form].append(task)
        return list(stages.values())

    def _cut(self, *, is_final: bool) -> None:
        """Halve the field, judging on dev alone; --keep of them enter the last stage."""
        field, keep = self._candidates(), self._limits.keep
        room = keep if is_final else max(keep, math.ceil(len(field) / 2))
        if len(field) <= room:
            return
        tasks = list(field[0].probes)
        merit = mean_ranks({task: [_dev_merit(e.probes[task]) for e in field] for task in tasks})
        places = {
            field[i].model.name: place for place, i in enumerate(merit.argsort(stable=True), 1)
        }
        self._alive.sort(key=lambda each: places.get(each.model.name, 0))
        judged_on = " and ".join(task.upper() for task in tasks)

        def why(each: Evaluation) -> str | None:
            place = places[each.model.name]
            reason = f"It came {place} of {len(field)} on {judged_on} (dev), and {room} went on."
            return reason if place > room else None

        self._drop(why)

    def _finalists(self, anchors: SavedAnchors | None) -> list[Evaluation]:
        """By score; without one, by mean rank on test."""
        field = self._candidates()
        if not field:
            return []
        ranking = gather(list(self._alive), self._plan, [], anchors).ranking
        assert ranking is not None
        tables = (
            ranking.standings if ranking.why_no_score else {"score": ranking.standings["score"]}
        )
        rows = {}
        for metric, standings in tables.items():
            values = {standing.model: direction(metric) * standing.value for standing in standings}
            rows[metric] = [values.get(each.model.name, -math.inf) for each in field]
        merit = mean_ranks(rows)
        for each, position in zip(field, rankdata(merit, method="min"), strict=True):
            _note(each, position=int(position))
        return [field[index] for index in merit.argsort(stable=True)]


def _entrant(model: Model) -> Evaluation:
    if is_zero_point(model.manifest):
        return Evaluation(model)
    step = training_step(model.name)
    return Evaluation(
        model, screening=Screening(step=step, effective_rank=None, position=None, dropped=None)
    )


def _note(evaluation: Evaluation, **findings: object) -> None:
    assert evaluation.screening is not None
    evaluation.screening = evaluation.screening.model_copy(update=findings)


def _dev_merit(result: Probe) -> float:
    chosen = [t.best_dev_metric for t in result.trials if t.learning_rate == result.learning_rate]
    return direction(result.dev_metric) * fmean(chosen)


def _count(plan: Plan, evaluation: Evaluation, executor: Executor) -> None:
    profile(evaluation, plan, executor)
    evaluation.can_run("probes", plan, plan.why_no_suite)


def _probe(plan: Plan, tasks: list[str], evaluation: Evaluation, executor: Executor) -> None:
    probe(evaluation, plan, executor, tasks, evict=True)


def _measure_rank(plan: Plan, audio: Input, evaluation: Evaluation, executor: Executor) -> None:
    if evaluation.screening is None:
        return
    model, store = evaluation.model, executor.store
    job = ExtractJob(model=model.spec, audio=audio, form="pooled", **job_settings(plan, executor))
    key = executor.key(job, model.family)

    def fill(folder: Path) -> None:
        with store.hold(job.stage, key):
            pooled = evaluation.run(executor, job, model.family, "extract-rank")
            frames = np.array([each.frames for each in pooled.result(ExtractResult).utterances])
            ranks = effective_ranks(np.load(pooled.folder / POOLED_FILE) * frames[:, None, None])
            (folder / "ranks.json").write_text(json.dumps(ranks), encoding="utf-8")
            store.remove(job.stage, key)

    entry = store.ensure("ranks", key, fill, made_by=executor.made_by)
    _note(evaluation, effective_rank=json.loads((entry.path / "ranks.json").read_bytes()))
