"""Keeps the user's name, folders and tokens out of what gets attached to a paper."""

import getpass
import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from harness.fetch.network import without_secrets

HIDDEN = "..."
_URL = re.compile(r"https?://[^\s'\"]+")
_HUB_TOKEN = re.compile(r"\bhf_[A-Za-z0-9]{20,}")


class Scrubber:
    def __init__(self, folders: Iterable[Path]) -> None:
        """`folders` are those that hold the run's inputs and its store."""
        known = [Path.home(), Path.cwd(), *folders]
        spellings = {str(form) for each in known for form in (each.absolute(), each.resolve())}
        patterns = [re.escape(each) for each in sorted(spellings - {"/"}, key=len, reverse=True)]
        with suppress(KeyError, OSError):  # A container's user may have no name.
            patterns.append(rf"(?:/[\w.-]+)*/{re.escape(getpass.getuser())}")
        self._folders = re.compile(rf"(?:(?<![\w/])|(?<=file://))(?:{'|'.join(patterns)})(?![\w-])")

    def __call__(self, text: str) -> str:
        text = _URL.sub(lambda url: without_secrets(url[0]), text)
        return self._folders.sub(HIDDEN, _HUB_TOKEN.sub(HIDDEN, text))


def public_command(arguments: list[str]) -> list[str]:
    """The command, with each path that leads out of the working folder cut to its last part."""
    words = ["harness"]
    for previous, argument in zip(["", *arguments], arguments, strict=False):
        # What follows the likes of --out=, --data=NAME= and docker-archive:, or else all of it.
        prefix, value = re.findall(r"(?s)^((?:[\w-]+(?:=|:(?!//))){0,2})(.*)", argument)[0]
        if "--account" in (previous, prefix.rstrip("=")):
            value = HIDDEN
        elif "://" in value:
            value = without_secrets(value)
        elif value.startswith(("/", "~", "..")):
            value = f"{HIDDEN}/{Path(value).name}" if Path(value) != Path.home() else HIDDEN
        words.append(prefix + value)
    return words
