"""One HTTP transfer, taken up where it was cut for as long as it makes progress."""

import time
from functools import partial
from http import HTTPStatus
from pathlib import Path

import requests
from urllib3 import Retry
from urllib3.exceptions import HTTPError, InvalidHeader

from harness.basics.terminal import Update, progress_bar, say
from harness.errors import UnreachableError
from harness.fetch.hub import hub_request
from harness.fetch.network import PATIENCE_SECONDS, first_contact, without_secrets
from harness.store.entries import Store

# The waits between attempts that bring no new byte. After the last, the transfer is given up.
PAUSES_SECONDS = (1.0, 2.0, 4.0, 8.0, 16.0)
LONGEST_PAUSE_SECONDS = 300
READ_TIMEOUT_SECONDS = 60
CHUNK_BYTES = 2**20

_PASSING_STATUSES = (408, 429, 500, 502, 503, 504)


class _SetbackError(Exception):
    """A failure that may pass. `pause` is what the server asked for."""

    def __init__(self, what: str, pause: float | None = None) -> None:
        super().__init__(what)
        self.pause = pause


def transfer(store: Store, url: str, file: Path) -> None:
    with progress_bar(f"Downloading {file.name}") as update:
        _Transfer(store, url, file, update).run()


class _Transfer:
    def __init__(self, store: Store, url: str, file: Path, update: Update) -> None:
        self._store, self._file, self._update = store, file, update
        self._url, self._credentials = hub_request(url)
        self._shown = without_secrets(self._url)
        # The server's name for the version that we hold part of; it resumes only that version.
        self._version = file.with_name(f"{file.name}.version")
        self._answered = self._announced = False
        self._reached = 0

    def run(self) -> None:
        # A server that cannot resume starts again each time, so only a new record is progress.
        record, pauses = 0, iter(PAUSES_SECONDS)
        while True:
            try:
                with self._request() as response:
                    self._receive(response)
            except _SetbackError as setback:
                if self._reached > record:
                    record, pauses = self._reached, iter(PAUSES_SECONDS)
                else:
                    self._wait(setback, next(pauses, None))
            else:
                self._version.unlink()
                return

    def _held(self) -> int:
        return self._file.stat().st_size if self._file.exists() and self._version.exists() else 0

    def _wait(self, setback: _SetbackError, pause: float | None) -> None:
        if pause is None or (pause := setback.pause or pause) > LONGEST_PAUSE_SECONDS:
            raise UnreachableError(f"{self._shown} {setback}.", "Run again later to resume.")
        say(f"{self._shown} {setback}; trying again in {pause:.0f} s.")
        time.sleep(pause)

    def _request(self) -> requests.Response:
        headers = {"Accept-Encoding": "identity", **self._credentials}
        if held := self._held():
            headers["Range"] = f"bytes={held}-"
            if tag := self._version.read_text(encoding="utf-8"):
                headers["If-Range"] = tag
        timeout = (PATIENCE_SECONDS + 1, READ_TIMEOUT_SECONDS)
        get = partial(requests.get, self._url, headers=headers, stream=True, timeout=timeout)
        try:
            response = get() if self._answered else first_contact(self._url, get)
        except requests.RequestException as error:
            if self._answered:
                raise _SetbackError("stopped answering") from error
            if isinstance(error, requests.exceptions.SSLError):
                raise UnreachableError(
                    f"The certificate of {self._shown} is not trusted.",
                    "Set REQUESTS_CA_BUNDLE to trust it.",
                ) from error
            raise UnreachableError(f"There is no connection to {self._shown}.") from error
        self._answered = True
        return response

    def _check(self, response: requests.Response) -> None:
        answered = f"answered {response.status_code} {response.reason}"
        if response.status_code in _PASSING_STATUSES:
            raise _SetbackError(answered, _pause_asked_for(response))
        if response.status_code == HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE and self._held():
            self._file.unlink()
            raise _SetbackError("cannot resume")
        if not response.ok:
            raise UnreachableError(f"{self._shown} {answered}.")
        if response.headers.get("Content-Type", "").startswith("text/html"):
            raise UnreachableError(
                f"{self._shown} answered with a web page, perhaps a login, not the file."
            )

    def _receive(self, response: requests.Response) -> None:
        self._check(response)
        resumed, name = response.status_code == HTTPStatus.PARTIAL_CONTENT, self._file.name
        remaining = response.raw.length_remaining or 0
        self._store.require_space(remaining, f"Downloading {name}")
        if not self._announced:
            size = f"{remaining / 1e6:,.0f} MB" if remaining else "size unknown"
            say(f"{'Resuming' if resumed else 'Downloading'} {name} ({size}).")
            self._announced = True
        with self._file.open("ab" if resumed else "wb") as stream:
            self._version.write_text(_version_tag(response), encoding="utf-8")
            total = stream.tell() + remaining if remaining else None
            try:
                # read1 hands over whatever has come, so that a cut loses none of it.
                while chunk := response.raw.read1(CHUNK_BYTES, decode_content=True):
                    stream.write(chunk)
                    self._reached = stream.tell()
                    self._update(self._reached, total)
            except HTTPError as error:
                raise _SetbackError("was cut") from error


def _pause_asked_for(response: requests.Response) -> float | None:
    try:
        return Retry().get_retry_after(response.raw)
    except InvalidHeader:
        return None


def _version_tag(response: requests.Response) -> str:
    tag = response.headers.get("ETag", "")
    # No server resumes on a weak tag.
    return tag if tag and not tag.startswith("W/") else response.headers.get("Last-Modified", "")
