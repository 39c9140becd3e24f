"""The command that a run records."""

import re
from dataclasses import fields
from pathlib import Path
from typing import Any

from harness.basics.bundled import MANIFESTS
from harness.basics.paths import user_path
from harness.corpora.datasets.dataset import declared_columns
from harness.fetch.network import without_secrets
from harness.models.targets import hub_source
from harness.pipeline.request import ReproduceRequest, Request, flag, named_paths

HIDDEN = "..."
# Given with the API alone, or of no use to a reader.
_UNRECORDED = ("targets", "run", "verbose", "check", "always_save", "trust")
# Even the last part of these may be a person's name.
_PRIVATE = ("account", "audio", "audio_root", "predictions", "export")
_PATHS = ("suite", "finalists", "checkpoint", "checkpoints", "anchors", "tensorboard", "out")


def public_command(request: Request | ReproduceRequest, verb: str) -> list[str]:
    """The command that makes this request, less what would tell of the user's machine or data."""
    subjects = request.typed_targets if isinstance(request, Request) else [str(request.run)]
    words = ["harness", verb, *(_public(s, is_path=not hub_source(s)) for s in subjects)]
    for field in fields(request):
        name, value = field.name, getattr(request, field.name)
        if name in _UNRECORDED or value in (field.default, [], ()):
            continue
        if isinstance(value, bool):
            words.append(flag(name if value else f"no_{name}"))
            continue
        words += [word for each in _public_values(name, value) for word in (flag(name), each)]
    return words


def _public_values(option: str, value: Any) -> list[str]:
    if option in _PRIVATE:
        return [HIDDEN]
    if option in ("data", "dataset"):
        return [f"{name}={HIDDEN}" for name in named_paths(option, value)]
    if option == "column":
        return list(map(str, declared_columns(value)))
    values = map(str, value if isinstance(value, list | tuple) else [value])
    return [_public(each, is_path=option in _PATHS) for each in values]


def _public(argument: str, *, is_path: bool) -> str:
    """A path is cut to its last part, since a folder may be named after a client or a patient."""
    # What follows the likes of docker-archive:, or else all of it.
    prefix, value = re.findall(r"(?s)^([\w-]+:(?!//))?(.*)", argument)[0]
    path = user_path(value)
    if "://" in value:
        value = without_secrets(value)
    elif is_path or prefix.endswith("-archive:") or value.startswith(("/", "~", ".")):
        if path == Path.home():
            value = HIDDEN
        elif len(path.parts) > 1 and not _is_bundled(path):
            value = f"{HIDDEN}/{path.name}"
    elif re.match(r"[^/@]+@[^/]+/", value):  # A registry's user and password.
        prefix, value = "", value.partition("@")[2]
    return f"{prefix}{value}".encode(errors="replace").decode()


def _is_bundled(path: Path) -> bool:
    return not path.is_absolute() and path.parts[0] == MANIFESTS.name and len(path.parts) == 2
