"""Every failure that a user can meet. A message names the cause; the remedy says what to do."""

import errno
import re
from collections.abc import Iterable
from difflib import get_close_matches

DISK_FULL = (errno.ENOSPC, errno.EDQUOT)
# Only torch's own allocator has an exception for it. The driver and its libraries give a status.
_GPU_FULL = r"CUDA (error: )?out of memory|CU\w+_(ALLOC|ALLOCATION)_FAILED"
RESUME = "Finished work is kept: run the same command again to resume."


class HarnessError(Exception):
    """A job or a check failed."""

    exit_status = 1

    def __init__(self, cause: str, remedy: str = "") -> None:
        super().__init__(cause, remedy)
        self.cause = cause
        self.remedy = remedy

    def __str__(self) -> str:
        return f"{self.cause} {self.remedy}".strip()


class InputError(HarnessError):
    """Something that the user supplied is wrong."""

    exit_status = 2


class InputChangedError(InputError):
    """A file was rewritten or deleted after it was hashed, as a trainer does to its checkpoints."""


class NewerRunError(InputError):
    """A run was made by a later release, whose results this one cannot judge."""


class UnreachableError(HarnessError):
    """An input is not on disk and cannot be downloaded. Only this lets a stage be left out."""


class GpuFullError(HarnessError):
    """The work does not fit into what is free of a card's memory. It may still fit on the CPU."""


def lack_of_memory(error: BaseException, where: str = "") -> HarnessError | None:
    """It is the true cause, even where it was blamed on a user's code."""
    for link in filter(None, (error.__cause__, error)):
        if isinstance(link, HarnessError):
            continue
        said = str(link).partition("\n")[0].partition(". ")[0].rstrip(".")
        if re.search(_GPU_FULL, said):
            return GpuFullError(
                f"The GPU ran out of memory{where} ({said}).",
                "Free the card, cut long recordings, or use --device cpu.",
            )
        if isinstance(link, MemoryError) or "can't allocate memory" in str(link):
            return HarnessError(
                f"The worker ran out of memory{where} ({link}).",
                "Allow it more memory, or lower --jobs, and run again to resume.",
            )
    return None


def explained(error: HarnessError | OSError) -> HarnessError:
    if isinstance(error, HarnessError):
        return error
    place = f" ({error.filename})" if error.filename else ""
    if error.errno in DISK_FULL:
        return HarnessError(
            f"The disk is full{place}.",
            "Free some space, for example with `harness cache prune`, and run again to resume.",
        )
    return HarnessError(f"{error.strerror or error}{place}.", "Check the path and its permissions.")


def suggest(typed: str, known: Iterable[str]) -> str:
    """The remedy for an unknown name: the nearest known one, or else all of them."""
    choices = {name.lower(): name for name in sorted(known)}
    if nearest := get_close_matches(typed.lower(), choices, n=1):
        return f"Did you mean '{choices[nearest[0]]}'?"
    return f"Choose from: {', '.join(choices.values())}."
