"""`harness reproduce`: turns a run back into the plan and the models that made it."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from harness.analysis.anchors import SavedAnchors, anchors_of, recorded_anchors
from harness.analysis.differences import Differences, differences
from harness.archive.opening import locate
from harness.archive.run import MANIFEST_FILE, SUITE_FILE, Run, lock_name, model_folder
from harness.archive.verify import verified_run
from harness.basics.hashing import file_digest
from harness.basics.paths import user_path
from harness.basics.terminal import say
from harness.corpora.profiling import STANDARD_ID
from harness.environments.families import FAMILIES, Family
from harness.errors import HarnessError, InputError, UnreachableError
from harness.fetch.download import file_name
from harness.models.model import Model, resolve
from harness.models.targets import Target, read_manifest
from harness.pipeline.command import HIDDEN
from harness.pipeline.evaluation import Evaluation
from harness.pipeline.plan import (
    Outline,
    Plan,
    if_reachable,
    outline,
    prepared_suite,
    profiled_audio,
)
from harness.pipeline.request import ReproduceRequest, as_request
from harness.pipeline.resolution import raise_all
from harness.pipeline.run import dispatching, evaluate_all
from harness.pipeline.save import finish
from harness.results.run import ANALYSIS_REVISION, COST_SUITE, LIVE_RUNTIME, ModelResult, Results
from harness.store.entries import Store

_SUPPLY = "Pass the folder that holds it with --checkpoints DIR."


@dataclass(frozen=True)
class Reproduction:
    run: Run
    differences: Differences


def reproduce(request: ReproduceRequest) -> Reproduction:
    path = user_path(request.run)
    original = _completed(verified_run(path).results)
    with locate(path) as location:
        folder = location.folder.absolute()
        _require_trust(request, _foreign_code(folder, original))
        asked = _outline(request, folder, original)
        with dispatching(asked.request) as dispatcher:
            store, missing, fresh = dispatcher.executor.store, list[HarnessError](), []
            for recorded in original.models:
                with _noting(missing):
                    model = _model(folder, recorded, asked, request.checkpoints, store)
                    fresh.append(Evaluation(model, original.tasks.keys() - recorded.tasks))
            plan = _with_inputs(asked, original, store, missing)
            if plan.needs_weights or plan.settings.latency:
                dispatcher.confirm_gpus(fresh[0].model.family)
            again = finish(evaluate_all(fresh, plan, dispatcher), plan, dispatcher.executor)
    return Reproduction(again, differences(original, again.results))


@contextmanager
def _noting(missing: list[HarnessError]) -> Iterator[None]:
    try:
        yield
    except HarnessError as error:
        missing.append(InputError(error.cause, error.remedy))


def _completed(results: Results) -> Results:
    """Of a model that failed, only the tasks that it finished can be run again."""
    finished = (model for model in results.models if model.status == "ok" or model.tasks)
    models = [model.model_copy(update={"status": "ok"}) for model in finished]
    for name in sorted({m.name for m in results.models} - {m.name for m in models}):
        say(f"{name} failed in the original run, and is left out.", "yellow")
    if not models:
        raise InputError("Every model of this run failed, so there is nothing to reproduce.")
    if any(model.environment and model.environment.runtime == LIVE_RUNTIME for model in models):
        raise InputError(
            "This run counted a module in its author's own process, and holds no way to build it.",
            "Ask for a run that was made from a manifest.",
        )
    return results.model_copy(update={"models": models})


def _require_trust(request: ReproduceRequest, code: list[str]) -> None:
    if code and not (request.trust(code) if callable(request.trust) else request.trust):
        listed = "".join(f"\n  {each}" for each in code)
        raise InputError(
            f"This run brings code that would be executed:{listed}",
            "\nRead it first; then pass --trust.",
        )


def _foreign_code(run: Path, results: Results) -> list[str]:
    """What would run although it did not come with this harness: adapters, and other packages."""
    targets = [_target(run, model) for model in results.models]
    adapters = [
        f"the adapter {(t.folder / t.manifest.adapter).relative_to(run)}"
        for t in targets
        if t.manifest.adapter
    ]
    locks = [
        lock for lock in sorted(run.glob(lock_name("*"))) if _family(run, lock.stem).lock == lock
    ]
    return adapters + [f"the packages in {lock.relative_to(run)}" for lock in locks]


def _family(run: Path, name: str) -> Family:
    """The run's own, unless the bundled one pins all the same and adds what today's jobs import."""
    lock = run / lock_name(name)
    if name not in FAMILIES:
        return Family(name, lock)
    bundled = Family.bundled(name)
    if not lock.exists():
        return bundled
    recorded = Family(name, lock)
    ours, theirs = (set(re.split(rb"\n(?=\S)", f.content.strip())) for f in (bundled, recorded))
    return bundled if theirs <= ours else recorded


def _outline(request: ReproduceRequest, run: Path, original: Results) -> Outline:
    tried = any(p.tried_bfloat16 for model in original.models for p in model.linear_probes.values())
    settings = original.settings.model_copy(update={"bfloat16": tried})
    suite = COST_SUITE if settings.suite == COST_SUITE else run / SUITE_FILE
    asked = as_request(request, targets=request.run, suite=suite, force=True, evict=True)
    if request.variant.lower() == "auto" and not asked.demands_gpu:
        asked = replace(asked, variant=_recorded_variant(original))
    plan = outline("reproduce", asked, request)
    # Which lead over FBANK sets the scale was decided by the analysis of its day.
    is_older = original.analysis_revision < ANALYSIS_REVISION
    anchors = None
    if is_older and original.ranking and not original.ranking.why_no_score:
        anchors = SavedAnchors("the original run", anchors_of(original))
    return replace(
        plan,
        request=replace(asked, suite=None),
        settings=settings,
        anchors=recorded_anchors(original) or anchors,
        probes_family=_family(run, plan.probes_family.name),
    )


def _recorded_variant(results: Results) -> str:
    recorded = {job.environment.variant for model in results.models for job in model.jobs}
    return next((variant for variant in ("cpu", "cuda") if variant in recorded), "auto")


def _with_inputs(
    asked: Outline, original: Results, store: Store, missing: list[HarnessError]
) -> Plan:
    """Or else one error that names all that is missing."""
    request, recipe, audio, suite = asked.request, asked.recipe, None, None
    had_audio = any(utterance.sha256 for utterance in original.utterance_set.utterances)
    needs_audio = any(m.features or (m.cost and m.cost.method == "values") for m in original.models)
    if original.utterance_set.id != STANDARD_ID and not request.audio:
        cause = "The recordings on which its author counted the cost."
        missing.append(InputError(cause, "Pass them with --audio DIR."))
    elif request.audio or needs_audio or (asked.settings.extract and not recipe):
        with _noting(missing):
            # Before schema 3, recordings always went by their names.
            is_named = original.settings.include_private or original.schema_version < 3
            naming = asked.with_settings(include_private=is_named)
            audio = if_reachable(profiled_audio, naming, store)
            if had_audio and isinstance(audio, UnreachableError):
                raise audio
    elif recipe:
        asked = asked.with_settings(extract=False)
    own = {task for task, record in original.tasks.items() if record.is_own}
    for task in sorted(absent := own - request.datasets.keys()):
        missing.append(InputError(f"The dataset {task}.", f"Pass it with --dataset {task}=PATH."))
    unanchored = replace(asked, anchors=None)
    # One at a time, so that each corpus that is missing gets named.
    for task in original.tasks:
        if recipe and task not in absent:
            with _noting(missing):
                prepared_suite(recipe, unanchored.with_settings(tasks=[task]), store)
    raise_all(missing, "Nothing was run. To reproduce this run, first supply:")
    if recipe:
        suite = if_reachable(partial(prepared_suite, recipe), unanchored, store)
    plan = Plan.of(asked, audio, suite)
    return plan if plan.protocol == original.protocol else replace(plan, anchors=None)


def _target(run: Path, recorded: ModelResult) -> Target:
    target = read_manifest(run / model_folder(recorded) / MANIFEST_FILE)
    manifest = target.manifest
    for written in (manifest.family, manifest.adapter or "", *manifest.files):
        if not (target.folder / written).resolve().is_relative_to(run.resolve()):
            raise InputError(f"{target.where('name')}: {written} lies outside the run folder.")
    return replace(target.with_fields(name=recorded.name), cut_from=recorded.cut_from)


def _model(
    run: Path, recorded: ModelResult, plan: Outline, checkpoints: str | Path | None, store: Store
) -> Model:
    target, folder = _target(run, recorded), user_path(checkpoints or ".")
    if HIDDEN in str([target.manifest.options, target.manifest.task_options]):
        say(f"{recorded.name}: a path or secret in `options` is not in the run.", "yellow")
    source = target.manifest.checkpoint
    if isinstance(source, str):
        found = _find_checkpoint(source, recorded, folder)
        if found is None:
            raise InputError(
                f"The checkpoint {source} of {recorded.name} is not in the run, nor under "
                f"{checkpoints or 'this folder'}.",
                _SUPPLY,
            )
        target = target.with_fields(checkpoint=str(found))
    elif source and source.url and checkpoints and "checkpoint" in recorded.inputs:
        # The address may have died since.
        found = _find_checkpoint(file_name(source.url), recorded, folder)
        target = target.with_fields(checkpoint=str(found) if found else source)
    had_weights = recorded.cost is not None and recorded.cost.nonzero_params is not None
    model = resolve(target, store, weights=plan.needs_weights and had_weights)
    if model.unreachable:
        raise InputError(f"The weights of {recorded.name}: {model.unreachable.cause}", _SUPPLY)
    if not recorded.inputs.items() <= model.input_digests().items():
        raise InputError(
            f"The checkpoint of {recorded.name} is not the one that the run used.",
            "Its SHA-256 is under `inputs` in results.json.",
        )
    return replace(model, family=_family(run, model.family.name))


def _find_checkpoint(name: str, recorded: ModelResult, folder: Path) -> Path | None:
    """Of several files with the recorded name, the one with the recorded contents."""
    found = [path.absolute() for path in folder.glob("**/*") if path.name == name]
    wanted = {
        Path(key).relative_to("checkpoint"): digest
        for key, digest in recorded.inputs.items()
        if Path(key).is_relative_to("checkpoint")
    }

    def matches(path: Path) -> bool:
        return all((path / n).is_file() and file_digest(path / n) == d for n, d in wanted.items())

    return next(filter(matches, found), found[0] if found else None)
