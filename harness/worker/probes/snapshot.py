"""Saves training's state, whole or not at all, in a format that holds no code."""

import re
import time
import zlib
from pathlib import Path

from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file
from torch import Tensor

SHORTEST_INTERVAL_SECONDS = 2.0
# On a slow disk checkpoints come less often, rather than take more than this share of the time.
TIME_SHARE = 0.02


class Snapshot:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._due = time.monotonic() + SHORTEST_INTERVAL_SECONDS

    def is_due(self) -> bool:
        return time.monotonic() >= self._due

    def save(self, state: str, tensors: list[Tensor]) -> None:
        started = time.monotonic()
        tensors = [each.detach().cpu() for each in tensors]
        metadata = {"state": state, "checksum": _checksum(state, tensors)}
        draft = self._path.with_suffix(".draft")
        try:
            save_file({str(i): each for i, each in enumerate(tensors)}, draft, metadata)
        except SafetensorError as error:
            raise _system_error(error) from error
        draft.replace(self._path)
        now = time.monotonic()
        self._due = now + max(SHORTEST_INTERVAL_SECONDS, (now - started) / TIME_SHARE)

    def load(self) -> tuple[str, list[Tensor]] | None:
        """None if there is no checkpoint, or only a damaged one."""
        if not self._path.exists():
            return None
        try:
            with safe_open(self._path, "pt") as file:
                tensors = [file.get_tensor(str(i)) for i in range(len(file.keys()))]
                metadata = file.metadata()
            if metadata["checksum"] == _checksum(metadata["state"], tensors):
                return metadata["state"], tensors
        except (SafetensorError, KeyError):
            pass
        print(f"The checkpoint {self._path.name} is damaged; its training starts again.")
        return None


def _checksum(state: str, tensors: list[Tensor]) -> str:
    checksum = zlib.crc32(state.encode())
    for tensor in tensors:
        checksum = zlib.crc32(tensor.numpy().data, checksum)
    return f"{checksum:08x}"


def _system_error(error: Exception) -> Exception:
    """safetensors gives the error's number only in words, and a full disk is known by it."""
    found = re.search(r"os error (\d+)", str(error))
    return OSError(int(found[1]), str(error)) if found else error
