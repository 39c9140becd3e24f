"""The command that a run records."""

import re
from collections.abc import Mapping
from dataclasses import fields
from pathlib import Path

from harness.corpora.datasets.dataset import declared_columns
from harness.fetch.network import without_secrets
from harness.pipeline.request import ReproduceRequest, Request, flag, named_paths

HIDDEN = "..."
# Given with the API alone, or of no use to a reader.
_UNRECORDED = ("targets", "run", "verbose", "check", "always_save", "trust")


def public_command(request: Request | ReproduceRequest, verb: str) -> list[str]:
    """The command that makes this request, less what would tell of the user's machine or data."""
    subjects = request.typed_targets if isinstance(request, Request) else [str(request.run)]
    words = ["harness", verb, *map(_public, subjects)]
    datasets = named_paths("dataset", request.dataset)
    for field in fields(request):
        name, value = field.name, getattr(request, field.name)
        if name in _UNRECORDED or value in (field.default, [], ()):
            continue
        if isinstance(value, bool):
            words.append(flag(name if value else f"no_{name}"))
            continue
        values = value if isinstance(value, list | tuple) else [value]
        if isinstance(value, Mapping):
            values = [f"{key}={path}" for key, path in value.items()]
        hidden = {
            "account": [HIDDEN],
            "audio_root": [HIDDEN],
            "column": list(map(str, declared_columns(request.column))),
            "dataset": [f"{key}={HIDDEN}" for key in datasets],
        }
        for each in hidden.get(name) or (_public(str(each)) for each in values):
            words += [flag(name), each]
    return words


def _public(argument: str) -> str:
    """A path that leads out of the working folder is cut to its last part."""
    # What follows the likes of NAME= and docker-archive:, or else all of it.
    prefix, value = re.findall(r"(?s)^([\w-]+(?:=|:(?!//)))?(.*)", argument)[0]
    if "://" in value:
        value = without_secrets(value)
    elif value.startswith(("/", "~", "..")):
        value = f"{HIDDEN}/{Path(value).name}" if Path(value) != Path.home() else HIDDEN
    elif re.match(r"[^/@]+@[^/]+/", value):  # A registry's user and password.
        prefix, value = "", value.partition("@")[2]
    return f"{prefix}{value}".encode(errors="replace").decode()
