"""The anchors file: one run's best values, saved so that other runs can share its scale."""

from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from pydantic import FiniteFloat, ValidationError

from harness.contract.base import Record
from harness.errors import InputError, suggest
from harness.results.quality import COMPARED_MODELS
from harness.results.run import Results

ANCHORS_FILE = "anchors.json"
MAX_ANCHORS_BYTES = 1_000_000
_REMEDY = f"Give the {ANCHORS_FILE} of a run with probes."
# Of linear probes, before analysis revision 3.
_ONCE_SCORED = ("se_si_sdri", "ss_si_sdri")


class Best(Record):
    value: FiniteFloat
    model: str | None = None


class AnchorsFile(Record):
    protocol: str | None
    best: dict[str, Best]


@dataclass(frozen=True)
class SavedAnchors:
    name: str
    contents: AnchorsFile

    def require_protocol(self, protocol: str | None) -> None:
        if protocol != self.contents.protocol:
            raise InputError(
                f"The anchors in {self.name} belong to protocol {self.contents.protocol}, "
                f"but this run's protocol is {protocol}.",
                "Use the suite, data and options of the run that saved them, or leave them out.",
            )

    def require_metrics(self, scored: Collection[str]) -> None:
        for metric in self.contents.best:
            if metric not in scored and metric not in _ONCE_SCORED:
                raise InputError(
                    f"{self.name} has the unknown metric '{metric}'.", suggest(metric, scored)
                )


def read_anchors(path: Path) -> SavedAnchors:
    try:
        if path.stat().st_size > MAX_ANCHORS_BYTES:
            raise InputError(f"{path} is over the 1 MB limit for an anchors file.", _REMEDY)
        saved = AnchorsFile.model_validate_json(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.", _REMEDY) from error
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text.", _REMEDY) from error
    except ValidationError as error:
        raise InputError(
            f"{path} is not an anchors file: {first_fault(error)}.", _REMEDY
        ) from error
    return SavedAnchors(path.name, saved)


def first_fault(error: ValidationError) -> str:
    fault = error.errors(include_input=False)[0]
    place = ".".join(map(str, fault["loc"]))
    return f"{place}: {fault['msg']}" if place else fault["msg"]


def anchors_of(results: Results) -> AnchorsFile:
    anchors = results.ranking.anchors if results.ranking else {}
    best = {metric: Best(value=at.best, model=at.best_model) for metric, at in anchors.items()}
    return AnchorsFile(protocol=results.protocol, best=best)


def recorded_anchors(results: Results) -> SavedAnchors | None:
    """The anchors that this run took from a file, if it did."""
    ranking = results.ranking
    if ranking is None or ranking.anchors_from == COMPARED_MODELS:
        return None
    return SavedAnchors(ranking.anchors_from, anchors_of(results))
