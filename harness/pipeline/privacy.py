"""Keeps the user's name, folders and secrets out of what gets attached to a paper."""

import getpass
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import fields
from pathlib import Path
from typing import Any, Self

from harness.basics.paths import user_path
from harness.errors import InputError
from harness.fetch.network import without_secrets
from harness.models.manifest import Manifest
from harness.models.model import Model
from harness.pipeline.plan import Plan
from harness.pipeline.request import Request, flag

HIDDEN = "..."
_ADDRESS = re.compile(r"(?i)\b[a-z][a-z0-9+.-]*://[^\s'\"]+")
_WITH_PASSWORD = re.compile(r"://[^\s/:@'\"{}$%<]*:[^\s@/'\"{}$%<][^\s@'\"]*@")
# As Hugging Face, OpenAI, GitHub, GitLab, AWS and Slack issue them, and signed web tokens.
_TOKEN = re.compile(
    r"\b(?:(?:hf_|gh[pousr]_)[A-Za-z0-9]{20,}|(?:sk-|github_pat_|glpat-|xox[abp]-)[\w-]{20,}"
    r"|A[KS]IA[A-Z0-9]{16}|eyJ[\w-]{10,}\.[\w-]+\.[\w-]+)"
)
# As in a connection string, a command line or a header.
_ASSIGNED = re.compile(
    r"(?i)((?:password|passwd|pwd|secret|token|(?:api|access|account)[-_]?key|sig)=|bearer )"
    r"[^\s;&'\"]+"
)
_SECRET_NAME = re.compile(
    r"secret|passw|passphrase|credential|cookie|bearer|authorization"
    r"|(?:^|_)(?:auth|pwd?|pass|pin|sas|signature|key_id)$|(?:key|token)$"
)
# These keys and tokens are a model's, not a service's.
_HARMLESS_NAME = re.compile(
    r"(?:state|dict|model|weights?|checkpoint|input|output|features?|layer|hidden)_key$"
    r"|(?:pad|bos|eos|unk|mask|blank|cls|sep)_token$"
)
_SHORTEST_SECRET = 4
# Given with the API alone, or of no use to a reader.
_UNRECORDED = ("targets", "verbose", "check", "always_save")


class Scrubber:
    def __init__(self, folders: Iterable[Path], secrets: Iterable[str] = ()) -> None:
        """`folders` are those that hold the run's inputs and its store."""
        known = [Path.home(), Path.cwd(), *folders]
        spellings = {str(form) for each in known for form in (each.absolute(), each.resolve())}
        patterns = [re.escape(each) for each in sorted(spellings - {"/"}, key=len, reverse=True)]
        with suppress(KeyError, OSError):  # A container's user may have no name.
            patterns.append(rf"(?:/[\w.-]+)*/{re.escape(getpass.getuser())}")
        self._folders = re.compile(rf"(?:(?<![\w/])|(?<=file://))(?:{'|'.join(patterns)})(?![\w-])")
        self._secrets = sorted((s for s in secrets if len(s) >= _SHORTEST_SECRET), key=len)[::-1]

    @classmethod
    def of_run(cls, plan: Plan, store: Path, models: list[Model]) -> Self:
        request = plan.request
        typed = [*request.typed_targets, request.checkpoint, request.suite, request.anchors]
        folders = [store, *request.corpora.values(), *request.datasets.values()]
        folders += [user_path(request.audio)] if request.audio else []
        folders += [
            path.parent for each in typed if each and (path := user_path(each)).is_absolute()
        ]
        for checkpoint in filter(None, (model.spec.checkpoint for model in models)):
            folders += [file.path.parent for file in filter(None, [checkpoint.file])]
            folders += [file.path.parent for file in checkpoint.folder.values()]
        # An adapter may print its options, and a traceback may quote them.
        return cls(folders, (each for m in models for each in _secrets(m.manifest.model_dump())))

    def __call__(self, text: str) -> str:
        text = _ADDRESS.sub(lambda address: without_secrets(address[0]), text)
        for secret in self._secrets:
            text = re.sub(rf"(?<!\w){re.escape(secret)}(?!\w)", HIDDEN, text)
        text = _ASSIGNED.sub(rf"\1{HIDDEN}", _TOKEN.sub(HIDDEN, text))
        return self._folders.sub(HIDDEN, text)

    def manifest(self, manifest: Manifest) -> Manifest:
        free_form = ("description", "architecture", "options", "task_options")
        return manifest.model_copy(update={n: self._value(getattr(manifest, n)) for n in free_form})

    def _value(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {k: HIDDEN if _is_secret(k, v) else self._value(v) for k, v in value.items()}
        if isinstance(value, list):
            return list(map(self._value, value))
        return self(value) if isinstance(value, str) else value


def _is_secret(name: str, value: object) -> bool:
    name = re.sub(r"(?<=[a-z])(?=[A-Z])|[-. ]", "_", name).lower()
    is_setting = value is None or isinstance(value, bool) or _HARMLESS_NAME.search(name)
    return bool(_SECRET_NAME.search(name)) and not is_setting


def _secrets(value: object, *, within: bool = False) -> Iterator[str]:
    if isinstance(value, dict):
        for name, each in value.items():
            yield from _secrets(each, within=within or _is_secret(name, each))
    elif isinstance(value, list):
        for each in value:
            yield from _secrets(each, within=within)
    elif within:
        yield str(value)
    elif isinstance(value, str):
        yield from re.findall(r"://[^/:@\s]*:(\S+)@", value)


def refuse_published_secrets(model: Model) -> None:
    """A run holds these files byte for byte, so a secret in one cannot be left out."""
    adapter = model.spec.adapter
    files = {name: adapter.folder.path / name for name in model.adapter_digests() if adapter}
    for name, path in (files | {model.family.lock.name: model.family.lock}).items():
        text = path.read_bytes().decode("latin-1")
        if "\0" not in text and (found := _WITH_PASSWORD.search(text) or _TOKEN.search(text)):
            line = text.count("\n", 0, found.start()) + 1
            raise InputError(
                f"{name}:{line} holds a password or a token, and the run would publish that file.",
                "Give an adapter its secrets under `options`, and uv its own in ~/.netrc.",
            )


def public_command(request: Request, verb: str) -> list[str]:
    """The command that makes this request, less what would tell of the user's machine or data."""
    words = ["harness", verb, *map(_public, request.typed_targets)]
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
        hidden = {"account": [HIDDEN], "dataset": [f"{key}={HIDDEN}" for key in request.datasets]}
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
