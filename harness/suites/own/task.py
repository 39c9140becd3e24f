"""A task from the user's own labelled speech."""

from bisect import bisect_left
from dataclasses import replace
from pathlib import Path

from harness.corpora.datasets.dataset import Dataset
from harness.corpora.datasets.layouts import read_dataset
from harness.corpora.datasets.problems import Problems
from harness.corpora.split import SPLITS
from harness.errors import InputError
from harness.results.tasks import OWN_DATA, Source
from harness.store.entries import Store
from harness.suites.own import splits, summary, text
from harness.suites.own.classes import are_speakers, neutral_classes
from harness.suites.own.copies import copy_pairs
from harness.suites.own.folds import Splitter
from harness.suites.own.items import Item, checked_items, overlaps, repeats
from harness.suites.own.target import choose_target
from harness.suites.own.units import Bond, Keys, Units, connected, numbered, set_keys
from harness.suites.private import Origin, Private
from harness.suites.splits import TaskData

MOST_CLASSES = 2000
MOST_SYMBOLS = 10_000


def own_data(
    dataset: Dataset, store: Store, *, seed: int, named: bool, cross_validate: bool
) -> TaskData:
    """`named` lets the summary name the dataset. Without `cross_validate`, there is one fold."""
    listing = read_dataset(dataset, store)
    target = choose_target(dataset, listing)
    listed = checked_items(listing, target)
    has_text = target.kind == "recognition" and not dataset.tokens
    if unspaced := has_text and text.is_unspaced(each.label for each in listed):
        listed = [replace(each, label=text.without_spacing(each.label)) for each in listed]
    given = splits.written_splits(dataset.path, listed, listing.problems)
    items = _once_each(listed, given, listing.problems)
    listing.problems.raise_any()
    _check_labels(dataset, target.kind, [item.label for item in items])

    data = _divided(dataset, target.kind, items, _bonds(items, store), given, seed, cross_validate)
    method = [f"The dataset has {len(items):,} utterances.", data.method, *listing.notes]
    if left_out := len(listed) - len(items):
        method.append(f"Left out as repeats of the same audio: {left_out:,}.")
    if target.kind == "recognition":
        method.append(text.TOKENS_METHOD if dataset.tokens else text.CHARACTERS_METHOD)
    if unspaced:
        method.append(text.UNSPACED_METHOD)
    merged = f"; repeats of the same audio left out: {left_out:,}" if left_out else ""
    return replace(
        data,
        method=" ".join(method),
        summary=[*data.summary, listing.summary(named=named) + merged],
        spelling="tokens" if dataset.tokens else "characters",
        unspaced=unspaced,
    )


def _divided(
    dataset: Dataset,
    kind: str,
    items: list[Item],
    bonds: dict[Bond, Keys],
    given: splits.Given,
    seed: int,
    cross_validate: bool,
) -> TaskData:
    labels, speakers = [item.label for item in items], bonds["speaker"]
    has_classes, unclassed = kind == "classification", [""] * len(items)
    if by_speaker := has_classes and are_speakers(labels, speakers):
        speakers, bonds = labels, bonds | {"speaker": unclassed}
    levels = labels if has_classes else _quartiles(labels) if kind == "regression" else unclassed
    units = Units.of(levels, bonds, list(overlaps(items)))
    splitter = Splitter(labels if has_classes else unclassed, units, seed)
    folds, layout, splitting = splits.make_folds(
        dataset.path, items, given, splitter, cross_validate=cross_validate
    )
    confounded = units.confounded(levels, folds) if any(levels) else {}
    about_speakers = (
        "The classes are the speakers, so each is heard in training and in test."
        if by_speaker
        else summary.about_speakers(folds, speakers, given=bool(given or items[0].row.fold))
    )
    classes = f"{len(set(labels)):,} {'speakers as ' * by_speaker}classes"
    what = classes if has_classes else "transcripts" if kind == "recognition" else "regression"

    ids = [f"{at + 1:06}" for at in range(len(items))]
    clips = [item.clip(name) for name, item in zip(ids, items, strict=True)]
    hidden = neutral_classes(labels, speakers, units) if has_classes else {}
    heard = numbered("speaker", speakers)
    return TaskData(
        kind=kind,
        folds=[{name: [clips[at] for at in fold[name]] for name in SPLITS} for fold in folds],
        labels={name: hidden.get(each, each) for name, each in zip(ids, labels, strict=True)},
        speakers={name: (each,) for name, each in zip(ids, heard, strict=True) if each},
        groups=dict(zip(ids, units.names, strict=True)),
        confounded=[ids[at] for at in sorted(confounded)],
        sources=[Source(corpus=OWN_DATA)],
        method=" ".join([splitting, about_speakers, *summary.about_other_bonds(units, folds)]),
        summary=[f"{what}, {summary.split_line(units, bonds, folds, layout)}"],
        cautions=summary.cautions(confounded, levels, units, sum(len(f["test"]) for f in folds)),
        private=Private(
            origins={name: _origin(item) for name, item in zip(ids, items, strict=True)},
            speakers=dict(zip(heard, speakers, strict=True)),
            classes={name: real for real, name in hidden.items()},
        ),
    )


def _bonds(items: list[Item], store: Store) -> dict[Bond, Keys]:
    bonds: dict[Bond, Keys] = {
        "speaker": [item.speaker for item in items],
        "group": [item.row.group for item in items],
        "recording": [item.file for item in items],
        "copy": set_keys(connected(range(len(items)), copy_pairs(items, store))),
    }
    # Given folds keep something apart. Where nothing says what, they stand for it.
    if not any(all(bonds[bond]) and len(set(bonds[bond])) > 1 for bond in ("speaker", "group")):
        bonds["fold"] = [item.row.fold for item in items]
    return bonds


def _quartiles(values: list[str]) -> list[str]:
    ordered = sorted(map(float, values))
    edges = [ordered[len(ordered) * quarter // 4] for quarter in (1, 2, 3)]
    return [str(bisect_left(edges, float(value))) for value in values]


def _origin(item: Item) -> Origin:
    return Origin(item.row.path, item.start, item.end, item.channel, item.row.place, "")


def _once_each(listed: list[Item], given: splits.Given, problems: Problems) -> list[Item]:
    items = []
    for first, *others in repeats(listed):
        items.append(first)
        for other in others:
            splits.check_same_split(first, other, "is the same audio as", given, problems)
            if other.label != first.label:
                problems.add(
                    other.row.place,
                    f"it is '{other.label}', but {first.row.place} calls that '{first.label}'.",
                    "The same audio is listed twice: keep the one that is right.",
                )
    for one, another in overlaps(items):
        splits.check_same_split(items[one], items[another], "overlaps", given, problems)
    return items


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
