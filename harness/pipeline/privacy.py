"""Keeps the user's name, folders and secrets out of what gets attached to a paper."""

import getpass
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, Self

from harness.basics.paths import user_path
from harness.errors import InputError
from harness.fetch.network import without_secrets
from harness.models.manifest import Manifest
from harness.models.model import Model
from harness.models.targets import hub_source
from harness.pipeline.command import HIDDEN
from harness.pipeline.plan import Outline

_ADDRESS = re.compile(r"(?i)\b[a-z][a-z0-9+.-]*://[^\s'\"]+")
# In an address: a user or password, or a signed query. Source may have placeholders for them.
_IN_ADDRESS = re.compile(
    r"(?i)://(?!git@)[^\s/@'\"{}$%<]+@"
    r"|://[^\s'\"]+[?&][\w-]*(?:token|key|sig|signature|secret|password)=[^\s&'\"{$%<]"
)
_USER_AND_PASSWORD = re.compile(r"(?<![^\s'\"=])[\w.-]+:[^\s@/'\"]+@(?!sha256:)(?=[\w.-]+)")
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
_PASSWORD_NAME = re.compile(
    r"secret|passw|passphrase|credential|cookie|bearer|authorization"
    r"|(?:^|_)(?:auth|pwd?|pin|sas|signature|(?<!low_)(?<!high_)(?<!band_)pass)(?:_?\d+)?$"
)
# Under such a name a number is a setting, and text a secret.
_KEY_NAME = re.compile(r"(?:key|token)(?:s|_id|_?\d+)?$")
# These keys and tokens are a model's, not a service's.
_HARMLESS_NAME = re.compile(
    r"(?:state|dict|model|weights?|checkpoint|input|output|features?|layer|hidden|ignore|skip)"
    r"_keys?$|(?:pad|bos|eos|unk|mask|blank|cls|sep|special)_tokens?$"
)
_SHORTEST_SECRET = 4


class Scrubber:
    def __init__(
        self, folders: Iterable[Path], secrets: Iterable[str] = (), typed: Sequence[Path] = ()
    ) -> None:
        """`folders` are those that hold the run's inputs and its store; `typed` may be relative."""
        known = [Path.home(), Path.cwd(), *folders, *(each.parent for each in typed)]
        spellings = {str(form) for each in known for form in (each.absolute(), each.resolve())}
        patterns = [re.escape(each) for each in sorted(spellings - {"/"}, key=len, reverse=True)]
        patterns += [
            f"{re.escape(str(each.parent))}(?=/{re.escape(each.name)})"
            for each in typed
            if each.parent.name
        ]
        with suppress(KeyError, OSError):  # A container's user may have no name.
            patterns.append(rf"(?:/[\w.-]+)*/{re.escape(getpass.getuser())}")
        self._folders = re.compile(rf"(?:(?<![\w/])|(?<=file://))(?:{'|'.join(patterns)})(?![\w-])")
        self._secrets = sorted((s for s in secrets if len(s) >= _SHORTEST_SECRET), key=len)[::-1]

    @classmethod
    def of_run(cls, plan: Outline, store: Path, models: list[Model]) -> Self:
        request = plan.request
        typed = [*request.typed_targets, request.checkpoint, request.suite, request.anchors]
        folders = [store, *request.corpora.values(), *request.datasets.values()]
        folders += [user_path(each) for each in (request.audio, request.audio_root) if each]
        paths = [user_path(each) for each in typed if each and not hub_source(str(each))]
        for checkpoint in filter(None, (model.spec.checkpoint for model in models)):
            folders += [file.path.parent for file in filter(None, [checkpoint.file])]
            folders += [file.path.parent for file in checkpoint.folder.values()]
        # An adapter may print its options, and a traceback may quote them.
        secrets = (each for m in models for each in _secrets(m.manifest.model_dump()))
        return cls(folders, secrets, paths)

    def __call__(self, text: str) -> str:
        text = _ADDRESS.sub(lambda address: without_secrets(address[0]), text)
        for secret in self._secrets:
            text = re.sub(rf"(?<!\w){re.escape(secret)}(?!\w)", HIDDEN, text)
        text = _ASSIGNED.sub(rf"\1{HIDDEN}", _TOKEN.sub(HIDDEN, _USER_AND_PASSWORD.sub("", text)))
        return self._folders.sub(HIDDEN, text)

    def manifest(self, manifest: Manifest) -> Manifest:
        free_form = ("description", "architecture", "options", "task_options")
        return manifest.model_copy(update={n: self._value(getattr(manifest, n)) for n in free_form})

    def _value(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {k: HIDDEN if _is_secret(k, v) else self._value(v) for k, v in value.items()}
        if isinstance(value, list):
            pairs = zip(["", *value], value, strict=False)
            return [HIDDEN if _follows_flag(*pair) else self._value(pair[1]) for pair in pairs]
        return self(value) if isinstance(value, str) else value


def _is_secret(name: str, value: object) -> bool:
    name = re.sub(r"(?<=[a-z])(?=[A-Z])|[-. ]", "_", name).lower()
    if value is None or isinstance(value, bool) or _HARMLESS_NAME.search(name):
        return False
    # As in `key: last_hidden_state`.
    picks_a_field = name in ("key", "keys") and re.fullmatch(r"[^\d]*[_.][^\d]*", str(value))
    is_key = _KEY_NAME.search(name) and not (isinstance(value, int | float) or picks_a_field)
    return bool(is_key or _PASSWORD_NAME.search(name))


def _follows_flag(before: object, value: object) -> bool:
    return isinstance(before, str) and before.startswith("-") and _is_secret(before, value)


def _secrets(value: object, *, within: bool = False) -> Iterator[str]:
    if isinstance(value, dict):
        for name, each in value.items():
            yield from _secrets(each, within=within or _is_secret(name, each))
    elif isinstance(value, list):
        for before, each in zip(["", *value], value, strict=False):
            yield from _secrets(each, within=within or _follows_flag(before, each))
    elif within:
        yield str(value)
    elif isinstance(value, str):
        yield from re.findall(r"://[^/:@\s]*:(\S+)@", value)


def refuse_published_secrets(model: Model) -> None:
    """A run holds these files byte for byte, so a secret in one cannot be left out."""
    adapter = model.spec.adapter
    files = {n: (adapter.folder.path / n).read_bytes() for n in model.adapter_digests() if adapter}
    for name, content in (files | {model.family.lock.name: model.family.content}).items():
        text = content.decode("latin-1")
        if "\0" not in text and (found := _IN_ADDRESS.search(text) or _TOKEN.search(text)):
            line = text.count("\n", 0, found.start()) + 1
            raise InputError(
                f"{name}:{line} holds a password or a token, and the run would publish that file.",
                "Give an adapter its secrets under `options`, and uv its own in ~/.netrc.",
            )
