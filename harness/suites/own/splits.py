"""Keeps a dataset's own split, or makes one, and says which was done."""

from collections import Counter
from pathlib import Path
from typing import NamedTuple

from harness.corpora.datasets.columns import WrittenSplit
from harness.corpora.datasets.problems import Problems
from harness.corpora.split import SPLITS, Split
from harness.errors import InputError
from harness.suites.own.folds import HELD_OUT, Splitter
from harness.suites.own.items import Item
from harness.suites.own.units import Parts
from harness.suites.splits import grouped

# What each split of the dataset is used as. Empty if it brings none, or only one.
Given = dict[WrittenSplit | None, Split]

# With more utterances, in enough units, a fifth is a test large enough and five times as quick.
CROSS_VALIDATED_AT_MOST = 2000
_ENOUGH_UNITS = 50
# One each for train, dev and test.
_FEWEST_IN_A_CLASS = 3
MOST_GIVEN_FOLDS = 50


class Division(NamedTuple):
    folds: list[Parts]
    # For the summary, as in "5 folds", and in whole sentences.
    layout: str
    method: str


def written_splits(path: Path, items: list[Item], problems: Problems) -> Given:
    written = {item.row.split for item in items}
    if None in written and len(written) > 1:
        for item in items:
            if item.row.split is None:
                problems.add(
                    item.row.place, "it has no split.", "Give a split to all rows or none."
                )
    # The last is tested, as a train and dev pair's dev is all that the makers held out.
    held_out = [name for name in ("dev", "eval", "test") if name in written]
    if len(written - {None}) < 2:
        return {}
    if "train" not in written or len(held_out) > 2:
        problems.raise_any()
        raise InputError(
            f"{path} has the splits {', '.join(sorted(filter(None, written)))}.",
            "Give it train and test, with or without dev; or give it no split.",
        )
    used: dict[object, Split] = {"train": "train", held_out[0]: "dev", held_out[-1]: "test"}
    return {name: used[name] for name in written if name}


def make_folds(
    path: Path, items: list[Item], given: Given, splitter: Splitter, *, cross_validate: bool
) -> Division:
    if given:
        folds, layout, method = _given_split(items, given, splitter)
    elif items[0].row.fold:
        folds, layout, method = _given_folds(path, items, splitter, cross_validate)
    else:
        folds, layout, method = _made_folds(items, splitter, cross_validate)
    if any(sum(map(len, fold.values())) < len(items) for fold in folds):
        method += " Copies of held-out utterances were left out of training."
    if not all(fold[name] for fold in folds for name in SPLITS):
        raise InputError(
            f"{path} has too few separate utterances to fill train, dev and test.",
            "Add recordings. Utterances that overlap, or copy one another, cannot be parted.",
        )
    for fold in folds:
        _check_classes_are_trained(items, splitter, fold["train"])
    return Division(folds, layout, method)


def given_parts(items: list[Item], given: Given) -> Parts:
    used = [given[item.row.split] for item in items]
    return {name: [at for at, each in enumerate(used) if each == name] for name in SPLITS}


def _given_split(items: list[Item], given: Given, splitter: Splitter) -> Division:
    fold, method = given_parts(items, given), "The dataset's own split was kept."
    _check_classes_are_trained(items, splitter, fold["train"])
    if given.get("dev") == "test":
        method += " It has no test part, so its dev part was the test."
    if not fold["dev"]:
        fold = splitter.with_dev(fold["train"], fold["test"])
        method += f" About {HELD_OUT:.0%} of its training part was set aside as dev."
    return Division([splitter.units.without_copies(fold)], "the given split", method)


def _given_folds(path: Path, items: list[Item], splitter: Splitter, test_all: bool) -> Division:
    everything = list(range(len(items)))
    tests = list(grouped(everything, lambda at: items[at].row.fold).values())
    if len(tests) > MOST_GIVEN_FOLDS:
        raise InputError(
            f"{path} has {len(tests):,} folds; the limit is {MOST_GIVEN_FOLDS}.",
            "Have them kept whole in five folds, with --column group=NAME.",
        )
    which = "Each" if test_all else "One"
    return Division(
        splitter.in_turn(everything, tests if test_all else tests[:1]),
        f"{'' if test_all else 'one of '}the {len(tests)} given folds",
        f"{which} of the dataset's own {len(tests)} folds was tested, with the rest for training "
        "and dev.",
    )


def _made_folds(items: list[Item], splitter: Splitter, cross_validate: bool) -> Division:
    _check_sizes(items, splitter)
    everything = list(range(len(items)))
    stratified = " The parts are stratified by class." if any(splitter.classes) else ""
    is_large = len(items) > CROSS_VALIDATED_AT_MOST
    if not cross_validate or (is_large and len(set(splitter.units.names)) >= _ENOUGH_UNITS):
        method = f"They were split once into train, dev and test.{stratified}"
        return Division([splitter.one_fold(everything)], "one split", method)
    folds = splitter.cross_validated(everything)
    return Division(
        folds,
        f"{len(folds)} folds",
        f"They were cross-validated in {len(folds)} folds, so that each was tested once. "
        f"Each fold took its dev part from what it did not test.{stratified}",
    )


def check_same_split(
    one: Item, other: Item, relation: str, given: Given, problems: Problems
) -> None:
    splits = [each.row.split if given else each.row.fold for each in (one, other)]
    if all(splits) and splits[0] != splits[1]:
        first, second = splits if given else (f"fold {name}" for name in splits)
        problems.add(
            other.row.place,
            f"this {second} utterance {relation} the {first} utterance of {one.row.place}.",
            "No audio may be in two splits or folds: remove one of the two.",
        )


def _check_sizes(items: list[Item], splitter: Splitter) -> None:
    counts, problems = Counter(splitter.classes), Problems()
    for name, item in dict(zip(splitter.classes, items, strict=True)).items():
        if name and counts[name] < _FEWEST_IN_A_CLASS:
            problems.add(
                item.row.place,
                f"the class '{name}' has only {counts[name]} of the {_FEWEST_IN_A_CLASS} "
                "utterances that train, dev and test need.",
                "Check its spelling; else add recordings of it, or remove its rows.",
            )
    problems.raise_any()


def _check_classes_are_trained(items: list[Item], splitter: Splitter, train: list[int]) -> None:
    trained, problems = {splitter.classes[at] for at in train}, Problems()
    for name, item in dict(zip(splitter.classes, items, strict=True)).items():
        if name and name not in trained:
            problems.add(
                item.row.place,
                f"the class '{name}' has no utterance to train on.",
                "Check its spelling; else give it utterances that overlap or copy no others.",
            )
    problems.raise_any()
