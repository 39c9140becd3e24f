"""The list of a run's extractions: made once its models are counted, and never changed."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from harness.contract.audio import SAMPLE_RATE
from harness.contract.cost import ProfileResult
from harness.contract.features import BYTES_PER_VALUE, ExtractJob
from harness.pipeline.evaluation import Evaluation
from harness.pipeline.plan import Plan

if TYPE_CHECKING:
    from harness.suites.prepare import PreparedTask


@dataclass(frozen=True)
class Reader:
    """One model's probe on one task, which sees the first so many states."""

    model: str
    task: str
    states: int


@dataclass(frozen=True)
class Extraction:
    """One model's pass over one set of clips, as deep as its deepest reader needs."""

    # The machine that runs it adds its device, and may lack bfloat16.
    job: ExtractJob
    states: int
    feature_bytes: int
    # The deepest first.
    readers: tuple[Reader, ...]


def list_extractions(plan: Plan, evaluations: Iterable[Evaluation]) -> tuple[Extraction, ...]:
    """Tasks on the same clips share one, and so do the cuts of one model."""
    shared: dict[object, list[tuple[Evaluation, ProfileResult, Reader]]] = defaultdict(list)
    for each in evaluations:
        if each.error or each.profile is None:
            continue
        for task, states in each.states_to_probe.items():
            prepared = plan.tasks[task]
            spec = each.model.spec_for(prepared.record.kind)
            model = spec.model_dump_json(exclude={"depth"} if each.cuts_are_prefixes else None)
            key = each.model.family, model, prepared.audio, prepared.form
            shared[key].append((each, each.profile, Reader(each.name, task, states)))
    extractions = []
    for group in shared.values():
        group.sort(key=lambda member: -member[2].states)
        deepest, profile, reader = group[0]
        prepared = plan.tasks[reader.task]
        spec = deepest.model.spec_for(prepared.record.kind)
        states = profile.layers
        if deepest.cuts_are_prefixes and reader.states < states:  # The others are over the budget.
            states = max(2, reader.states)  # A cut keeps at least one block.
            spec = spec.model_copy(update={"depth": states - 1})
        job = deepest.extract_job(plan, spec, prepared.audio, prepared.form)
        # The check of one cut would decide for all, so that none got what it gets alone.
        job = job.model_copy(update={"bfloat16": plan.settings.bfloat16 and spec.depth is None})
        size = states * _bytes_a_state(profile, prepared)
        extractions.append(Extraction(job, states, size, tuple(r for *_, r in group)))
    return tuple(extractions)


def _bytes_a_state(profile: ProfileResult, task: PreparedTask) -> int:
    frames = task.seconds * SAMPLE_RATE / profile.stride
    return int((frames * BYTES_PER_VALUE[task.form] + task.utterances * 4) * profile.width)
