"""Finds out within seconds, and only once per server, that the network is out of reach."""

import os
import re
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from contextvars import ContextVar
from threading import Thread
from typing import TypeVar
from urllib.parse import urlsplit

from harness.errors import UnreachableError

T = TypeVar("T")

PATIENCE_SECONDS = 6.0

# `name:123/` may as well begin a user's name and password, unless the name is plainly a host's.
_HOST_ALONE = re.compile(
    r"([^/?#@:]*|(localhost|[\w-]+(\.[\w-]+)+):\d+|\[[\w:.]+\](:\d+)?)([/?#]|$)"
)
_QUERY_AFTER_HOST = re.compile(r"(?s)(@[^@?#]*)[?#][\w.%-]+=.*")

_silent_servers: set[str] = set()
_why_offline: ContextVar[str | None] = ContextVar("why_offline", default=None)


@contextmanager
def offline(reason: str) -> Iterator[None]:
    """Within this, only what is already stored can be had."""
    token = _why_offline.set(reason)
    try:
        yield
    finally:
        _why_offline.reset(token)


def is_switched_off() -> bool:
    return os.environ.get("HARNESS_OFFLINE", "0") not in ("", "0")


def without_secrets(url: str) -> str:
    """Passwords and signed queries must not reach a terminal or a report."""
    scheme, separator, rest = url.partition("://")
    if rest and not _HOST_ALONE.match(rest):
        # Passwords are typed unescaped, so only the last @ before the query ends one.
        rest = _QUERY_AFTER_HOST.sub(r"\1", rest).rpartition("@")[2]
    return re.sub(r"(?s)[?#].*", "", scheme + separator + (rest and without_secrets(rest)))


def first_contact(url: str, request: Callable[[], T]) -> T:
    """Make a request, or raise UnreachableError if we are offline or the server stays silent."""
    if reason := _why_offline.get() or (is_switched_off() and "HARNESS_OFFLINE is set"):
        raise UnreachableError(f"{without_secrets(url)} is not stored, and {reason}.")
    server = urlsplit(url).netloc
    if server not in _silent_servers:
        answer: Future[T] = Future()
        # In a thread, because no library's timeout covers a name look-up that hangs.
        Thread(target=_ask, args=(request, answer), daemon=True).start()
        try:
            return answer.result(PATIENCE_SECONDS)
        except TimeoutError:
            _silent_servers.add(server)
    raise UnreachableError(f"{without_secrets(url)} gave no answer in {PATIENCE_SECONDS:g} s.")


def _ask(request: Callable[[], T], answer: Future[T]) -> None:
    try:
        answer.set_result(request())
    except Exception as error:
        answer.set_exception(error)
