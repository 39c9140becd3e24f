"""Files of the Hugging Face Hub, kept in the store in the layout of the Hub's own cache."""

import re
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from http import HTTPStatus
from pathlib import Path
from typing import Any

from harness.basics.terminal import say
from harness.contract.model_folder import CONFIG, WEIGHTS, Folder
from harness.errors import HarnessError, InputError, UnreachableError
from harness.fetch.network import first_contact, without_secrets
from harness.store.entries import HUB_MARK, Store, write_whole

KIND = "hub"
HUB_ID = r"\w[\w-]*/[\w.-]+"
_HUB = "https://huggingface.co"
_BUSY = (HTTPStatus.TOO_MANY_REQUESTS, HTTPStatus.SERVICE_UNAVAILABLE)
_TIMEOUT_SECONDS = 30
# For a busy Hub that does not say how long to wait.
_WAITS_SECONDS = (1, 4, 16)
_LONGEST_WAIT_SECONDS = 300


def hub_folder(store: Store, repository: str, revision: str | None) -> tuple[str, Folder]:
    """A commit and its files, each fetched on demand. A branch stays at the commit first seen."""
    # It becomes a path, and may come from a repository's own files.
    if revision and (".." in revision or revision.startswith("/")):
        raise InputError(f"'{revision}' is not a revision.", "Name a branch, a tag or a commit.")
    entry = _Entry(store, repository)
    with store.hold(KIND, entry.path.name):
        commit, names = entry.listing(revision or "main")
    return commit, {name: partial(entry.file, commit, name) for name in names}


def hub_request(url: str) -> tuple[str, dict[str, str]]:
    """The address and headers to ask with, so that HF_ENDPOINT and HF_TOKEN hold for Hub files."""
    if not url.startswith(f"{_HUB}/"):
        return url, {}
    from huggingface_hub import constants, get_token  # slow to import

    token = None if constants.HF_HUB_DISABLE_IMPLICIT_TOKEN else get_token()
    headers = {"Authorization": f"Bearer {token}"} if token else {}
    return constants.ENDPOINT + url.removeprefix(_HUB), headers


def check_blob(file: Path, sha256: str) -> None:
    """The Hub's cache names a large file after its SHA-256, even if that links to a shared copy."""
    for blob in (file.resolve(), file.readlink() if file.is_symlink() else file):
        is_named = blob.parent.name == "blobs" and re.fullmatch("[0-9a-f]{64}", blob.name)
        if is_named and blob.name != sha256:
            raise HarnessError(f"{file} is damaged.", f"Delete {file.resolve()} and run again.")


@dataclass
class _Entry:
    """One repository's folder. It is the user's own too if HARNESS_HOME is HF_HOME."""

    store: Store
    repository: str
    reached: bool = False

    @property
    def path(self) -> Path:
        return self.store.path(KIND, f"models--{self.repository.replace('/', '--')}")

    def listing(self, revision: str) -> tuple[str, list[str]]:
        """Kept, since what is on the disk cannot show that a commit has no other file."""
        reference = self.path / "refs" / revision
        commit = reference.read_text(encoding="ascii") if reference.is_file() else revision
        if (kept := self.path / "listings" / commit).is_file():
            return commit, kept.read_text(encoding="utf-8").split("\n")
        try:
            info = self._describe(commit)
        except UnreachableError:
            # As the Hub's own tools leave a folder, for a machine without a network.
            snapshot = self.path / "snapshots" / commit
            if not (snapshot / CONFIG).is_file():
                raise
            names = [file.name for file in snapshot.iterdir() if file.is_file()]
            # Weights that are not here are out of reach, which is not the same as having none.
            return commit, names if set(names) & set(WEIGHTS) else [*names, WEIGHTS[0]]
        self.reached = True
        if not self.path.exists():
            write_whole(self.path / HUB_MARK, "")
        names = [file.rfilename for file in info.siblings or []]
        write_whole(self.path / "listings" / info.sha, "\n".join(names))
        if info.sha != commit:
            write_whole(reference, info.sha)
        return info.sha, names

    def file(self, commit: str, name: str) -> Path:
        file = self.path / "snapshots" / commit / name
        with self.store.hold(KIND, self.path.name):
            if not file.is_file():
                if not self.reached:  # The download itself would try a dead network for long.
                    self._describe(commit)
                    self.reached = True
                if (self.path / HUB_MARK).exists():
                    with (self.path / HUB_MARK).open("a", encoding="utf-8") as mark:
                        mark.write(f"{commit}/{name}\n")
                with self._hub() as (api, _):
                    api.hf_hub_download(
                        self.repository, name, revision=commit, cache_dir=self.path.parent
                    )
        return file

    def _describe(self, revision: str) -> Any:
        with self._hub() as (api, address):
            ask = partial(
                api.model_info, self.repository, revision=revision, timeout=_TIMEOUT_SECONDS
            )
            for usual_wait in _WAITS_SECONDS:
                try:
                    return first_contact(address, ask)
                except Exception as error:
                    if (response := _response(error)) is None or response.status_code not in _BUSY:
                        raise
                    asked = response.headers.get("Retry-After", "")
                    wait = int(asked) if asked.isdecimal() else usual_wait
                    if wait > _LONGEST_WAIT_SECONDS:
                        raise
                say(f"The Hub is busy; asking again in {wait} s.")
                time.sleep(wait)
            return first_contact(address, ask)

    @contextmanager
    def _hub(self) -> Iterator[tuple[Any, str]]:
        """The Hub's client and the repository's address, with failures explained."""
        from huggingface_hub import HfApi, constants  # slow to import

        api = HfApi()
        address = without_secrets(f"{api.endpoint}/{self.repository}")
        # Files shared between repositories lie outside the entry, where pruning cannot follow.
        as_found = constants.HF_HUB_DISABLE_SHARED_BLOBS
        constants.HF_HUB_DISABLE_SHARED_BLOBS = True
        try:
            yield api, address
        except UnreachableError:
            raise
        except Exception as error:  # The Hub's client and its transport share no narrower type.
            if (response := _response(error)) is not None:
                raise _refusal(address, response.status_code) from error
            if getattr(error, "errno", None):
                raise
            raise UnreachableError(f"There is no connection to {address}.") from error
        finally:
            constants.HF_HUB_DISABLE_SHARED_BLOBS = as_found


def _response(error: Exception) -> Any:
    """The client wraps some of the Hub's answers in an error about its cache."""
    return getattr(error, "response", getattr(error.__cause__, "response", None))


def _refusal(address: str, status: int) -> UnreachableError:
    if status == HTTPStatus.TOO_MANY_REQUESTS:
        remedy = "The Hub limits requests. Run again in a few minutes; HF_TOKEN raises the limit."
    elif status >= HTTPStatus.INTERNAL_SERVER_ERROR:
        remedy = "The fault is the Hub's. Run again later."
    else:
        remedy = "Check the id and revision; a private or gated model needs HF_TOKEN."
    return UnreachableError(f"{address} answered {status}.", remedy)
