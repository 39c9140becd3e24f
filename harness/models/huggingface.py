"""Gathers a Hugging Face model's files, from a folder or the Hub, with a PEFT adapter's base."""

import re
from fnmatch import fnmatch
from functools import partial
from pathlib import Path

from harness.contract.model_folder import (
    CONFIG,
    EXTRACTOR,
    PEFT_CONFIG,
    PEFT_WEIGHTS,
    PROCESSOR,
    Folder,
    peft_weights,
    read_settings,
    weight_files,
    weights_entry,
)
from harness.errors import InputError
from harness.fetch.hub import HUB_ID, hub_folder
from harness.store.entries import Store

_UNREAD_WEIGHTS = (
    *("*.safetensors", "pytorch_model*.bin", "*.h5", "*.msgpack"),
    *("*.gguf", "*.onnx", "*.nemo", "*.ckpt"),
)
_COPY_THE_BASE = (
    f"Copy the base model's {CONFIG} and weights beside the adapter, or correct "
    f"`base_model_name_or_path` in {PEFT_CONFIG}."
)


def local_folder(path: Path) -> Folder:
    # A broken link is listed, so that it fails instead of passing for a file that is absent.
    return {file.name: partial(Path, file) for file in path.iterdir() if not file.is_dir()}


def local_model(store: Store, path: Path, *, weights: bool) -> Folder:
    """Weights that are on the disk come too, even if they are not needed."""
    folder = local_folder(path)
    if CONFIG not in folder and PEFT_CONFIG not in folder:
        raise InputError(
            f"{path} has no {CONFIG}, so it is not a Hugging Face model folder.",
            "Name the checkpoint files themselves, as in checkpoints/*.pt.",
        )
    at_hand = True
    if peft_weights(folder) and weights_entry(folder) is None:
        named, revision = _named_base(folder)
        if base := _local_base(path, named):
            folder = _over_base(folder, local_folder(base))
        elif re.fullmatch(HUB_ID, named):
            folder, at_hand = _over_base(folder, hub_folder(store, named, revision)[1]), False
        elif weights or CONFIG not in folder:
            raise InputError(
                f"{path} holds only a PEFT adapter, and its base model '{named}' is not here.",
                _COPY_THE_BASE,
            )
    if weights:
        _refuse_unread_weights(folder, str(path))
    return _model_files(folder, weights=weights or at_hand)


def hub_model(
    store: Store, repository: str, revision: str | None, *, weights: bool, whole: bool
) -> tuple[str, Folder]:
    """The commit and the model's files. `whole` keeps the shards that hold none of the encoder."""
    commit, folder = hub_folder(store, repository, revision)
    if peft_weights(folder):
        # On the Hub, unlike in a folder, transformers prefers the named base to weights beside it.
        named, base_revision = _named_base(folder)
        if re.fullmatch(HUB_ID, named) and named != repository:
            folder = _over_base(folder, hub_folder(store, named, base_revision)[1])
        elif weights_entry(folder) is None:
            raise InputError(
                f"{repository} holds only a PEFT adapter, whose base '{named}' is not on the Hub.",
                f"Download the adapter. {_COPY_THE_BASE}",
            )
    if CONFIG not in folder:
        raise InputError(
            f"{repository} has no {CONFIG}, so it is not a model of transformers.",
            "Name its checkpoint file's address under `checkpoint:` in a manifest.",
        )
    if weights:
        _refuse_unread_weights(folder, repository)
    return commit, _model_files(folder, weights=weights, encoder_only=not whole)


def _model_files(folder: Folder, *, weights: bool, encoder_only: bool = True) -> Folder:
    """Without tokenizers, optimizers and second copies of the weights."""
    names = [EXTRACTOR, PROCESSOR, CONFIG, PEFT_CONFIG, peft_weights(folder)]
    if weights and (entry := weights_entry(folder)):
        names += [entry, *weight_files(folder, entry, encoder_only=encoder_only)]
    return {name: folder[name] for name in names if name and name in folder}


def _refuse_unread_weights(folder: Folder, place: str) -> None:
    """Otherwise the folder would pass for a configuration that has no weights."""
    others = sorted(
        name
        for name in folder
        if name not in PEFT_WEIGHTS and any(fnmatch(name, each) for each in _UNREAD_WEIGHTS)
    )
    if others and weights_entry(folder) is None:
        raise InputError(
            f"{place} has {', '.join(others[:3])}, but not the weights that transformers reads "
            f"by default or that {CONFIG} names.",
            "Rename a variant to model.safetensors, and keep shards with their index. For any "
            "other format, load the model and write it with save_pretrained.",
        )


def _named_base(folder: Folder) -> tuple[str, str | None]:
    settings = read_settings(folder, PEFT_CONFIG)
    revision = settings.get("revision")
    return str(settings.get("base_model_name_or_path") or ""), str(revision) if revision else None


def _local_base(adapter: Path, named: str) -> Path | None:
    """A relative path starts where training ran: here, or in a folder above the adapter."""
    starts = (Path.cwd(), *adapter.absolute().parents) if named else ()
    found = {(start / named).resolve() for start in starts if (start / named / CONFIG).is_file()}
    if len(found) > 1:
        places = " or ".join(sorted(map(str, found)))
        raise InputError(f"The base model of {adapter} may be {places}.", _COPY_THE_BASE)
    return next(iter(found), None)


def _over_base(adapter: Folder, base: Folder) -> Folder:
    """Settings that training saved with the adapter are later than the base's."""
    if PEFT_CONFIG in base:
        raise InputError(
            "The base model of this PEFT adapter has an adapter of its own.",
            "Merge them with peft's merge_and_unload(), and write the result with save_pretrained.",
        )
    own = _model_files(adapter, weights=False)
    outdated = (PROCESSOR, *PEFT_WEIGHTS) if EXTRACTOR in own else PEFT_WEIGHTS
    return {**{name: file for name, file in base.items() if name not in outdated}, **own}
