"""Runs an export on recordings."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TypedDict

from harness.basics.paths import user_path
from harness.corpora.decode import decode
from harness.corpora.recordings import recordings_under
from harness.errors import HarnessError, InputError
from harness.pipeline.exports.answers import DECODINGS, Answer
from harness.pipeline.exports.description import Description
from harness.pipeline.exports.graph import Graph


class Prediction(TypedDict):
    path: str
    # None where `error` says why there is none.
    prediction: Answer | None
    # Of a class or a transcript.
    confidence: float | None
    error: str | None


class Export:
    def __init__(self, folder: Path) -> None:
        self._about = Description.of_folder(folder)
        try:
            self._graph = Graph(folder)
        except HarnessError as error:
            raise InputError(error.cause, "Copy the export's whole folder again.") from error

    def predictions(self, audio: Iterable[str | Path]) -> Iterator[Prediction]:
        """One for each file, and for each recording under a folder."""
        for given in map(user_path, audio):
            try:
                yield from map(
                    self._predict, recordings_under(given) if given.is_dir() else [given]
                )
            except HarnessError as error:
                yield _failed(given, str(error))

    def _predict(self, path: Path) -> Prediction:
        try:
            scores = self._graph.scores(decode(path))
        except InputError as error:
            return _failed(path, str(error))
        except HarnessError as error:
            return _failed(path, f"{path} may be too short or too long for the model. {error}")
        answer, confidence = DECODINGS[self._about.kind].answer(scores, self._about)
        return Prediction(path=str(path), prediction=answer, confidence=confidence, error=None)


def _failed(path: Path, error: str) -> Prediction:
    return Prediction(path=str(path), prediction=None, confidence=None, error=error)
