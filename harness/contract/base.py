"""The building blocks of every job and result."""

from pathlib import Path
from typing import Literal, Self

from pydantic import (
    BaseModel,
    ConfigDict,
    SerializationInfo,
    SerializerFunctionWrapHandler,
    model_serializer,
)

Device = Literal["cpu", "cuda"]

# What every job's folder holds.
JOB_FILE = "job.json"
RESULT_FILE = "result.json"
ENVIRONMENT_FILE = "environment.json"
FAILURE_FILE = "failure.json"
LOG_FILE = "worker.log"


class Record(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)

    @classmethod
    def read(cls, path: Path) -> Self:
        return cls.model_validate_json(path.read_bytes())

    def write(self, path: Path) -> None:
        """Write whole or not at all."""
        draft = path.with_name(f"{path.name}.draft")
        draft.write_text(self.model_dump_json(indent=1, by_alias=True) + "\n", encoding="utf-8")
        draft.replace(path)


class Input(Record):
    """A file or folder that a job reads. Only its digest goes into the job's key.

    The path is absolute and free of links, and is the same inside a container.
    """

    path: Path
    sha256: str
    # For a file that others may write: how `pinning` tells that it is still the one it hashed.
    stamp: str | None = None

    @model_serializer(mode="wrap")
    def _dump(self, whole: SerializerFunctionWrapHandler, info: SerializationInfo) -> object:
        """For a key, the dump's context is a list that collects the inputs."""
        if info.context is None:
            return whole(self)
        info.context.append(self)
        return self.sha256


class Job(Record):
    stage: str
    device: Device = "cpu"
    tf32: bool = False
    seed: int = 1337


class Failure(Record):
    bad_input: bool
    input_changed: bool = False
    gpu_full: bool = False
    cause: str
    remedy: str


class Progress(Record):
    """A line on the worker's standard output, after PROGRESS_PREFIX."""

    label: str
    done: int
    total: int


PROGRESS_PREFIX = "@progress "


class Order(Record):
    """What a server needs in order to fork a worker."""

    job: Path
    variables: dict[str, str]
