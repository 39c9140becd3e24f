"""A command as a child of this process."""

import os
import signal
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from harness.runtimes.base import Exit, Launch, Process

# What a bare interpreter needs from the caller to find the system's programs and GPU driver.
_INHERITED = ("PATH", "LD_LIBRARY_PATH")


def exit_of(return_code: int) -> Exit:
    """Python gives a signal's number as a negative code."""
    return Exit(return_code if return_code >= 0 else 128 - return_code)


def kill_group(leader: int) -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(leader, signal.SIGKILL)


class LocalProcess:
    def __init__(self, child: "subprocess.Popen[str]") -> None:
        self._child = child

    def lines(self) -> Iterator[str]:
        assert self._child.stdout is not None
        yield from self._child.stdout

    def wait(self) -> Exit:
        return exit_of(self._child.wait())

    def kill(self) -> None:
        kill_group(self._child.pid)


@contextmanager
def start_process(command: list[str], variables: dict[str, str], folder: Path) -> Iterator[Process]:
    with subprocess.Popen(
        command,
        cwd=folder,
        env=variables,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
        errors="replace",
        start_new_session=True,
    ) as child:
        process = LocalProcess(child)
        try:
            yield process
        finally:
            process.kill()


@contextmanager
def start_python(python: Path, launch: Launch) -> Iterator[Process]:
    with TemporaryDirectory(prefix="harness-") as scratch:
        variables = {
            **{name: os.environ[name] for name in _INHERITED if name in os.environ},
            "HOME": scratch,
            "TMPDIR": scratch,
            "CUDA_VISIBLE_DEVICES": launch.gpu or "",
            **launch.variables,
        }
        start = launch.shortcut or start_process
        with start([str(python), *launch.arguments], variables, launch.folder) as process:
            yield process
