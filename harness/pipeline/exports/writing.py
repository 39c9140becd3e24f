"""`--export`: each task's chosen encoder, cut at its state and with its probe, in a folder."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from harness.archive.run import Run
from harness.archive.run_folder import check_free, write_folder
from harness.basics.paths import user_path
from harness.basics.terminal import say
from harness.contract.base import RESULT_FILE, Input
from harness.contract.export import EXPORTER, ONNX_FILE, ExportJob, ExportResult
from harness.contract.linear import LinearJob
from harness.errors import HarnessError, InputError, explained
from harness.jobs.execute import Executor
from harness.models.manifest import RemoteCheckpoint
from harness.models.model import Model
from harness.pipeline.dispatch import Dispatcher
from harness.pipeline.evaluation import Evaluation, Outcome, on_machine
from harness.pipeline.exports.description import DESCRIPTION_FILE, Description
from harness.pipeline.extractions import Extraction, Reader, list_extractions
from harness.pipeline.plan import Outline, Plan
from harness.pipeline.probing import probe_job
from harness.pipeline.request import Request
from harness.pipeline.resolution import Rejected, raise_all
from harness.pipeline.save import RUNS
from harness.results.quality import Choice
from harness.results.run import Results
from harness.results.tasks import task_label
from harness.tasks.kinds import KINDS

if TYPE_CHECKING:
    from harness.suites.prepare import PreparedTask

_OPTION = "--export"
_UNPROVEN = "Too few were tested to tell whether it does better than an answer without listening."


def check_export(outline: Outline) -> None:
    """Find out before the work, not after it, that there can be no export."""
    request = outline.request
    if request.export is None:
        return
    if outline.recipe is None or outline.recipe.recipe.probing != "linear":
        raise InputError(
            f"{_OPTION} needs linear probes, and suite {outline.settings.suite} has none.",
            "Use --dataset NAME=PATH alone, or --suite linear.",
        )
    folder = user_path(request.export)
    # Without --out, the run goes into a new folder under RUNS.
    export, run = folder.resolve(), user_path(request.out or RUNS / "*").resolve()
    if export.is_relative_to(run) or run.is_relative_to(export):
        raise InputError(
            f"{_OPTION} {folder} and the run's folder would lie in one another, but a run can be "
            "shared, and an export holds your classes' names.",
            f"Give {_OPTION} a folder of its own.",
        )
    if request.predictions and user_path(request.predictions).resolve().is_relative_to(export):
        raise InputError(
            f"--predictions lies in {folder}, which is to be shipped.",
            "Give it a place of its own.",
        )
    check_free(folder, _OPTION)


def check_exporters(request: Request, models: Iterable[Model | Rejected]) -> None:
    """A family of the user's may lack the exporter, and adding it later would redo all its work."""
    if request.export is None or request.runtime.lower() == "current":
        return
    for model in models:
        if isinstance(model, Model) and EXPORTER.encode() not in model.family.content.lower():
            raise InputError(
                f"{_OPTION} needs {EXPORTER}, and the family of {model.name} lacks it.",
                f"Add {EXPORTER} to the requirements of {model.family.lock}.",
            )


def export_folders(plan: Plan) -> dict[str, Path]:
    """By task."""
    if plan.request.export is None:
        return {}
    if unreachable := plan.unreachable.get("probes"):
        raise unreachable
    tasks = [task for task, each in plan.tasks.items() if KINDS[each.record.kind].exportable]
    if not tasks:
        kinds = ", ".join(name for name, kind in KINDS.items() if kind.exportable)
        raise InputError("None of the run's tasks has an export.", f"These kinds have: {kinds}.")
    folder = user_path(plan.request.export)
    return {task: folder / task if len(tasks) > 1 else folder for task in tasks}


def exported(run: Run, outcomes: Sequence[Outcome], plan: Plan, dispatcher: Dispatcher) -> Run:
    """The run is saved already, and nothing of an export goes into it."""
    folders = export_folders(plan)
    # A model that failed on one task may be the choice for another.
    evaluations = [replace(each, errors=[]) for each in outcomes if isinstance(each, Evaluation)]
    exports: dict[str, Path | HarnessError] = {}
    for task in plan.tasks if folders else ():
        if task not in folders:
            say(f"{task_label(task)} is passed over: {plan.tasks[task].record.kind} has no export.")
            continue
        try:
            write_folder(
                folders[task], _files(task, run.results, evaluations, plan, dispatcher), _OPTION
            )
            exports[task] = folders[task]
        except (HarnessError, OSError) as raised:
            error = explained(raised)
            cause = f"{task_label(task)} was not exported. {error.cause}"
            exports[task] = HarnessError(cause, error.remedy)
    if plan.request.check:
        raise_all([each for each in exports.values() if isinstance(each, HarnessError)])
    return replace(run, exports=exports)


def _files(
    task: str, results: Results, evaluations: list[Evaluation], plan: Plan, dispatcher: Dispatcher
) -> dict[str, bytes | Path]:
    from harness.analysis.choice import provisional_choice
    from harness.pipeline.exports.readme import readme

    if not (choice := results.choice.get(task) or provisional_choice(results, task)):
        within = " within --max-macs" * bool(plan.settings.max_macs)
        raise HarnessError(f"No trained model{within} has learned it.", "The report says more.")
    extraction, reader = next(
        (extraction, reader)
        for extraction in list_extractions(plan, evaluations)
        for reader in extraction.readers
        if (reader.model, reader.task) == (choice.model, task)
    )
    model = next(each.model for each in evaluations if each.name == choice.model)
    # Like any other step, on a GPU or on the cluster.
    step = partial(_make_and_check, plan, extraction, reader, choice.state)
    (done,) = dispatcher.apply(step, [Evaluation(model)])
    if error := done.error:
        raise HarnessError(f"The choice is {model.name}. {error.cause}", error.remedy)

    folder = dispatcher.executor.store.path("export", done.jobs[-1].key)
    classes = ExportResult.read(folder / RESULT_FILE).classes
    about = _description(task, choice, classes, model, plan.tasks[task], results)
    if task not in results.choice:
        say(
            f"{task_label(task)}: {model.name} is exported at state {choice.state}. {_UNPROVEN}",
            "yellow",
        )
    return {
        **{file.name: file for file in folder.glob(f"{ONNX_FILE}*")},
        DESCRIPTION_FILE: f"{about.model_dump_json(indent=1, by_alias=True)}\n".encode(),
        "README.md": readme(about).encode(),
    }


def _description(
    task: str,
    choice: Choice,
    classes: list[str],
    model: Model,
    prepared: PreparedTask,
    results: Results,
) -> Description:
    source = model.manifest.checkpoint
    on_hub = source if isinstance(source, RemoteCheckpoint) and source.hub else None
    examples = (each for fold in prepared.folds for part in fold.values() for each in part)
    return Description(
        task=task,
        kind=prepared.record.kind,
        classes=[prepared.class_names.get(each, each) for each in classes],
        separator=" " if prepared.spelling == "tokens" else "",
        model=model.name,
        hub=on_hub and f"{on_hub.hub}@{on_hub.revision}",
        inputs=model.input_digests(),
        state=choice.state,
        # No probe is fitted on a trial.
        clips=len({each.id for each in examples if len(each.clips) == 1}),
        choice=choice,
        cautions=prepared.record.cautions + [_UNPROVEN] * (task not in results.choice),
        protocol=prepared.protocol,
        harness_version=results.harness_version,
        created=results.created,
    )


def _make_and_check(
    plan: Plan,
    extraction: Extraction,
    reader: Reader,
    state: int,
    evaluation: Evaluation,
    executor: Executor,
) -> None:
    from harness.pipeline.exports.graph import require_own_answers

    # In float32 whatever the run's precision, since that is what the graph computes.
    extract = on_machine(extraction.job.model_copy(update={"bfloat16": False}), executor)
    family = evaluation.model.family
    key = executor.key(extract, family)
    features = Input(path=executor.store.path(extract.stage, key), sha256=key)
    probe = probe_job(plan, extraction, reader, features, executor)
    assert isinstance(probe, LinearJob)
    probe = probe.model_copy(update={"states": reader.states, "cuts": []})
    job = ExportJob(model=extract.model, probe=probe, state=state, seed=extract.seed)
    with executor.store.hold(extract.stage, key):
        if not executor.is_done(job, family):
            evaluation.extract(executor, extract, f"extract-{reader.task}")
        finished = evaluation.run(executor, job, family, f"export-{reader.task}")
        if plan.request.evict:
            executor.store.remove(extract.stage, key)
    require_own_answers(finished.folder, finished.result(ExportResult).checks)
