"""Tells the watch of every file and module that this process asks for."""

import os
import re
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from pkgutil import resolve_name
from typing import Any
from unittest.mock import patch

from harness.worker.upstreams.watch import Watch

# Such threads store features while another runs the model. Any other may be the adapter's.
EXTRACTION_THREAD = "extraction"

# Python announces what it opens and lists. These look at a file, or open it in C, unannounced.
_LOOKING = ("os.stat", "os.lstat", "os.access")
_OPENING = (
    *("torch.from_file", "safetensors.safe_open"),
    *("safetensors.numpy.safe_open", "safetensors.torch.safe_open"),
)


# The watch, and the thread that runs the adapter.
_active: list[tuple[Watch, threading.Thread]] = []


@contextmanager
def watching(watch: Watch) -> Iterator[None]:
    with ExitStack() as undo:
        for name, hooked in _hooks().items():
            undo.enter_context(patch(name, hooked))
        sys.meta_path.append(watch)
        undo.callback(sys.meta_path.remove, watch)
        _active.append((watch, threading.current_thread()))
        undo.callback(_active.pop)
        yield


def _watch_here() -> Watch | None:
    for watch, runner in _active[-1:]:
        thread = threading.current_thread()
        if thread is runner or not thread.name.startswith(EXTRACTION_THREAD):
            return watch
    return None


@cache
def _hooks() -> dict[str, object]:
    sys.addaudithook(_hear)
    return {name: _hooked(resolve_name(name), name in _OPENING) for name in _LOOKING + _OPENING}


def _hooked(function: Callable[..., object], opens: bool) -> Callable[..., object]:
    def call(*arguments: object, **named: object) -> object:
        if (watch := _watch_here()) and named.get("dir_fd") is None:
            path = arguments[0] if arguments else named.get("filename", named.get("path"))
            watch.look(path, opens=opens)
        return function(*arguments, **named)

    return call


def _hear(event: str, arguments: tuple[Any, ...]) -> None:
    if (watch := _watch_here()) is None:
        return
    match event, arguments:
        case "open", (path, _, flags) if not flags & (os.O_WRONLY | os.O_TRUNC | os.O_EXCL):
            watch.look(path, opens=True)
        case "subprocess.Popen", (_, [_, *words], *_):
            for word in words:
                watch.look(word)
        case "pathlib.Path.glob", (folder, pattern):
            watch.search(folder, str(pattern))
        case "pathlib.Path.rglob", (folder, pattern):
            watch.search(folder, f"**/{pattern}")
        case "glob.glob", (pattern, _):
            if parts := re.fullmatch(r"([^*?[]*/)?(.+)", os.fsdecode(pattern)):
                watch.search(parts[1], parts[2])
        case (("os.listdir" | "os.scandir"), (folder,)):
            # Not the listings that an import or a glob makes on its way.
            caller = sys._getframe(1).f_code
            is_python_s = re.search(r"importlib|/(glob|pathlib|shutil)[./]", caller.co_filename)
            if caller.co_name == "iterdir" or not is_python_s:
                watch.search(folder, "*")
