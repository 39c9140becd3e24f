"""Whisper's encoder and those like it, run on a clip's own frames: another model, named so."""

from functools import partial
from pathlib import Path

from harness.contract.model import MAY_BE_UNPADDED, ModelSpec
from harness.contract.model_folder import CONFIG, read_settings
from harness.models.targets import Target


def may_be_unpadded(spec: ModelSpec) -> bool:
    if spec.family != "transformers" or spec.adapter:
        return False
    files = {}
    if checkpoint := spec.checkpoint:
        alone = {CONFIG: checkpoint.file} if checkpoint.file and not checkpoint.has_weights else {}
        files = checkpoint.folder | checkpoint.beside | alone
    folder = {name: partial(Path, file.path) for name, file in files.items()}
    settings = read_settings(folder, CONFIG) or spec.architecture or {}
    return settings.get("model_type") in MAY_BE_UNPADDED


def named_if_unpadded(target: Target) -> Target:
    manifest = target.manifest
    if not manifest.unpadded:
        return target
    name = manifest.name
    named = name if "unpadded" in name.casefold() else f"{name[:169]} (unpadded)"
    return target.with_fields(name=named, published=None)
