"""Workers that are forked from a process which has imported their libraries already."""

import signal
import socket
import subprocess
from collections.abc import Hashable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Lock
from typing import TextIO

from harness.contract.base import Order
from harness.runtimes.base import Exit, Process
from harness.runtimes.local import exit_of, kill_group, start_process

# All else is the same for the jobs of one interpreter.
_OWN_VARIABLES = ("HOME", "TMPDIR", "HARNESS_CORES")


class _Forked:
    def __init__(self, group: int, output: TextIO, reports: TextIO) -> None:
        self._group, self._output, self._reports = group, output, reports

    def lines(self) -> Iterator[str]:
        yield from self._output

    def wait(self) -> Exit:
        return exit_of(int(self._reports.readline() or -signal.SIGKILL))

    def kill(self) -> None:
        kill_group(self._group)


class Servers:
    """One for each interpreter and sort of job, from its first job until `close`."""

    def __init__(self) -> None:
        self._sockets: dict[Hashable, socket.socket] = {}
        self._running, self._lock = ExitStack(), Lock()

    def close(self) -> None:
        with self._lock:
            self._sockets.clear()
            self._running.close()

    @contextmanager
    def start(
        self, sort: Hashable, command: list[str], variables: dict[str, str], folder: Path
    ) -> Iterator[Process]:
        """As `start_process` would, for a worker's command: one that ends with its job's file."""
        *worker, job = command
        own = {name: variables[name] for name in _OWN_VARIABLES if name in variables}
        with ExitStack() as stack:
            ours, theirs = zip(socket.socketpair(), socket.socketpair(), strict=True)
            output, reports = (
                stack.enter_context(
                    stack.enter_context(each).makefile(encoding="utf-8", errors="replace")
                )
                for each in ours
            )
            with theirs[0], theirs[1], self._lock, suppress(ConnectionError):
                if (key := (sort, *worker)) not in self._sockets:
                    self._sockets[key] = self._launch([*worker, "--serve"], variables)
                order = Order(job=Path(job), variables=own).model_dump_json().encode()
                socket.send_fds(self._sockets[key], [order], [each.fileno() for each in theirs])
            if not (group := reports.readline()):
                # The server is gone. A worker of its own will say why, if the cause lasts.
                yield stack.enter_context(start_process(command, variables, folder))
                return
            process = _Forked(int(group), output, reports)
            stack.callback(process.kill)
            yield process

    def _launch(self, command: list[str], variables: dict[str, str]) -> socket.socket:
        scratch = self._running.enter_context(TemporaryDirectory(prefix="harness-"))
        ours, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        shared = {name: text for name, text in variables.items() if name not in _OWN_VARIABLES}
        with theirs:
            server = subprocess.Popen(
                command,
                cwd=scratch,
                env=shared | {"HOME": scratch, "TMPDIR": scratch},
                stdin=theirs.fileno(),
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                start_new_session=True,
            )
        self._running.callback(server.wait)
        self._running.callback(server.kill)
        return self._running.enter_context(ours)
