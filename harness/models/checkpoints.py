"""Gets a manifest's checkpoint onto the disk, and pins it."""

from pathlib import Path

from harness.basics.hashing import file_digest
from harness.contract.base import Input
from harness.contract.model import Checkpoint
from harness.errors import InputError
from harness.fetch.download import Download, fetch
from harness.fetch.hub import check_blob, has_weights, hub_snapshot, model_files
from harness.fetch.network import without_secrets
from harness.models.manifest import RemoteCheckpoint
from harness.store.entries import Store


def local_checkpoint(path: Path, *, every_file: bool = False, weights: bool = True) -> Checkpoint:
    """A file, or a Hugging Face folder. An adapter's folder may hold anything: `every_file`."""
    if path.is_file():
        return Checkpoint(file=_input(path))
    present = [
        file.relative_to(path).as_posix() for file in path.glob("**/*" if every_file else "*")
    ]
    present = [name for name in present if (path / name).is_file() and "/." not in f"/{name}"]
    names = present if every_file else model_files(present, weights=weights)
    if not every_file and "config.json" not in names:
        raise InputError(
            f"{path} has no config.json, so it is not a Hugging Face model folder.",
            "Name the checkpoint files themselves, as in checkpoints/*.pt.",
        )
    folder = {name: _input(path / name) for name in names}
    return Checkpoint(folder=folder, has_weights=every_file or has_weights(names))


def remote_checkpoint(
    store: Store, source: RemoteCheckpoint, *, weights: bool
) -> tuple[Checkpoint, RemoteCheckpoint]:
    """The checkpoint, and its source pinned to what was found there."""
    if source.hub:
        folder = hub_snapshot(store, source.hub, source.revision, weights=weights)
        pinned = RemoteCheckpoint(hub=source.hub, revision=folder.name)
        return local_checkpoint(folder, weights=weights), pinned
    assert source.url is not None
    file = _input(fetch(store, Download(url=source.url, sha256=source.sha256)))
    pinned = RemoteCheckpoint(url=without_secrets(source.url), sha256=file.sha256)
    return Checkpoint(file=file), pinned


def checkpoint_digests(checkpoint: Checkpoint | None) -> dict[str, str]:
    if checkpoint is None:
        return {}
    if checkpoint.file:
        return {"checkpoint": checkpoint.file.sha256}
    return {f"checkpoint/{name}": file.sha256 for name, file in checkpoint.folder.items()}


def _input(file: Path) -> Input:
    sha256 = file_digest(file)
    check_blob(file, sha256)
    return Input(path=file.resolve(), sha256=sha256)
