"""Turns a run folder back into the models and the plan that made it."""

from dataclasses import replace
from pathlib import Path

from harness.basics.hashing import file_digest
from harness.corpora.profiling import STANDARD_ID
from harness.environments.families import FAMILIES, Family
from harness.errors import HarnessError, InputError, UnreachableError
from harness.fetch.download import file_name
from harness.models.model import Model, resolve
from harness.models.targets import Target, read_manifest
from harness.pipeline.plan import (
    COST_SUITE,
    Plan,
    Rejected,
    Request,
    make_plan,
    needs_weights,
    require_one_usable,
)
from harness.pipeline.run_folder import MANIFEST_FILE, SUITE_FILE, lock_path, model_path
from harness.results.run import ModelResult, Results
from harness.store.entries import Store

_SUPPLY = "Pass the folder that holds it with --checkpoints DIR."


def completed(results: Results) -> Results:
    """A model that failed left no figures to reproduce."""
    models = [model for model in results.models if model.status == "ok"]
    if not models:
        raise InputError("Every model of this run failed, so there is nothing to reproduce.")
    return results.model_copy(update={"models": models})


def foreign_code(run: Path, results: Results) -> list[str]:
    """What would run although it did not come with this harness: adapters, and other packages."""
    targets = [_target(run, model) for model in results.models]
    adapters = [
        f"the adapter {(t.folder / t.manifest.adapter).relative_to(run)}"
        for t in targets
        if t.manifest.adapter
    ]
    known = {Family.bundled(name).lock_sha256 for name in FAMILIES}
    locks = sorted(lock_path(run, "*").parent.glob("*.lock"))
    return adapters + [
        f"the packages in locks/{lock.name}" for lock in locks if file_digest(lock) not in known
    ]


def recorded_plan(run: Path, results: Results, request: Request, store: Store) -> Plan:
    if results.utterance_set.id != STANDARD_ID and request.own_audio is None:
        raise InputError(
            "This run used its author's own recordings.", "Pass them with --audio DIR."
        )
    if results.settings.suite != COST_SUITE:
        settings = results.settings.model_copy(update={"suite": str(run / SUITE_FILE)})
        request = replace(request, settings=settings)
    plan = make_plan(request, store)
    if (lock := lock_path(run, plan.probes_family.name)).exists():
        return replace(plan, probes_family=replace(plan.probes_family, lock=lock))
    return plan


def recorded_models(
    run: Path, results: Results, checkpoints: Path | None, store: Store
) -> list[Model | Rejected]:
    models: list[Model | Rejected] = []
    for recorded in results.models:
        try:
            models.append(_model(run, recorded, results, checkpoints, store))
        except HarnessError as error:
            models.append(Rejected(recorded.name, error))
    require_one_usable(models)
    return models


def _target(run: Path, recorded: ModelResult) -> Target:
    target = read_manifest(model_path(run, recorded) / MANIFEST_FILE)
    manifest = target.manifest
    for written in (manifest.family, manifest.adapter or "", *manifest.files):
        if not (target.folder / written).resolve().is_relative_to(run.resolve()):
            raise InputError(f"{target.where('name')}: {written} lies outside the run folder.")
    return target.with_fields(name=recorded.name)


def _model(
    run: Path, recorded: ModelResult, results: Results, checkpoints: Path | None, store: Store
) -> Model:
    target = _target(run, recorded)
    source = target.manifest.checkpoint
    if isinstance(source, str):
        found = _find_checkpoint(source, recorded, checkpoints or Path())
        if found is None:
            raise InputError(
                f"The checkpoint {source} of {recorded.name} is not in the run, nor under "
                f"{checkpoints or 'this folder'}.",
                _SUPPLY,
            )
        target = target.with_fields(checkpoint=str(found))
    elif source and source.url and checkpoints and "checkpoint" in recorded.inputs:
        # The address may have died since.
        found = _find_checkpoint(file_name(source.url), recorded, checkpoints)
        target = target.with_fields(checkpoint=str(found) if found else source)
    had_weights = recorded.cost is not None and recorded.cost.nonzero_params is not None
    model = resolve(target, store, weights=needs_weights(results.settings) and had_weights)
    if model.unreachable:
        return replace(
            _with_recorded_lock(model, run),
            unreachable=UnreachableError(model.unreachable.cause, _SUPPLY),
        )
    if model.input_digests() != recorded.inputs:
        raise InputError(
            f"The checkpoint of {recorded.name} is not the one that the run used.",
            "Its SHA-256 is under `inputs` in results.json.",
        )
    return _with_recorded_lock(model, run)


def _with_recorded_lock(model: Model, run: Path) -> Model:
    return replace(model, family=replace(model.family, lock=lock_path(run, model.family.name)))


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
