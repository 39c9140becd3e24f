"""What a dataset's probe learns of each row."""

from dataclasses import dataclass

from harness.corpora.datasets.dataset import Dataset
from harness.corpora.datasets.listing import Listing, Row
from harness.errors import InputError
from harness.suites.own.text import as_characters, as_tokens

_NOT_YET = {"regression": "numbers to predict", "verification": "speakers to verify"}


@dataclass(frozen=True)
class Target:
    kind: str
    # By its plain name. None stands for the speaker.
    column: str | None
    tokens: bool = False

    def label(self, row: Row) -> str:
        if self.kind != "recognition":
            return row.answer
        return as_tokens(row.answer) if self.tokens else as_characters(row.answer)

    def speaker(self, row: Row) -> str:
        return row.speaker


def choose_target(dataset: Dataset, listing: Listing) -> Target:
    if listing.kind in _NOT_YET:
        raise InputError(
            f"{listing.path} has {_NOT_YET[listing.kind]}, and there is no {listing.kind} task.",
            "If a column holds classes, name it with --column label=NAME.",
        )
    return Target(listing.kind, listing.column, dataset.tokens)
