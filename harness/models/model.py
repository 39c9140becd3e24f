"""Resolves a manifest into a model whose every input is on the disk and pinned."""

import os
from dataclasses import dataclass
from pathlib import Path

from harness.basics.hashing import folder_digests
from harness.basics.paths import user_path
from harness.contract.model import Adapter, Checkpoint, Loading, ModelSpec
from harness.environments.families import UPSTREAM_FAMILIES, Family
from harness.errors import InputError, UnreachableError, suggest
from harness.fetch.network import offline, without_secrets
from harness.models.adapter_files import adapter_files
from harness.models.checkpoints import checkpoint_digests, local_checkpoint, remote_checkpoint
from harness.models.manifest import Manifest, RemoteCheckpoint
from harness.models.missed import Origins, require_absent
from harness.models.targets import Target, missing_file
from harness.store.entries import SEAL_FILE, Store
from harness.tasks.benchmark import PAPER_TASKS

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
    origins: Origins | None = None

    @property
    def name(self) -> str:
        return self.manifest.name

    def spec_for(self, kind: str) -> ModelSpec:
        """The options for one of the paper's tasks hold for every task of its kind."""
        by_kind = {PAPER_TASKS[task].kind: own for task, own in self.manifest.task_options.items()}
        options = {**self.spec.options, **by_kind.get(kind, {})}
        return self.spec.model_copy(update={"options": options})

    def adapter_digests(self) -> dict[str, str]:
        digests = folder_digests(self.spec.adapter.folder.path) if self.spec.adapter else {}
        return {name: digest for name, digest in digests.items() if name != SEAL_FILE}

    def require_nothing_missed(self, loading: Loading) -> None:
        """A result, stored or new, holds only while what its adapter missed is really absent."""
        require_absent(loading.missed, self.origins)

    def input_digests(self) -> dict[str, str]:
        adapter = {f"{ADAPTER_FOLDER}/{name}": d for name, d in self.adapter_digests().items()}
        return {**checkpoint_digests(self.spec.checkpoint), **adapter}


def resolve(target: Target, store: Store, *, weights: bool) -> Model:
    """Without `weights`, fetch only what counting needs."""
    manifest = target.manifest
    family = family_of_target(target)
    adapter, adapter_fields = _adapter(target, store)
    checkpoint, source, unreachable = _checkpoint(target, store, weights)
    spec = ModelSpec(
        family=family.name,
        architecture=manifest.architecture,
        checkpoint=checkpoint,
        adapter=adapter,
        options=manifest.options,
        normalize=manifest.normalize,
        random_weights=manifest.random_weights,
        depth=manifest.depth,
    )
    named = family.name if family.name in UPSTREAM_FAMILIES else f"../../locks/{family.name}.lock"
    portable = {"family": named, "checkpoint": source, **adapter_fields}
    return Model(manifest.model_copy(update=portable), family, spec, unreachable)


def _existing_path(target: Target, key: str, written: str) -> Path:
    expanded = user_path(written.replace("\\", "/"))
    path = Path(os.path.normpath(target.folder.resolve() / expanded))
    if not path.exists():
        raise missing_file(path, target.where(key))
    return path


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

    return own_family(_existing_path(target, "family", written))


def _adapter(target: Target, store: Store) -> tuple[Adapter | None, dict[str, object]]:
    """The adapter, and the manifest's fields for its copy in a run folder."""
    if target.manifest.adapter is None:
        return None, {}
    written, _, function = target.manifest.adapter.rpartition(":")
    file = _existing_path(target, "adapter", written)
    extras = [_existing_path(target, "files", extra) for extra in target.manifest.files]
    snapshot = store.snapshot(adapter_files(file, extras))
    return Adapter(folder=snapshot, file=file.name, function=function), {
        "adapter": f"{ADAPTER_FOLDER}/{file.name}:{function}",
        "files": [Path(ADAPTER_FOLDER, e.relative_to(file.parent)).as_posix() for e in extras],
    }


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
        path = _existing_path(target, "checkpoint", source)
        return (
            local_checkpoint(path, every_file=whole, store=store, weights=weights),
            path.name,
            None,
        )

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
