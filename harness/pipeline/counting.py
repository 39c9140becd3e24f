"""Counts a model on the profiled utterances, and each of its states on each task's own clips."""

import math
from collections import defaultdict
from itertools import takewhile

from harness.basics.terminal import say
from harness.contract.audio import INDEX_FILE, SAMPLE_RATE, AudioIndex
from harness.contract.cost import TASK_COSTS_FILE, ProfileJob, ProfileResult, TaskClips, TaskCosts
from harness.contract.model import Loading, ModelSpec
from harness.errors import InputError
from harness.jobs.execute import Executor
from harness.models.unpadded import may_be_unpadded
from harness.models.zero_point import is_zero_point
from harness.pipeline.evaluation import Evaluation, on_machine
from harness.pipeline.plan import Plan
from harness.results.run import FeatureSummary, Skipped
from harness.results.tasks import task_label


def measure(plan: Plan, evaluation: Evaluation, executor: Executor) -> None:
    """All that comes before the probes."""
    tasks = [task for task in plan.tasks if task not in evaluation.tasks_left_out]
    counted = _profile(plan, tasks, evaluation, executor)
    if plan.settings.extract and evaluation.can_run("extraction", plan) and plan.audio:
        job = evaluation.extract_job(plan, evaluation.model.spec, plan.audio, "raw")
        stored, _ = evaluation.extract(executor, on_machine(job, executor), "extract")
        evaluation.features = FeatureSummary(
            **stored.model_dump(include={"layers", "width", "stride", "sha256"}),
            utterances=len(stored.utterances),
            per_utterance=stored.utterances,
        )
    if plan.recipe and evaluation.can_run("probes", plan):
        evaluation.states_to_probe = dict.fromkeys(tasks, counted.layers)
        if plan.settings.max_macs and not is_zero_point(evaluation.model.manifest):
            _keep_within(plan.settings.max_macs, plan, evaluation, executor)
        _say_if_mostly_padding(plan, evaluation)


def _profile(
    plan: Plan, tasks: list[str], evaluation: Evaluation, executor: Executor
) -> ProfileResult:
    """In one job, unless some tasks give the model options of their own."""
    model, settings = evaluation.model, plan.settings
    specs = {model.spec.model_dump_json(): model.spec}
    clips: dict[str, dict[str, TaskClips]] = defaultdict(dict)
    for task, prepared in ((task, plan.tasks[task]) for task in tasks):
        if settings.max_macs or not prepared.training:  # A trained probe reads every state.
            spec = model.spec_for(prepared.record.kind)
            specs[key := spec.model_dump_json()] = spec
            clips[key][task] = TaskClips(audio=prepared.audio, ids=prepared.tested_clips)
    if settings.latency:  # A stored time may be another machine's.
        executor = executor.forced()
    counts: list[ProfileResult] = []
    for key, spec in specs.items():
        job = ProfileJob(
            model=spec,
            lengths=plan.utterances.lengths,
            audio=plan.audio,
            tasks=clips[key],
            latency=settings.latency,
            # Counts are the same on every device.
            device=executor.device if settings.latency else "cpu",
            tf32=settings.tf32 and settings.latency,
            **evaluation.seed(plan),
        )
        label = "-".join(["profile", *(job.tasks if counts else ())])
        finished = evaluation.run(executor, job, model.family, label)
        counts.append(finished.result(ProfileResult))
        evaluation.note_loading(counts[-1].loading)
        if job.tasks:
            evaluation.task_costs |= TaskCosts.read(finished.folder / TASK_COSTS_FILE).tasks
    # It may name paths of this machine. What readers need of it is recorded with the model.
    evaluation.profile = counts[0].model_copy(update={"loading": Loading()})
    return evaluation.profile


def _keep_within(budget: int, plan: Plan, evaluation: Evaluation, executor: Executor) -> None:
    """The model competes with its first states alone, if the others cost more a clip."""
    every = dict(evaluation.states_to_probe)
    for task in every:
        clips = len(plan.tasks[task].tested_clips)
        costs = [macs / clips for macs in evaluation.task_costs[task].state_macs]
        fitting = len(list(takewhile(lambda macs: macs <= budget, costs)))
        where = f"{evaluation.name} on {task_label(task)}"
        if fitting:
            evaluation.states_to_probe[task] = fitting
            say(
                f"{where}: {fitting} of {len(costs)} states are within --max-macs. "
                f"The last of those costs {costs[fitting - 1]:,.0f} MACs a clip."
            )
        else:
            del evaluation.states_to_probe[task]
            cause = (
                f"The first state of {where} costs {costs[0]:,.0f} MACs a clip, "
                f"over --max-macs {budget:,}."
            )
            evaluation.skipped.append(Skipped(stage="probes", cause=cause, remedy="Raise that."))
    is_limited = any(count < every[task] for task, count in evaluation.states_to_probe.items())
    if is_limited and not evaluation.model.spec.depth:
        _try_a_cut(evaluation.model.spec, plan, evaluation, executor)


def _try_a_cut(spec: ModelSpec, plan: Plan, evaluation: Evaluation, executor: Executor) -> None:
    job = ProfileJob(
        model=spec.model_copy(update={"depth": 1}),
        lengths=plan.utterances.lengths[:1],
        audio=plan.audio,
        **evaluation.seed(plan),
    )
    try:
        finished = evaluation.run(executor, job, evaluation.model.family, "profile-cut")
    except InputError as error:
        say(f"{evaluation.name} runs whole, past --max-macs. {error.cause}", "yellow")
    else:
        evaluation.note_loading(finished.result(ProfileResult).loading)


def _say_if_mostly_padding(plan: Plan, evaluation: Evaluation) -> None:
    if not (window := evaluation.loadings[0].padded_to) or not evaluation.states_to_probe:
        return
    sets = {plan.tasks[task].audio.path for task in evaluation.states_to_probe}
    lengths = [u.samples for each in sets for u in AudioIndex.read(each / INDEX_FILE).utterances]
    padding = 1 - sum(lengths) / sum(math.ceil(each / window) * window for each in lengths)
    if padding > 0.5:
        remedy = " --unpadded runs it on the clips alone, as another and cheaper model."
        say(
            f"{evaluation.name} pads each clip to {window / SAMPLE_RATE:g} s, so {padding:.0%} of "
            f"what it hears will be padding.{remedy * may_be_unpadded(evaluation.model.spec)}",
            "yellow",
        )
