"""Turns what was typed on the command line into a manifest."""

import os
import re
from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path

from harness.basics.bundled import MANIFESTS
from harness.basics.paths import user_path
from harness.basics.yaml_file import YamlFile
from harness.errors import InputError, suggest
from harness.fetch.hub import HUB_ID
from harness.fetch.network import without_secrets
from harness.models.checkpoint_format import family_of
from harness.models.manifest import Manifest, RemoteCheckpoint
from harness.models.series import CHECKPOINT_SUFFIXES, checkpoints_in
from harness.models.torchaudio_pipelines import pipeline_url

_MANIFEST_SUFFIXES = (".yaml", ".yml")
_FILE_SUFFIXES = (*_MANIFEST_SUFFIXES, *CHECKPOINT_SUFFIXES, ".bin", ".safetensors", ".py", ".json")
_PIPELINE_PREFIX = "torchaudio:"
# Names that every experiment has.
_TRAINING_NAME = re.compile(r"(?i)(checkpoint|ckpt|epoch|step|states|best|last|final)(?![a-z])")


@dataclass(frozen=True)
class Target:
    manifest: Manifest
    # What the manifest's paths are relative to.
    folder: Path
    # The manifest's file; None if the target is a checkpoint that was named directly.
    file: YamlFile | None = None
    # The name of the whole model, if this is one of its cuts and is named apart.
    cut_from: str | None = None

    @property
    def direct_path(self) -> Path | None:
        """The checkpoint, if it was named on the command line."""
        checkpoint = self.manifest.checkpoint
        return Path(checkpoint) if self.file is None and isinstance(checkpoint, str) else None

    def where(self, key: str) -> str:
        return self.file.where(key) if self.file else self.manifest.name

    def existing_path(self, key: str, written: str) -> Path:
        expanded = user_path(written.replace("\\", "/"))
        path = Path(os.path.normpath(self.folder.resolve() / expanded))
        if not path.exists():
            raise missing_file(path, self.where(key))
        return path

    def with_fields(self, **fields: object) -> "Target":
        return replace(self, manifest=self.manifest.model_copy(update=fields))


def bundled_manifests() -> dict[str, Path]:
    return {path.stem: path for path in sorted(MANIFESTS.glob("*.yaml"))}


def expand_target(typed: str) -> list[str]:
    """The checkpoints that a folder stands for, in training order. Any other target is itself."""
    path = user_path(typed)
    if _is_bundled(typed) or not path.is_dir():
        return [typed]
    found = checkpoints_in(path)
    # With its folder, a checkpoint cannot be taken for a bundled model.
    return [typed] if found is None else [str(each.absolute()) for each in found]


def _is_bundled(typed: str) -> bool:
    """A folder that merely shares a bundled model's name does not hide that model."""
    return typed.lower() in bundled_manifests() and not Path(typed, "config.json").is_file()


def read_target(typed: str) -> Target:
    path, bundled = user_path(typed), bundled_manifests()
    if _is_bundled(typed):
        return read_manifest(bundled[typed.lower()])
    if path.exists():
        is_manifest = path.is_file() and path.suffix.lower() in _MANIFEST_SUFFIXES
        return read_manifest(path) if is_manifest else _checkpoint_target(path)
    if "://" in typed:
        raise InputError(
            f"{without_secrets(typed)} is an address, not a target.",
            "Name it under `checkpoint:` in a manifest, or give a Hub model as owner/name.",
        )
    if typed.lower().startswith(_PIPELINE_PREFIX):
        return _pipeline_target(typed[len(_PIPELINE_PREFIX) :].upper())
    if source := hub_source(typed):
        return Target(Manifest(name=typed, family="transformers", checkpoint=source), Path())
    if path.suffix.lower() not in _FILE_SUFFIXES and len(path.parts) <= 1:
        raise InputError(f"Unknown model '{typed}'.", suggest(typed, bundled))
    raise missing_file(path)


def hub_source(typed: str) -> RemoteCheckpoint | None:
    """The model on the Hub that this names, unless it may be a path."""
    path, found = user_path(typed), re.fullmatch(rf"({HUB_ID})(?:@([\w.-]+))?", typed)
    if not found or path.suffix.lower() in _FILE_SUFFIXES or path.parent.is_dir():
        return None
    return RemoteCheckpoint(hub=found[1], revision=found[2])


def read_manifest(path: Path) -> Target:
    file = YamlFile(path)
    return Target(file.read(Manifest), path.absolute().parent, file)


def missing_file(path: Path, where: str | None = None) -> InputError:
    beside = [each.name for each in path.parent.glob(f"*{path.suffix}")]
    return InputError(
        f"{f'{where}: ' if where else ''}{path} does not exist.",
        suggest(path.name, beside) if 0 < len(beside) <= 20 else "Check the path.",
    )


def with_distinct_names(targets: list[Target]) -> list[Target]:
    """Checkpoints from several experiments are named with their folders, as in small/last."""
    paths = {path: target.manifest.name for target in targets if (path := target.direct_path)}
    uses = Counter(name.casefold() for name in paths.values())
    folders = {
        path.parent
        for path, name in paths.items()
        if uses[name.casefold()] > 1 or _TRAINING_NAME.match(name)
    }
    twins = Counter((path.parent, name) for path, name in paths.items())
    distinct = []
    for target in targets:
        name, path = target.manifest.name, target.direct_path
        if path and path.parent in folders:
            name = path.name if twins[path.parent, name] > 1 else name
            within = path.parent.relative_to(os.path.commonpath(folders))
            target = target.with_fields(name=(within / name).as_posix()[-200:])
        distinct.append(target)
    first_use: dict[str, Target] = {}
    for target in distinct:
        first = first_use.setdefault(target.manifest.name.casefold(), target)
        if first is not target:
            raise InputError(
                f"{target.where('name')}: the name '{target.manifest.name}' is already used "
                f"by {first.where('name')}.",
                "Give each model its own name, and list it once.",
            )
    return distinct


def _checkpoint_target(path: Path) -> Target:
    path = Path(os.path.normpath(path.absolute()))
    if (shown := str(path).encode(errors="replace").decode()) != str(path):
        raise InputError(f"The path {shown} is not UTF-8, so no run could name it.", "Rename it.")
    if path.is_dir():
        name, family = path.name, "transformers"
    elif path.suffix.lower() == ".json":
        name, family = path.parent.name if path.stem == "config" else path.stem, "transformers"
    else:
        name, family = path.stem, family_of(path)
    return Target(Manifest(name=name[:200], family=family, checkpoint=str(path)), path.parent)


def _pipeline_target(pipeline: str) -> Target:
    manifest = Manifest(
        name=pipeline,
        family="torchaudio",
        architecture={"pipeline": pipeline},
        checkpoint=RemoteCheckpoint(url=pipeline_url(pipeline)),
    )
    return Target(manifest, Path())
