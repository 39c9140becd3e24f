"""A model's totals, from the worker's per-utterance and per-module records."""

from collections import Counter
from collections.abc import Sequence

from harness.contract.audio import BUCKETS, SAMPLE_RATE
from harness.contract.cost import ProfileResult, UtteranceCost
from harness.errors import HarnessError
from harness.results.cost import BucketCost, Cost
from harness.tasks.benchmark import PAPER_TASKS


def summarise(profile: ProfileResult) -> Cost:
    """Given a Cost, this works out its totals afresh."""
    if faults := _inconsistencies(profile):
        raise HarnessError(f"The cost records contradict each other: {'; '.join(faults)}.")
    utterances = profile.utterances
    upstream = sum(each.upstream_macs for each in utterances)
    downstream = {
        task: sum(each.downstream_macs[task] for each in utterances) for task in PAPER_TASKS
    }
    modules: Counter[str] = Counter()
    for each in utterances:
        modules.update(each.modules)
    return Cost(
        **{field: getattr(profile, field) for field in ProfileResult.model_fields},
        upstream_macs=upstream,
        superb_macs=_superb_macs(utterances),
        buckets={
            bucket: _bucket_cost([each for each in utterances if each.bucket == bucket])
            for bucket in BUCKETS
        },
        modules=dict(modules),
        downstream_macs=downstream,
        total_macs={task: upstream + downstream[task] for task in PAPER_TASKS},
        mix_macs=sum(each.mix_macs for each in utterances),
        macs_per_second=upstream * SAMPLE_RATE // sum(each.samples for each in utterances),
        exact=not profile.unknown_operators,
        recurrent_fault=any(each.recurrent_operations_2022 for each in utterances),
    )


def _bucket_cost(utterances: Sequence[UtteranceCost]) -> BucketCost:
    return BucketCost(
        upstream_macs=sum(each.upstream_macs for each in utterances),
        superb_macs=_superb_macs(utterances),
    )


def _superb_macs(utterances: Sequence[UtteranceCost]) -> int:
    """What one session of the 2022 profiler gives for these utterances, shortest first.

    After each call of a recurrent layer it added half of that layer's running total of operations.
    So with such layers the buckets, each a session of its own, do not add up to the whole.
    """
    macs = 0
    running: Counter[str] = Counter()
    for each in sorted(utterances, key=lambda each: each.samples):
        macs += each.upstream_macs - each.recurrent_macs + each.attention_extra
        for layer, calls in each.recurrent_operations_2022.items():
            for operations in calls:
                running[layer] += operations
                macs += running[layer] // 2
    return macs


def _inconsistencies(profile: ProfileResult) -> list[str]:
    faults = [] if profile.utterances else ["there are no utterances"]
    for each in profile.utterances:
        faults += [f"utterance {each.id} {fault}" for fault in _utterance_faults(each)]
    counts = profile.module_params.values()
    for name, stated, parts in (
        ("params", profile.params, [count.total for count in counts]),
        ("used_params", profile.used_params, [count.used for count in counts]),
        ("nonzero_params", profile.nonzero_params, [count.nonzero for count in counts]),
    ):
        summed = sum(part or 0 for part in parts)
        if summed != (stated or 0):
            faults.append(f"{name} is {stated}, but the modules' add up to {summed}")
    return faults


def _utterance_faults(utterance: UtteranceCost) -> list[str]:
    faults = []
    if (summed := sum(utterance.modules.values())) != utterance.upstream_macs:
        faults.append(
            f"has upstream_macs {utterance.upstream_macs}, but its modules add up to {summed}"
        )
    if utterance.recurrent_macs > utterance.upstream_macs:
        faults.append("has more recurrent_macs than upstream_macs")
    if utterance.samples <= 0:
        faults.append("has no samples")
    if any(
        heads.keys() != set(PAPER_TASKS)
        for heads in (utterance.downstream_macs, utterance.full_downstream_macs)
    ):
        faults.append("lacks the count of a head")
    return faults
