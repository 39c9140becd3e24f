"""What every runtime provides."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol, runtime_checkable

from harness.environments.families import Family
from harness.environments.variants import Variant
from harness.results.run import Build


@dataclass(frozen=True)
class Launch:
    """One start of a family's Python. Paths are the same inside and outside."""

    arguments: list[str]
    # The command's whole environment, apart from what the runtime itself must add.
    variables: dict[str, str]
    # Read-only files and folders.
    inputs: list[Path]
    # The working folder, and the only one that may be written.
    folder: Path
    # The UUID of the one GPU to show, as cuda:0.
    gpu: str | None = None
    # A quicker way to start it from its command, variables and folder, for runtimes that need no
    # mounts for it.
    shortcut: (
        Callable[[list[str], dict[str, str], Path], AbstractContextManager["Process"]] | None
    ) = None


@dataclass(frozen=True)
class Exit:
    # 128 + the signal's number, if one ended the command.
    status: int
    out_of_memory: bool = False


class Process(Protocol):
    def lines(self) -> Iterator[str]:
        """Standard output and error, as they come, until the command ends."""

    def wait(self) -> Exit: ...

    def kill(self) -> None:
        """End the command and its children. Safe from any thread, at any time."""


class Runtime(Protocol):
    name: str
    # That of the families which have more than one.
    variant: Variant

    def problem(self) -> str | None:
        """What this runtime lacks here, with the remedy; None if it is worth a trial."""

    def environment_id(self, family: Family) -> str:
        """A hash of all that the family's environment is built from. Builds nothing."""

    def is_built(self, family: Family) -> bool: ...

    def build(self, family: Family) -> Build:
        """Build the environment, unless it exists."""

    def start(self, family: Family, launch: Launch) -> AbstractContextManager[Process]:
        """Start a command in a built environment; on leaving, nothing of it remains.

        Its standard input stays open for as long as this process lives, and no longer, so that
        a worker can end itself when the host is killed.
        """

    def start_bare(self, launch: Launch) -> AbstractContextManager[Process]:
        """The same with no family: a Python that has only its standard library."""


@runtime_checkable
class SavesImages(Protocol):
    """A runtime whose environments are images, which an archive can carry."""

    def save_image(self, family: Family, path: Path) -> None:
        """Write the family's image as a tar file."""
