"""A manifest: one model, as a user describes it."""

import re
from typing import Annotated, Self
from urllib.parse import urlsplit

from pydantic import Field, JsonValue, field_validator, model_validator

from harness.contract.base import Record
from harness.tasks.benchmark import PaperTask


class RemoteCheckpoint(Record):
    """A file at `url`, or a repository on the Hugging Face Hub."""

    url: str | None = None
    sha256: Annotated[str, Field(pattern=r"^[0-9a-fA-F]{64}$")] | None = None
    hub: str | None = None
    revision: str | None = None

    @model_validator(mode="after")
    def _names_one_source(self) -> Self:
        if bool(self.url) == bool(self.hub) or (self.revision if self.url else self.sha256):
            raise ValueError("give either `url` (and `sha256`) or `hub` (and `revision`)")
        if self.url and urlsplit(self.url).scheme not in ("http", "https"):
            raise ValueError("`url` must start with https://; for a file, write `checkpoint: PATH`")
        return self


class Manifest(Record):
    """Paths are relative to the manifest's folder."""

    name: Annotated[str, Field(min_length=1, max_length=200)]
    description: str | None = None
    # A bundled family's name, or the path of a requirements file.
    family: str
    # The model's row on the SUPERB leaderboard.
    published: str | None = None
    architecture: dict[str, JsonValue] | None = None
    checkpoint: str | RemoteCheckpoint | None = None
    normalize: bool | None = None
    random_weights: bool = False
    # Keep only the first so many blocks.
    depth: Annotated[int, Field(ge=1, strict=True)] | None = None
    # For Whisper's encoder and those like it: run on each clip's own frames.
    unpadded: bool = False
    adapter: str | None = None
    # What the adapter reads or imports besides the modules in its import statements.
    files: list[str] = []
    # What it reads near the checkpoint, by paths from the checkpoint's folder. Never published.
    checkpoint_files: list[str] = []
    options: dict[str, JsonValue] = {}
    task_options: dict[PaperTask, dict[str, JsonValue]] = {}

    @field_validator("checkpoint", mode="before")
    @classmethod
    def _takes_a_bare_address(cls, value: object) -> object:
        is_address = isinstance(value, str) and value.startswith(("https://", "http://"))
        return {"url": value} if is_address else value

    @field_validator("adapter")
    @classmethod
    def _names_a_function(cls, value: str) -> str:
        if not re.fullmatch(r"(?i).+\.py:\w+", value):
            raise ValueError("write it as file.py:function")
        return value

    @model_validator(mode="after")
    def _can_be_built(self) -> Self:
        if self.adapter is None and self.checkpoint is None and self.architecture is None:
            raise ValueError("there is nothing to build. Add `checkpoint` or `adapter`")
        if self.adapter and self.architecture is not None:
            raise ValueError("an adapter takes `options`, not `architecture`")
        if self.adapter and self.checkpoint and self.random_weights:
            raise ValueError("the adapter would load `checkpoint`. Remove it or `random_weights`")
        if self.unpadded and (self.adapter or self.family.lower() != "transformers"):
            raise ValueError("`unpadded` is for `family: transformers`, with no adapter. Remove it")
        if self.files and self.adapter is None:
            raise ValueError("`files` are for an adapter to read. Add `adapter`, or remove them")
        if self.checkpoint_files and self.adapter is None:
            raise ValueError("`checkpoint_files` are for an adapter. Add `adapter`, or remove them")
        if self.checkpoint and "checkpoint" in self.options:
            raise ValueError("`checkpoint` is given twice. Remove the one under `options`")
        return self
