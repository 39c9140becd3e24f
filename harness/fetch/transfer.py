"""One HTTP transfer, taken up where it was cut."""

from functools import partial
from http import HTTPStatus
from pathlib import Path

import requests

from harness.basics.terminal import progress_bar, say
from harness.errors import UnreachableError
from harness.fetch.network import PATIENCE_SECONDS, first_contact, without_secrets
from harness.store.entries import Store

ATTEMPTS = 3
READ_TIMEOUT_SECONDS = 60
CHUNK_BYTES = 64 * 1024


def transfer(store: Store, url: str, file: Path) -> None:
    # The server's name for the version that we hold part of; it resumes only that version.
    version = file.with_name(f"{file.name}.version")
    for _ in range(ATTEMPTS):
        with _request(url, file, version) as response:
            try:
                _receive(store, response, file, version)
            except requests.RequestException:
                continue
        version.unlink()
        return
    raise UnreachableError(
        f"The download of {without_secrets(url)} was cut {ATTEMPTS} times.",
        "Run again to resume it.",
    )


def _request(url: str, file: Path, version: Path) -> requests.Response:
    headers = {"Accept-Encoding": "identity"}
    if file.exists() and version.exists():
        headers["Range"] = f"bytes={file.stat().st_size}-"
        if tag := version.read_text(encoding="utf-8"):
            headers["If-Range"] = tag
    timeout = (PATIENCE_SECONDS + 1, READ_TIMEOUT_SECONDS)
    get = partial(requests.get, url, headers=headers, stream=True, timeout=timeout)
    shown = without_secrets(url)
    try:
        response = first_contact(url, get)
    except requests.exceptions.SSLError as error:
        raise UnreachableError(
            f"The certificate of {shown} is not trusted.", "Set REQUESTS_CA_BUNDLE to trust it."
        ) from error
    except requests.RequestException as error:
        raise UnreachableError(f"There is no connection to {shown}.") from error
    if response.status_code == HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE and "Range" in headers:
        file.unlink()
        return _request(url, file, version)
    if not response.ok:
        raise UnreachableError(f"{shown} answered {response.status_code} {response.reason}.")
    if response.headers.get("Content-Type", "").startswith("text/html"):
        raise UnreachableError(f"{shown} answered with a web page, perhaps a login, not the file.")
    return response


def _receive(store: Store, response: requests.Response, file: Path, version: Path) -> None:
    resumed = response.status_code == HTTPStatus.PARTIAL_CONTENT
    remaining = int(response.headers.get("Content-Length", 0))
    store.require_space(remaining, f"Downloading {file.name}")
    say(f"{'Resuming' if resumed else 'Downloading'} {file.name} ({remaining / 1e6:,.0f} MB).")
    with file.open("ab" if resumed else "wb") as stream, progress_bar(file.name) as update:
        tag = response.headers.get("ETag") or response.headers.get("Last-Modified", "")
        version.write_text(tag, encoding="utf-8")
        total = stream.tell() + remaining if remaining else None
        for chunk in response.iter_content(CHUNK_BYTES):
            stream.write(chunk)
            update(stream.tell(), total)
