"""The folder of features, written so that a killed job loses only the utterances in hand.

An utterance is finished once the journal lists it and what is on disk has the listed digest.
"""

import hashlib
import math
import os
import shutil
from contextlib import suppress
from io import BytesIO
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from pydantic import ValidationError

from harness.contract.audio import Utterance
from harness.contract.features import (
    POOLED_FILE,
    Form,
    UtteranceFeatures,
    frames_file,
)
from harness.errors import HarnessError
from harness.worker.upstreams.shape import Shape

_JOURNAL_FILE = "journal.jsonl"


class FeatureFolder:
    def __init__(self, path: Path, form: Form, shape: Shape, utterances: int) -> None:
        self._path, self._form, self._shape = path, form, shape
        self._row_bytes = 4 * shape.layers * shape.width
        if form != "pooled":
            (path / frames_file(0)).parent.mkdir(exist_ok=True)
        (path / POOLED_FILE).touch()
        with (path / POOLED_FILE).open("r+b") as file:
            size = (utterances, shape.layers, shape.width)
            header = {"descr": "<f4", "fortran_order": False, "shape": size}
            np.lib.format.write_array_header_1_0(file, header)
            self._first_row = file.tell()
            file.truncate(self._first_row + utterances * self._row_bytes)
        self._listed = self._read_journal()

    def finished(self, index: int, utterance: Utterance) -> UtteranceFeatures | None:
        """What an earlier attempt left for this utterance, if it is whole."""
        listed = self._listed.get(utterance.id)
        frames = self._path / frames_file(index)
        if listed is None or (self._form != "pooled" and not frames.exists()):
            return None
        with (self._path / POOLED_FILE).open("rb") as file:
            row = os.pread(file.fileno(), self._row_bytes, self._row_start(index))
        stored = b"" if self._form == "pooled" else frames.read_bytes()
        return listed if _digest(stored, row) == listed.sha256 else None

    def require_space(self, utterances: list[Utterance], bytes_per_value: int) -> None:
        layers, width, stride = self._shape
        frames = sum(math.ceil(utterance.samples / stride) for utterance in utterances)
        needed = 0 if self._form == "pooled" else frames * layers * width * bytes_per_value
        needed += len(utterances) * self._row_bytes
        if needed > (free := shutil.disk_usage(self._path).free):
            raise HarnessError(
                f"The features need {needed / 1e9:.1f} GB, "
                f"but the store's disk has {free / 1e9:.1f} GB free.",
                "Free some with `harness cache prune`, or set HARNESS_HOME to a larger disk.",
            )

    def write(
        self, index: int, frames: NDArray[np.floating] | None, pooled: NDArray[np.float32]
    ) -> str:
        """Store an utterance and give its digest. Processes may call this at the same time."""
        encoded, row = BytesIO(), pooled.tobytes()
        if frames is not None:
            np.save(encoded, frames)
            (self._path / frames_file(index)).write_bytes(encoded.getbuffer())
        with (self._path / POOLED_FILE).open("r+b") as file:
            file.seek(self._row_start(index))
            file.write(row)
        return _digest(encoded.getbuffer(), row)

    def record(self, features: UtteranceFeatures) -> None:
        with (self._path / _JOURNAL_FILE).open("a", encoding="utf-8") as journal:
            # The line break comes first, to end whatever a killed job left half written.
            journal.write(f"\n{features.model_dump_json()}")

    def _read_journal(self) -> dict[str, UtteranceFeatures]:
        journal = self._path / _JOURNAL_FILE
        listed = {}
        for line in journal.read_bytes().splitlines() if journal.exists() else []:
            with suppress(ValidationError):
                features = UtteranceFeatures.model_validate_json(line)
                listed[features.id] = features
        return listed

    def _row_start(self, index: int) -> int:
        return self._first_row + index * self._row_bytes


def _digest(frames_file_bytes: bytes | memoryview, pooled_row: bytes) -> str:
    digest = hashlib.sha256(frames_file_bytes)
    digest.update(pooled_row)
    return digest.hexdigest()
