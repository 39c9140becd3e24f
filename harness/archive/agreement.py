"""Checks that a run's other files, and its settings, say the same as its results."""

from collections.abc import Iterator, Mapping
from pathlib import Path

from harness.analysis.anchors import ANCHORS_FILE, anchors_of, read_anchors
from harness.archive.contents import plain_name
from harness.archive.figures import mismatches, shown
from harness.archive.run import MANIFEST_FILE, SUITE_FILE, lock_name, model_folder
from harness.archive.schema import SCHEMA_FILE
from harness.basics.yaml_file import read_yaml
from harness.corpora.profiling import STANDARD_ID, standard_lengths
from harness.errors import InputError
from harness.models.manifest import Manifest, RemoteCheckpoint
from harness.models.zero_point import is_zero_point
from harness.results.run import COST_SUITE, LIVE_RUNTIME, RESULTS_FILE, ModelResult, Results

PAPERS_SUITE = "minisuperb"


def check_agreement(folder: Path, results: Results, digests: Mapping[str, str]) -> Iterator[str]:
    if SCHEMA_FILE not in digests:
        yield f"{SCHEMA_FILE}: missing"
    for name, recorded in _recorded_digests(results):
        if digests.get(name) != recorded:
            found = digests.get(name, "missing")
            yield f"{name}: {RESULTS_FILE} has {recorded}, the file is {found}"
    if results.utterance_set.id == STANDARD_ID:
        place = f"{RESULTS_FILE}: utterance_set"
        yield from mismatches(place, results.utterance_set.lengths, standard_lengths().lengths)
    if ANCHORS_FILE in digests:
        yield from mismatches(
            ANCHORS_FILE, read_anchors(folder / ANCHORS_FILE).contents, anchors_of(results)
        )
    elif results.ranking and results.ranking.anchors:
        yield f"{ANCHORS_FILE}: missing"
    for model in results.models:
        if model.environment and model.environment.runtime != LIVE_RUNTIME:
            yield from _check_manifest(folder, model, results)
    has_probes = results.settings.suite != COST_SUITE or results.protocol or results.tasks
    if has_probes or SUITE_FILE in digests:
        yield from _check_recipe(folder, results)


def _recorded_digests(results: Results) -> Iterator[tuple[str, str]]:
    if results.recipe_sha256:
        yield SUITE_FILE, results.recipe_sha256
    for model in results.models:
        for environment in (model.environment, *(job.environment for job in model.jobs)):
            if environment and environment.lock_sha256:
                yield lock_name(environment.family), environment.lock_sha256
        for source, recorded in model.inputs.items():
            if source.startswith("adapter/"):
                yield plain_name(f"{model_folder(model)}/{source}"), recorded


def _differ(file: str, facts: Mapping[str, tuple[object, object]]) -> Iterator[str]:
    for what, (stated, recorded) in facts.items():
        if stated != recorded:
            yield f"{file}: {what} is {shown(stated)}, but {RESULTS_FILE} has {shown(recorded)}"


def _check_manifest(folder: Path, model: ModelResult, results: Results) -> Iterator[str]:
    assert model.environment is not None
    name = f"{model_folder(model)}/{MANIFEST_FILE}"
    try:
        manifest = read_yaml(folder / name, Manifest)
    except InputError as error:
        yield f"{name}: {error.cause if (folder / name).exists() else 'missing'}"
        return
    facts: dict[str, tuple[object, object]] = {
        "the family": (Path(manifest.family).stem, model.environment.family),
        "the depth": (manifest.depth, model.depth),
        "unpadded": (manifest.unpadded, model.unpadded),
        "having an adapter": (
            bool(manifest.adapter),
            any(n.startswith("adapter/") for n in model.inputs),
        ),
    }
    if manifest.random_weights:
        facts["random_weights"] = (True, model.random_weights)
    if model.published:
        facts["published"] = (
            (manifest.published or "").casefold(),
            model.published.name.casefold(),
        )
    if manifest.normalize is not None and model.cost:
        facts["normalize"] = (manifest.normalize, model.cost.normalize)
    source = manifest.checkpoint
    if isinstance(source, RemoteCheckpoint) and source.sha256 and "checkpoint" in model.inputs:
        facts["the checkpoint's hash"] = (source.sha256.lower(), model.inputs["checkpoint"])
    # Schema 1 took a manifest's word for the zero point, and could cut a name short as a path.
    if results.schema_version > 1:
        facts["the name"] = (manifest.name, model.name)
        facts["being the zero point"] = (is_zero_point(manifest), model.zero_point)
    yield from _differ(name, facts)


def _check_recipe(folder: Path, results: Results) -> Iterator[str]:
    from harness.suites.prepare import protocol_id  # It brings in the audio libraries.
    from harness.suites.recipe import Recipe, load_suite

    try:
        recipe = read_yaml(folder / SUITE_FILE, Recipe)
    except InputError as error:
        yield f"{SUITE_FILE}: {error.cause if (folder / SUITE_FILE).exists() else 'missing'}"
        return
    settings, tasks = results.settings, results.tasks
    facts: dict[str, tuple[object, object]] = {}
    if settings.suite != f"modified-{recipe.name}":
        facts["the name"] = (recipe.name, settings.suite)
    # The other bundled recipes may change between releases.
    if settings.suite.lower() == PAPERS_SUITE:
        ours, papers = (
            r.model_dump(exclude={"tasks"}) for r in (recipe, load_suite(PAPERS_SUITE).recipe)
        )
        facts["being the paper's recipe"] = (ours == papers, True)
    asked = [task for task in recipe.task_names if task in (settings.tasks or recipe.task_names)]
    if results.protocol and results.schema_version > 1:
        facts["the list of tasks"] = (asked, list(tasks))
    protocols = {t: probe.protocol for m in results.models for t in tasks if (probe := m.probe(t))}
    if results.protocol:
        own = any(record.is_own for record in tasks.values())
        # Its hash covers that of every task, so it needs a result for each.
        end = None if protocols.keys() == set(asked) else -12
        facts["the protocol"] = (
            protocol_id(settings, protocols, own=own)[:end],
            results.protocol[:end],
        )
    for task, record in tasks.items():
        facts[f"the probing of {task}"] = (recipe.probing, record.probing)
    for model in results.models:
        for task, probe in model.probes.items():
            training = recipe.training_of(task, tasks[task].kind, sweep=settings.sweep)
            facts[f"the training of {model.name} on {task}"] = (training, probe.training)
            if recipe.four_corpora and (subsets := getattr(recipe.four_corpora, task, None)):
                facts[f"the test size of {model.name} on {task}"] = (
                    subsets.test.take,
                    probe.split_sizes["test"],
                )
    yield from _differ(SUITE_FILE, facts)
