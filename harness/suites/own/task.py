"""A task from the user's own labelled speech."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from harness.corpora.datasets.dataset import Dataset
from harness.corpora.datasets.layouts import read_dataset
from harness.corpora.datasets.listing import Listing, Row
from harness.errors import InputError
from harness.store.entries import Store
from harness.suites.own import text
from harness.suites.own.items import checked_items
from harness.suites.own.labelled import labelled_task
from harness.suites.own.orthography import transcripts_of
from harness.suites.own.paired import paired_task
from harness.suites.own.subgroups import with_subgroups
from harness.suites.own.utterances import Utterances
from harness.suites.splits import TaskData
from harness.tasks.kinds import KINDS, Probing

MOST_CLASSES = 2000
MOST_SYMBOLS = 10_000


def own_data(
    dataset: Dataset, store: Store, probing: Probing, *, seed: int, named: bool, by: str | None
) -> TaskData:
    """`named` lets the summary name the dataset. Trained probes get one fold."""
    listing = read_dataset(dataset, store)
    _check_request(listing, probing, by)
    kind, column = listing.kind, by and listing.column_called(by)
    listed = checked_items(listing, _labels(listing, dataset.tokens))
    has_text = kind == "recognition" and not dataset.tokens
    if unspaced := has_text and text.is_unspaced(each.label for each in listed):
        listed = [replace(each, label=text.without_spacing(each.label)) for each in listed]
    read = Utterances.checked(listing, listed, store)
    if kind == "verification":
        data = paired_task(read, seed)
    else:
        _check_labels(dataset, kind, [item.label for item in read.items])
        data = labelled_task(read, seed, cross_validate=probing == "linear")

    method = [f"The dataset has {len(read.items):,} utterances.", data.method, *listing.notes]
    if left_out := len(listed) - len(read.items):
        method.append(f"Left out as repeats of the same audio: {left_out:,}.")
    if kind == "recognition":
        method.append(text.TOKENS_METHOD if dataset.tokens else text.CHARACTERS_METHOD)
    if unspaced:
        method.append(text.UNSPACED_METHOD)
    merged = f"; repeats of the same audio left out: {left_out:,}" if left_out else ""
    data = replace(
        data,
        method=" ".join(method),
        summary=[*data.summary, listing.summary(named=named) + merged],
        spelling="tokens" if dataset.tokens else "characters",
        unspaced=unspaced,
        private=replace(data.private, origins=read.origins(column)),
    )
    return with_subgroups(data, read, column) if column else data


def _labels(listing: Listing, tokens: bool) -> Callable[[Row], str]:
    if listing.kind != "recognition":
        return lambda row: row.answer
    if tokens:
        return lambda row: text.as_tokens(row.answer)
    orthography = transcripts_of(listing)
    return lambda row: orthography.normal(row.answer, row.cells)


def _check_request(listing: Listing, probing: Probing, by: str | None) -> None:
    if probing not in KINDS[listing.kind].learners:
        raise InputError(
            f"{listing.path} is for {listing.kind}, which has no {probing} probe.",
            "Leave out --suite, or give --suite linear or a recipe that extends it.",
        )
    if by and listing.trials:
        raise InputError(
            f"--by takes a column that describes utterances, and {listing.path} lists trials.",
            "Leave out --by, or give the trials of each condition as a dataset of their own.",
        )


def _check_labels(dataset: Dataset, kind: str, labels: list[str]) -> None:
    if kind == "classification":
        _check_class_count(dataset.path, set(labels))
    elif len(set(labels)) < 2:
        raise InputError(
            f"Every utterance of {dataset.path} has the same "
            f"{'transcript' if kind == 'recognition' else 'value'}.",
            "Give real ones, or name another column as in PATH:speaker.",
        )
    if kind == "recognition":
        _check_symbols(dataset, labels)


def _check_class_count(path: Path, classes: set[str]) -> None:
    if len(classes) < 2:
        raise InputError(
            f"Every utterance of {path} is of the class '{min(classes)}'.",
            "Give at least two classes, or name another column as in PATH:speaker.",
        )
    if len(classes) > MOST_CLASSES:
        raise InputError(
            f"{path} has {len(classes):,} classes; the limit is {MOST_CLASSES:,}.",
            "List fewer. If they are transcripts, call their column `text`.",
        )


def _check_symbols(dataset: Dataset, transcripts: list[str]) -> None:
    symbols = {each for said in transcripts for each in (said.split() if dataset.tokens else said)}
    if len(symbols) > MOST_SYMBOLS:
        raise InputError(
            f"{dataset.path} has {len(symbols):,} distinct symbols; the limit is {MOST_SYMBOLS:,}.",
            "Use `tokens` for phones or the like, and not for words.",
        )
