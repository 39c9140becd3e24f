"""Decides what a dataset's probe learns, and by which kind of task."""

import shlex
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from harness.corpora.datasets.columns import PHONE_COLUMNS, Role, plain, role_of
from harness.corpora.datasets.dataset import Dataset
from harness.corpora.datasets.listing import Listing, Row
from harness.corpora.datasets.names import as_name
from harness.corpora.split import SPLITS
from harness.errors import InputError, suggest
from harness.suites.own.text import as_characters, as_tokens

_ANSWERS: dict[str, tuple[Role, ...]] = {
    "classification": ("label", "topic"),
    "recognition": ("text",),
}


@dataclass(frozen=True)
class Target:
    kind: str
    # By its plain name. None stands for the speaker.
    column: str | None
    tokens: bool = False
    # The labels are speakers' names, as those of class folders may be.
    names_speakers: bool = False

    def label(self, row: Row) -> str:
        written = row.speaker if self.column is None else row.answers.get(self.column, "")
        if self.kind == "classification":
            return as_name(written)
        return as_tokens(written) if self.tokens else as_characters(written)

    def speaker(self, row: Row) -> str:
        return self.label(row) if self.names_speakers else as_name(row.speaker)


def choose_target(dataset: Dataset, listing: Listing) -> Target:
    path, kind, tokens = dataset.path, dataset.kind, dataset.tokens
    if kind not in (None, *_ANSWERS) or (tokens and kind == "classification"):
        raise InputError(
            f"{path} cannot be given the kind '{kind}'{' with `tokens`' if tokens else ''}.",
            "A dataset is for classification, or for recognition, which may be of `tokens`.",
        )
    kind = "recognition" if tokens else kind
    roles = {key: role_of(key) for key in listing.columns}
    column = listing.column
    if column and role_of(column) == "speaker" and kind != "recognition":
        if any(row.speaker for row in listing.rows):
            return Target("classification", None)
        if label := next((key for key, role in roles.items() if role == "label"), None):
            return Target("classification", label, names_speakers=True)
    if column and plain(column) not in roles:
        raise InputError(
            f"The dataset {path} has no column '{column}'.",
            suggest(column, listing.columns.values()),
        )
    key = plain(column) if column else _only_answer(path, listing, kind)
    kind = kind or ("recognition" if key and roles[key] == "text" else "classification")
    if kind == "recognition" and key in PHONE_COLUMNS and not tokens:
        raise InputError(
            f"The column '{key}' of {path} would be read as ordinary text.",
            "If spaces part its phones, set `tokens: true` in a recipe; if not, call it `text`.",
        )
    return Target(kind, key, tokens)


def _only_answer(path: Path, listing: Listing, kind: str | None) -> str | None:
    roles = {key: role_of(key) for key in listing.columns}
    wanted = _ANSWERS[kind] if kind else ("label", "topic", "text")
    found = [key for key, role in roles.items() if role in wanted and key not in listing.on_request]
    if kind == "classification" and not found:
        # Kaldi's `text` often holds classes.
        found = [
            key for key, role in roles.items() if role == "text" and _recurs(listing.rows, key)
        ]
    if "label" in roles.values():
        found = [key for key in found if roles[key] != "topic"]
    # Nothing can be learned from a column that says the same of every utterance.
    varied = [key for key in found if len(found) == 1 or len(_values(listing.rows, key)) > 1]
    if len(varied) == 1 or (found and not varied):
        return (varied or found)[0]
    others = [key for key, role in roles.items() if role in (None, "label", "topic", "text")]
    speakers = [key for key, role in roles.items() if role == "speaker"]
    if speakers and not others and kind != "recognition":
        return None
    choices = [listing.columns[key] for key in varied or others + speakers]
    if not choices:
        raise InputError(f"{path} has no labels or transcripts.", "Add a column: label or text.")
    raise InputError(
        f"It is not clear what to learn from {path}: {' or '.join(choices)}.",
        f"Put the column after the path, as in {shlex.quote(f'{path}:{choices[0]}')}.",
    )


def _values(rows: list[Row], key: str) -> Counter[str]:
    return Counter(as_name(row.answers[key]) for row in rows if row.answers.get(key))


def _recurs(rows: list[Row], key: str) -> bool:
    return min(_values(rows, key).values(), default=0) >= len(SPLITS)
