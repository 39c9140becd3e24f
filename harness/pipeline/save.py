"""Turns a run's outcomes into its files, and saves them where the request says."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from harness.archive.run import MANIFEST_FILE, SUITE_FILE, Run, lock_name, model_folder
from harness.archive.run_folder import check_free, write_folder, write_new_folder
from harness.basics.paths import user_path
from harness.basics.terminal import say
from harness.basics.yaml_file import yaml_text
from harness.environments.families import Family
from harness.errors import InputError
from harness.jobs.execute import Executor
from harness.models.model import ADAPTER_FOLDER
from harness.pipeline.clip_names import with_file_names
from harness.pipeline.evaluation import Evaluation, Outcome
from harness.pipeline.gather import gather
from harness.pipeline.plan import Plan
from harness.pipeline.predictions import check_predictions_file, write_predictions
from harness.pipeline.privacy import Scrubber
from harness.pipeline.request import Request
from harness.pipeline.resolution import raise_all
from harness.results.run import ModelResult
from harness.runtimes.base import SavesImages

RUNS = Path("runs")


def check_destination(request: Request, executor: Executor) -> None:
    """Find out before the work, not after it, that the run cannot be saved."""
    if request.with_image and not isinstance(executor.runtime, SavesImages):
        raise InputError(
            f"--with-image needs an image, and the {executor.runtime.name} runtime has none.",
            "Use --runtime docker or apptainer, or --archive alone.",
        )
    out = user_path(request.out or RUNS / executor.run_id)
    if request.predictions:
        check_predictions_file(request.predictions, out)
    if not _is_saved(request):
        return
    check_free(out)
    if request.is_archived:
        from harness.archive.bag import archive_path

        if (taken := archive_path(out.resolve())) == out.resolve():
            raise InputError("--out names the run's folder, not its archive.", "Leave off .zip.")
        if taken.exists():
            raise InputError(f"{taken} already exists.", "Give --out a new folder.")


def finish(outcomes: Sequence[Outcome], plan: Plan, executor: Executor) -> Run:
    run = saved(assemble(outcomes, plan, executor), plan.request)
    if plan.request.predictions:
        evaluations = [each for each in outcomes if isinstance(each, Evaluation)]
        write_predictions(user_path(plan.request.predictions), evaluations, plan)
        say(f"Predictions: {plan.request.predictions}")
    return checked(archived(run, outcomes, plan, executor), plan.request)


def assemble(outcomes: Sequence[Outcome], plan: Plan, executor: Executor) -> Run:
    """The run as it may be shared."""
    evaluations = [each for each in outcomes if isinstance(each, Evaluation)]
    scrub = Scrubber.of_run(plan, executor.store.root, [each.model for each in evaluations])
    results = gather(outcomes, plan)
    results = results.model_copy(update={"models": [_public(m, scrub) for m in results.models]})
    files = {lock_name(each.name): each.content for each in _families(outcomes, plan)}
    if plan.recipe:
        files[SUITE_FILE] = plan.recipe.text.encode()
    for result, outcome in zip(results.models, outcomes, strict=True):
        if isinstance(outcome, Evaluation):
            own = _model_files(outcome, scrub)
            files |= {f"{model_folder(result)}/{name}": data for name, data in own.items()}
    errors = {each.name: with_file_names(each.error, plan) for each in outcomes if each.error}
    return replace(Run.of(results, files), errors=errors)


def saved(run: Run, request: Request) -> Run:
    if not _is_saved(request):
        return run
    first, *others = run.results.models
    label = f"{1 + len(others)}-models" if others else first.folder.partition("-")[2]
    return replace(run, folder=write_out(request.out, label, run.files))


def write_out(out: str | Path | None, label: str, files: Mapping[str, bytes]) -> Path:
    if not out:
        return write_new_folder(RUNS, label, files)
    write_folder(user_path(out), files)
    return user_path(out)


def archived(run: Run, outcomes: Sequence[Outcome], plan: Plan, executor: Executor) -> Run:
    if not (run.folder and plan.request.is_archived):
        return run
    from harness.archive.bag import pack

    with TemporaryDirectory(dir=executor.store.root, prefix=".images-") as scratch:
        images = {}
        for family in _families(outcomes, plan) if plan.request.with_image else ():
            assert isinstance(executor.runtime, SavesImages)
            say(f"Saving the {family.name} image.")
            images[family.name] = Path(scratch, f"{family.name}.tar")
            executor.runtime.save_image(family, images[family.name])
        return replace(run, archive=pack(run.folder.resolve(), run.folder.resolve(), images))


def checked(run: Run, request: Request) -> Run:
    asked = [model for model in run.results.models if not model.zero_point] or run.results.models
    if request.check and not any(model.status == "ok" or model.tasks for model in asked):
        raise_all(list(run.errors.values()))
    return run


def _is_saved(request: Request) -> bool:
    return bool(request.out or request.always_save or request.is_archived)


def _families(outcomes: Sequence[Outcome], plan: Plan) -> set[Family]:
    evaluations = [each for each in outcomes if isinstance(each, Evaluation)]
    probes = {plan.probes_family} if any(each.probes for each in evaluations) else set()
    return {each.model.family for each in evaluations} | probes


def _model_files(evaluation: Evaluation, scrub: Scrubber) -> dict[str, bytes]:
    model = evaluation.model
    given, manifest = model.manifest, scrub.manifest(model.manifest)
    if manifest.options != given.options or manifest.task_options != given.task_options:
        say(
            f"{model.name}: a path or secret in `options` was left out of the run folder, so "
            "`harness reproduce` will lack it. Name files under `files`, relative to the adapter.",
            "yellow",
        )
    files = {f"logs/{label}.log": scrub(log).encode() for label, log in evaluation.logs.items()}
    files[MANIFEST_FILE] = yaml_text(manifest).encode()
    for name in model.adapter_digests():
        assert model.spec.adapter is not None
        files[f"{ADAPTER_FOLDER}/{name}"] = (model.spec.adapter.folder.path / name).read_bytes()
    return files


def _public(model: ModelResult, scrub: Scrubber) -> ModelResult:
    skipped = [
        each.model_copy(update={"cause": scrub(each.cause), "remedy": scrub(each.remedy)})
        for each in model.skipped
    ]
    public = {"error": model.error and scrub(model.error), "skipped": skipped}
    return model.model_copy(update=public | {"remarks": list(map(scrub, model.remarks))})
