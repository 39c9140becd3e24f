"""Finds out within seconds, and not again for each file, that the network is out of reach."""

import os
import re
import socket
import time
from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial
from threading import Thread
from typing import Any, TypeVar
from urllib.parse import urlsplit

from harness.errors import UnreachableError

T = TypeVar("T")

# For looking a server up and connecting to it, and then for its answer with all redirects.
PATIENCE_SECONDS = 6.0
ANSWER_SECONDS = 45.0
_WRITTEN_OFF_SECONDS = 120.0

# `name:123/` may as well begin a user's name and password, unless the name is plainly a host's.
_HOST_ALONE = re.compile(
    r"([^/?#@:]*|(localhost|[\w-]+(\.[\w-]+)+):\d+|\[[\w:.]+\](:\d+)?)([/?#]|$)"
)
_QUERY_AFTER_HOST = re.compile(r"(?s)(@[^@?#]*)[?#][\w.%-]+=.*")

_silent_until: dict[str, float] = {}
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


def refuse_if_offline(url: str) -> None:
    if reason := _why_offline.get() or (is_switched_off() and "HARNESS_OFFLINE is set"):
        raise UnreachableError(f"{without_secrets(url)} is not stored, and {reason}.")


def first_contact(url: str, request: Callable[[], T]) -> T:
    """Make a request, or raise UnreachableError if we are offline or the server stays silent."""
    refuse_if_offline(url)
    server = urlsplit(url).netloc
    if time.monotonic() > _silent_until.get(server, 0):
        answer = _in_thread(request)
        # A slow answer is worth waiting for only if a connection can be made at all.
        if not wait([answer], PATIENCE_SECONDS / 6).done:
            connection = _in_thread(partial(_connect, url))
            either: list[Future[Any]] = [answer, connection]
            wait(either, PATIENCE_SECONDS * 5 / 6, FIRST_COMPLETED)
            wait(
                [answer], ANSWER_SECONDS if connection.done() and not connection.exception() else 0
            )
        if answer.done():
            return answer.result()
        _silent_until[server] = time.monotonic() + _WRITTEN_OFF_SECONDS
    raise UnreachableError(f"{without_secrets(url)} gave no answer.")


def _connect(url: str) -> None:
    from requests.utils import get_environ_proxies, select_proxy  # slow to import

    first_hop = select_proxy(url, get_environ_proxies(url)) or url
    parts = urlsplit(first_hop if "://" in first_hop else f"http://{first_hop}")
    port = parts.port or (443 if parts.scheme == "https" else 80)
    socket.create_connection((parts.hostname, port), PATIENCE_SECONDS).close()


def _in_thread(work: Callable[[], T]) -> Future[T]:
    """No library's timeout covers a name look-up that hangs, and a pool would wait for it."""
    outcome: Future[T] = Future()

    def run() -> None:
        try:
            outcome.set_result(work())
        except Exception as error:
            outcome.set_exception(error)

    Thread(target=run, daemon=True).start()
    return outcome
