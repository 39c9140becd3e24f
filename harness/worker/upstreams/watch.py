"""Follows the files that an adapter asks for, so that nothing outside its key decides its model.

A file that is not an input is refused. One that is looked for in vain is noted for the host, which
can see the user's disk. This guards against mistakes, not against hostile code.
"""

# Paths stay strings here: an import makes thousands of calls, and pathlib's would be watched too.
# ruff: noqa: PTH100, PTH109, PTH111, PTH112, PTH118

import os
import re
import stat
import sys
import tempfile
import traceback
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from harness.contract.model import MOST_FOLDERS_UP, Lookup, Start
from harness.errors import InputError

# Libraries look there for compilers and drivers, and on PATH. But a user may keep data there too.
_SYSTEM = "/etc /usr /lib /lib64 /bin /sbin /nix /System /Library /private/etc"
# What they read to learn about the machine.
_MACHINE = (
    *("/proc", "/sys", "/etc/os-release", "/usr/lib/os-release", "/etc/mime.types"),
    *("/etc/localtime", "/usr/share/zoneinfo", "/usr/share/locale", "/System/Library/CoreServices"),
)
_CODE = re.compile(r"\.(pyc?|so[.\d]*)$|\.dist-info/")
# A library's own file of this size may hold weights.
_WEIGHTS_BYTES = 100_000

# Taken before it is hooked.
_stat = os.stat


class Watch:
    def __init__(self, adapter: Path, checkpoint: Path, given: Iterable[Path]) -> None:
        self.not_found: list[Lookup] = []
        # The inputs that it touched, other than code, and large files of installed packages.
        self.read: set[str] = set()
        self._given = set(map(str, given))
        self._starts: dict[Start, Path] = {"adapter": adapter, "checkpoint": checkpoint}
        self._own_code = f"{adapter}/"
        self._scratch = _prefixes(tempfile.gettempdir(), os.path.expanduser("~"))
        self._installed = _prefixes(*_installed_folders())
        self._system = _prefixes(*_SYSTEM.split(), sys.prefix, sys.base_prefix, *_search_paths())

    def look(self, asked: Any, pattern: str | None = None, *, opens: bool = False) -> None:
        if not isinstance(asked, str | bytes | os.PathLike):
            return
        path = os.path.abspath(os.fsdecode(asked))
        found = None if pattern else _status(path)
        lookup = self._lookup(path, pattern)
        is_installed = lookup.start == "root" and f"{path}/".startswith(self._installed)
        if is_installed or path in self._given:
            is_data = found and (path in self._given or found.st_size >= _WEIGHTS_BYTES)
            if is_data and not _CODE.search(path):
                self.read.add(path)
            return
        is_harmless = not stat.S_ISREG(found.st_mode) if found else "/__pycache__/" in path
        if not opens and lookup.start == "root" and path.startswith(self._system):
            is_harmless |= not self._is_asked_by_the_adapter()
        if is_harmless or self._is_a_search_for_tools():
            return
        if found and (lookup.start != "root" or path.startswith(self._scratch)):
            return  # It wrote that file itself.
        if lookup not in self.not_found:
            self.not_found.append(lookup)
        if found:
            raise InputError(
                f"The adapter reads {path}, which is not among its inputs.", lookup.remedy
            )

    def search(self, folder: Any, pattern: str) -> None:
        if self._is_asked_by_the_adapter():
            self.look(folder or ".", pattern)

    def find_spec(self, name: str, path: Sequence[str] | None, _target: object = None) -> None:
        """As the last of Python's finders, this hears of each module that no other has."""
        if self._is_asked_by_the_adapter():
            for folder in sys.path if path is None else path:
                for suffix in (".py", ""):
                    self.look(os.path.join(folder, name.rpartition(".")[2] + suffix))

    def still_not_found(self) -> list[Lookup]:
        """Less the folders that the adapter went on to make for itself."""
        return [
            each
            for each in self.not_found
            if each.pattern or not os.path.isdir(self._starts.get(each.start, Path()) / each.path)
        ]

    def _lookup(self, path: str, pattern: str | None) -> Lookup:
        for start, folder in self._starts.items():
            if path.startswith(str(folder.parents[MOST_FOLDERS_UP - 1])):
                return Lookup(start=start, path=os.path.relpath(path, folder), pattern=pattern)
        return Lookup(start="root", path=path, pattern=pattern)

    def _callers(self) -> Iterator[tuple[str, str]]:
        """File and function, from the innermost to the adapter's own, or to what called that."""
        for frame, _ in traceback.walk_stack(sys._getframe()):
            file = frame.f_code.co_filename
            yield file, frame.f_code.co_name
            if file.startswith(self._own_code) or file.endswith("/upstreams/adapter.py"):
                return

    def _is_a_search_for_tools(self) -> bool:
        """Libraries look all over the machine for programs, and on import for drivers too."""
        return any(
            name in ("<module>", "which") and file.startswith(self._installed)
            for file, name in self._callers()
        )

    def _is_asked_by_the_adapter(self) -> bool:
        *between, (file, _) = self._callers()
        return file.startswith(self._own_code) and not any("-packages/" in f for f, _ in between)


def _installed_folders() -> list[str]:
    editable = [
        folder
        for name, finder in sys.modules.items()
        if name.startswith("__editable__")
        for folder in getattr(finder, "MAPPING", {}).values()
    ]
    # Packages keep data there. Python's own prefix may be /usr, where anyone does.
    shared = [f"{sys.prefix}/share"] * (sys.prefix != sys.base_prefix)
    # The working folder is the job's own, and so are the libraries' caches.
    own = [os.getcwd(), os.path.expanduser("~/.cache")]
    return [*_MACHINE, sys.executable, *sys.path, *editable, *shared, *own]


def _search_paths() -> list[str]:
    return [*os.get_exec_path(), *os.environ.get("LD_LIBRARY_PATH", "").split(os.pathsep)]


def _prefixes(*folders: str) -> tuple[str, ...]:
    forms = (os.path.normpath, os.path.realpath)
    return tuple({f"{form(each)}/" for each in folders if each.startswith("/") for form in forms})


def _status(path: str) -> os.stat_result | None:
    try:
        return _stat(path)
    except (OSError, ValueError):
        return None
