"""Resolves a manifest into a model whose every input is on the disk and pinned."""

from dataclasses import dataclass, replace
from pathlib import Path

from harness.basics.hashing import folder_digests
from harness.contract.base import Input
from harness.contract.model import Checkpoint, Loading, ModelSpec
from harness.contract.model_folder import CONFIG, EXTRACTOR, PROCESSOR
from harness.environments.families import UPSTREAM_FAMILIES, Family
from harness.errors import InputError, UnreachableError, suggest
from harness.fetch.network import offline, without_secrets
from harness.models.absent_files import GivenFiles, require_absent
from harness.models.adapter_inputs import adapter_inputs
from harness.models.checkpoint_format import refuse_other_formats
from harness.models.checkpoints import local_checkpoint, pinned_file, remote_checkpoint
from harness.models.manifest import Manifest, RemoteCheckpoint
from harness.models.targets import Target
from harness.store.entries import Store
from harness.tasks.benchmark import PAPER_TASKS
from harness.tasks.kinds import KINDS

ADAPTER_FOLDER = "adapter"
SUPPLY_CHECKPOINT = "Pass the file with --checkpoint PATH, or name it under `checkpoint:`."


@dataclass(frozen=True)
class Model:
    # As the run folder keeps it: sources pinned, and no path of the user's machine.
    manifest: Manifest
    family: Family
    spec: ModelSpec
    # Why the weights that were wanted are not here.
    unreachable: UnreachableError | None = None
    given_files: GivenFiles | None = None
    cut_from: str | None = None

    @property
    def name(self) -> str:
        return self.manifest.name

    def spec_for(self, kind: str) -> ModelSpec:
        """The options for one of the paper's tasks hold for every task of its kind.

        SID's hold for all kinds that average over time.
        """
        kind = PAPER_TASKS["sid"].kind if KINDS[kind].pooled else kind
        by_kind = {PAPER_TASKS[task].kind: own for task, own in self.manifest.task_options.items()}
        options = {**self.spec.options, **by_kind.get(kind, {})}
        return self.spec.model_copy(update={"options": options})

    def adapter_digests(self) -> dict[str, str]:
        return folder_digests(self.spec.adapter.folder.path) if self.spec.adapter else {}

    def require_nothing_withheld(self, loading: Loading) -> None:
        """A result, stored or new, holds only while what its adapter did not find is absent."""
        require_absent(loading.not_found, self.given_files)

    def input_digests(self) -> dict[str, str]:
        files: dict[str, Input] = {}
        if checkpoint := self.spec.checkpoint:
            inside = {f"checkpoint/{name}": file for name, file in checkpoint.folder.items()}
            files = {"checkpoint": checkpoint.file} if checkpoint.file else inside
            files |= {f"beside/{name}": file for name, file in checkpoint.beside.items()}
        adapter = {f"{ADAPTER_FOLDER}/{name}": d for name, d in self.adapter_digests().items()}
        return {name: file.sha256 for name, file in files.items()} | adapter


def resolve(target: Target, store: Store, *, weights: bool) -> Model:
    """Without `weights`, fetch only what counting needs."""
    manifest = target.manifest
    family = family_of_target(target)
    checkpoint, source, unreachable = _checkpoint(target, store, weights)
    spec = ModelSpec(
        family=family.name,
        architecture=manifest.architecture,
        checkpoint=checkpoint,
        options=manifest.options,
        normalize=manifest.normalize,
        random_weights=manifest.random_weights,
        depth=manifest.depth,
        unpadded=manifest.unpadded,
    )
    named = family.name if family.name in UPSTREAM_FAMILIES else f"../../locks/{family.name}.lock"
    portable = manifest.model_copy(update={"family": named, "checkpoint": source})
    model = Model(portable, family, spec, unreachable, cut_from=target.cut_from)
    return _with_adapter(model, target, store) if manifest.adapter else model


def family_of_target(target: Target) -> Family:
    written = target.manifest.family
    if written.lower() in UPSTREAM_FAMILIES:
        return Family.bundled(written.lower())
    if not Path(written).suffix:
        raise InputError(
            f"{target.where('family')}: unknown family '{written}'.",
            suggest(written, UPSTREAM_FAMILIES),
        )
    if target.manifest.adapter is None:
        raise InputError(
            f"{target.where('family')}: a family of your own has no loader.", "Add an `adapter`."
        )
    from harness.environments.pins import own_family

    return own_family(target.existing_path("family", written))


def _with_adapter(model: Model, target: Target, store: Store) -> Model:
    inputs = adapter_inputs(target, model.spec.checkpoint, store)
    spec = {"adapter": inputs.adapter, "checkpoint": inputs.checkpoint}
    portable = {
        "adapter": f"{ADAPTER_FOLDER}/{inputs.adapter.file}:{inputs.adapter.function}",
        "files": [Path(ADAPTER_FOLDER, extra).as_posix() for extra in inputs.extras],
        "checkpoint_files": list(inputs.checkpoint.beside) if inputs.checkpoint else [],
    }
    return replace(
        model,
        manifest=model.manifest.model_copy(update=portable),
        spec=model.spec.model_copy(update=spec),
        given_files=inputs.given_files,
    )


def _configuration_beside(path: Path, family: str) -> dict[str, Input]:
    """A Hugging Face model's file, whatever its name, goes with the settings in its folder."""
    if family.lower() != "transformers":
        return {}
    files = [path.with_name(name) for name in (CONFIG, PROCESSOR, EXTRACTOR)]
    return {file.name: pinned_file(file) for file in files if file != path and file.is_file()}


def _checkpoint(
    target: Target, store: Store, weights: bool
) -> tuple[Checkpoint | None, str | RemoteCheckpoint | None, UnreachableError | None]:
    """The checkpoint, its source for the run folder, and why wanted weights are missing."""
    manifest = target.manifest
    source = manifest.checkpoint
    if source is None:
        return None, None, None
    weights, whole = weights and not manifest.random_weights, manifest.adapter is not None
    if isinstance(source, str):
        path = target.existing_path("checkpoint", source)
        checkpoint = local_checkpoint(path, every_file=whole, store=store, weights=weights)
        if checkpoint.file and manifest.adapter is None:
            refuse_other_formats(path)
            beside = _configuration_beside(path, manifest.family)
            has_weights = path.suffix.lower() != ".json"
            checkpoint = Checkpoint(file=checkpoint.file, has_weights=has_weights, beside=beside)
        return checkpoint, path.name, None

    unreachable = None
    if weights:
        try:
            return *remote_checkpoint(store, source, weights=True, whole=whole), None
        except UnreachableError as error:
            unreachable = UnreachableError(
                error.cause, f"{error.remedy} {SUPPLY_CHECKPOINT}".strip()
            )
    if manifest.architecture is not None:
        public = source.model_copy(update={"url": source.url and without_secrets(source.url)})
        return None, public, unreachable
    try:
        if source.hub and manifest.adapter is None:
            return *remote_checkpoint(store, source, weights=False), unreachable
        with offline("only `harness run` and `harness fetch` download weights"):
            return *remote_checkpoint(store, source, weights=True, whole=whole), None
    except UnreachableError as error:
        reason = unreachable or error
        raise InputError(
            f"The architecture of {manifest.name} is in its checkpoint. {reason.cause}",
            reason.remedy or SUPPLY_CHECKPOINT,
        ) from error
