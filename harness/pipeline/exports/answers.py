"""How each kind's scores become an answer: in `harness predict`, and in an export's README."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import groupby

import numpy as np
from numpy.typing import NDArray

from harness.pipeline.exports.description import Description

Scores = NDArray[np.float32]
# A class or a transcript, a number, or an embedding.
Answer = str | float | list[float]

_BLANK = 0


@dataclass(frozen=True)
class Decoding:
    # From one clip's scores to its answer, and a confidence if the kind has one.
    answer: Callable[[Scores, Description], tuple[Answer, float | None]]
    # For the README: what the output holds, and the lines that print the answer.
    output: str
    lines: str


def _class(scores: Scores, about: Description) -> tuple[Answer, float]:
    return about.classes[scores.argmax()], float(np.exp(scores.max()))


def _transcript(scores: Scores, about: Description) -> tuple[Answer, float]:
    """Its confidence is the mean over the frames that say a symbol, as in a run's results."""
    path, probabilities = scores.argmax(1), np.exp(scores.max(1))
    symbols = [about.classes[number] for number, _ in groupby(path) if number != _BLANK]
    spoken = probabilities[path != _BLANK] if symbols else probabilities
    return " ".join(about.separator.join(symbols).split()), float(spoken.mean())


DECODINGS = {
    "classification": Decoding(
        _class,
        "`[1, classes]`: log probabilities, in the order of `classes` in model.json",
        'print(about["classes"][scores.argmax()], np.exp(scores.max()))',
    ),
    "recognition": Decoding(
        _transcript,
        "`[1, frames, symbols]`: CTC's log probabilities, in the order of `classes` in "
        "model.json, where the first is the blank",
        "path = scores.argmax(1)\n"
        "said = path[(np.diff(path, prepend=0) != 0) & (path != 0)]\n"
        'print(*about["separator"].join(about["classes"][each] for each in said).split())',
    ),
    "regression": Decoding(
        lambda scores, _: (float(scores[0]), None),
        "`[1, 1]`: the value, in the labels' unit",
        "print(scores[0])",
    ),
    "verification": Decoding(
        lambda scores, _: (scores.tolist(), None),
        "`[1, width]`: an embedding of length 1. The dot product of two is their trial's score",
        "print(*scores)",
    ),
}
