"""Gathers and pins all that an adapter is given."""

# Unlike Path.is_file, os.path.isfile takes any text.
# ruff: noqa: PTH113

import os
import re
from dataclasses import dataclass
from pathlib import Path

from harness.contract.base import Input
from harness.contract.model import MOST_FOLDERS_UP, Adapter, Checkpoint, Lookup, Start
from harness.errors import InputError
from harness.models.absent_files import GivenFiles
from harness.models.adapter_files import adapter_files, may_use_checkpoint_name, strings_in
from harness.models.checkpoints import local_checkpoint
from harness.models.targets import Target
from harness.store.entries import Store

# Inside the store's entry, apart from the files that the store keeps there.
_SOURCE = "source"
# A line that goes from a path, other than the adapter's own, to one beside it.
_TO_A_NEIGHBOUR = re.compile(
    rb"(?m)^(?!.*__file__).*\.(parent|with_name|with_suffix|dirname|splitext)"
)
# Their libraries open them in C, where the worker's watch does not reach.
_UNWATCHED = (".onnx", ".ort", ".h5", ".hdf5", ".gguf", ".tflite", ".pb", ".model")


@dataclass(frozen=True)
class AdapterInputs:
    adapter: Adapter
    # The manifest's `files`, by their paths in the adapter's folder.
    extras: list[Path]
    checkpoint: Checkpoint | None
    given_files: GivenFiles


def adapter_inputs(target: Target, checkpoint: Checkpoint | None, store: Store) -> AdapterInputs:
    manifest = target.manifest
    written, _, function = (manifest.adapter or "").rpartition(":")
    file = target.existing_path("adapter", written)
    extras = [target.existing_path("files", extra) for extra in manifest.files]
    files = adapter_files(file, extras)
    code = [data for name, data in files.items() if name.lower().endswith(".py")]
    strings = strings_in(code, [manifest.options, manifest.task_options])
    for text in strings:
        if text.startswith("/") and text.endswith(_UNWATCHED) and os.path.isfile(text):
            remedy = Lookup(start="root", path=text).remedy
            raise InputError(f"The adapter names {text}, which is not among its inputs.", remedy)

    folders: dict[Start, Path] = {"root": Path("/"), "adapter": file.parent}
    given: dict[Start, set[Path]] = {"adapter": {file.parent / name for name in files}}
    if checkpoint and isinstance(manifest.checkpoint, str):
        path = target.existing_path("checkpoint", manifest.checkpoint)
        if manifest.checkpoint_files or may_use_checkpoint_name(code):
            named = _named_beside(path, strings) if any(map(_TO_A_NEIGHBOUR.search, code)) else []
            beside = _beside(target, path, [*manifest.checkpoint_files, *named])
            checkpoint = checkpoint.model_copy(update={"name": path.name, "beside": beside})
            folders["checkpoint"] = path.parent
            given["checkpoint"] = {path, *(path / name for name in checkpoint.folder)}
            given["checkpoint"] |= {Path(os.path.normpath(path.parent / name)) for name in beside}
    elif checkpoint and manifest.checkpoint_files:
        raise InputError(
            f"{target.where('checkpoint_files')}: a download has no files beside it.",
            "Put them beside the adapter, and list them under `files`.",
        )

    snapshot = store.snapshot({f"{_SOURCE}/{name}": data for name, data in files.items()})
    folder = Input(path=snapshot.path / _SOURCE, sha256=snapshot.sha256)
    manifest_file = target.folder.resolve() / target.file.path.name if target.file else None
    return AdapterInputs(
        Adapter(folder=folder, file=file.name, function=function),
        [extra.relative_to(file.parent) for extra in extras],
        checkpoint,
        GivenFiles(folders, given, manifest_file),
    )


def _named_beside(checkpoint: Path, strings: set[str]) -> list[str]:
    """This only saves the user from listing them. The worker's watch leaves none unnoticed."""
    names = {text.lstrip("/") for text in strings if ".." not in text}
    names |= {stem + name for name in names for stem in (checkpoint.stem, checkpoint.name)}
    return [name for name in names if os.path.isfile(checkpoint.parent / name)]


def _beside(target: Target, checkpoint: Path, names: list[str]) -> dict[str, Input]:
    files: dict[Path, Input] = {}
    for name in names:
        path = target.existing_path("checkpoint_files", str(checkpoint.parent / name))
        if Path(os.path.relpath(path, checkpoint.parent)).parts.count("..") > MOST_FOLDERS_UP:
            raise InputError(
                f"{target.where('checkpoint_files')}: {path} lies more than {MOST_FOLDERS_UP} "
                "folders above the checkpoint.",
                "Link it into the checkpoint's folder.",
            )
        found = local_checkpoint(path, every_file=True)
        files |= (
            {path: found.file} if found.file else {path / n: f for n, f in found.folder.items()}
        )
    return {
        os.path.relpath(path, checkpoint.parent): file
        for path, file in sorted(files.items())
        if path != checkpoint
    }
