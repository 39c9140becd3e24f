"""Gets a manifest's checkpoint onto the disk, and pins it."""

import os
from pathlib import Path

from harness.contract.base import Input
from harness.contract.model import Checkpoint
from harness.contract.model_folder import Folder, weights_entry
from harness.contract.pinning import pin
from harness.fetch.download import Download, fetch
from harness.fetch.hub import check_blob
from harness.fetch.network import without_secrets
from harness.models.huggingface import hub_model, local_model
from harness.models.manifest import RemoteCheckpoint
from harness.store.entries import Store


def local_checkpoint(
    path: Path, *, every_file: bool = False, store: Store | None = None, weights: bool = True
) -> Checkpoint:
    """A file, or a Hugging Face folder. An adapter's folder may hold anything: `every_file`.

    The base of a PEFT adapter may be on the Hub; without `weights`, its own stay there.
    """
    if path.is_file():
        return Checkpoint(file=pinned_file(path))
    if not every_file:
        return _model_checkpoint(local_model(store or Store.default(), path, weights=weights))
    names = (file.relative_to(path).as_posix() for file in path.glob("**/*") if file.is_file())
    return Checkpoint(folder={n: pinned_file(path / n) for n in names if "/." not in f"/{n}"})


def remote_checkpoint(
    store: Store, source: RemoteCheckpoint, *, weights: bool, whole: bool = False
) -> tuple[Checkpoint, RemoteCheckpoint]:
    """The checkpoint, and its source pinned to what was found there.

    Of a Hub model's shards, only the speech encoder's are fetched, unless it is wanted `whole`.
    """
    if source.hub:
        commit, folder = hub_model(store, source.hub, source.revision, weights=weights, whole=whole)
        return _model_checkpoint(folder), RemoteCheckpoint(hub=source.hub, revision=commit)
    assert source.url is not None
    file = pinned_file(fetch(store, Download(url=source.url, sha256=source.sha256)))
    pinned = RemoteCheckpoint(url=without_secrets(source.url), sha256=file.sha256)
    return Checkpoint(file=file), pinned


def _model_checkpoint(folder: Folder) -> Checkpoint:
    files = {name: pinned_file(get()) for name, get in folder.items()}
    return Checkpoint(folder=files, has_weights=weights_entry(folder) is not None)


def pinned_file(file: Path) -> Input:
    pinned = pin(Path(os.path.realpath(file)))
    check_blob(file, pinned.sha256)
    return pinned
