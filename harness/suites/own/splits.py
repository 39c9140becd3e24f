"""Keeps a dataset's own split, or makes one, and says which was done."""

from collections import Counter
from itertools import combinations
from pathlib import Path

from harness.corpora.datasets.columns import WrittenSplit
from harness.corpora.datasets.problems import Problems
from harness.corpora.split import SPLITS, Split
from harness.errors import InputError
from harness.suites.own.folds import HELD_OUT, Parts, Splitter
from harness.suites.own.items import Item

# Above this, a fifth is a test set large enough, and five folds would take five times as long.
CROSS_VALIDATED_AT_MOST = 2000
# One each for train, dev and test.
_FEWEST_IN_A_CLASS = 3


def written_splits(
    path: Path, items: list[Item], problems: Problems
) -> dict[WrittenSplit | None, Split]:
    """What each split of the dataset is used as. Empty if it brings none, or only one."""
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
    path: Path,
    items: list[Item],
    given: dict[WrittenSplit | None, Split],
    splitter: Splitter,
    *,
    cross_validate: bool,
) -> tuple[list[Parts], str]:
    everything = list(range(len(items)))
    if given:
        fold = {
            name: [at for at in everything if given[items[at].row.split] == name] for name in SPLITS
        }
        _check_classes_are_trained(items, splitter, fold["train"])
        folds = [fold if fold["dev"] else splitter.with_dev(fold["train"], fold["test"])]
        done = "The dataset's own split was kept."
        if given.get("dev") == "test":
            done += " It has no test part, so its dev part was the test."
        if not fold["dev"]:
            done += f" About {HELD_OUT:.0%} of its training part was set aside as dev."
    else:
        _check_sizes(items, splitter)
        if cross_validate and len(items) <= CROSS_VALIDATED_AT_MOST:
            folds = splitter.cross_validated(everything)
            done = (
                f"They were cross-validated in {len(folds)} folds, so that each was tested once. "
                "Each fold took its dev part from what it did not test."
            )
        else:
            folds = [splitter.one_fold(everything)]
            done = "They were split once into train, dev and test."
        if any(splitter.classes):
            done += " The parts are stratified by class."
    if not all(fold[name] for fold in folds for name in SPLITS):
        raise InputError(
            f"{path} has too few separate utterances to fill train, dev and test.",
            "Add recordings. Utterances that overlap cannot be parted.",
        )
    for fold in folds:
        _check_classes_are_trained(items, splitter, fold["train"])
    return folds, done


def check_same_split(
    one: Item,
    other: Item,
    relation: str,
    given: dict[WrittenSplit | None, Split],
    problems: Problems,
) -> None:
    splits = one.row.split, other.row.split
    if given and all(splits) and splits[0] != splits[1]:
        problems.add(
            other.row.place,
            f"this {splits[1]} utterance {relation} the {splits[0]} utterance of {one.row.place}.",
            "No audio may be in two splits: remove one of the two.",
        )


def about_speakers(folds: list[Parts], speakers: list[str], *, given: bool) -> str:
    """From the folds themselves, so that it is true of a given split too."""
    known = set(speakers) - {""}
    if not known:
        return "The dataset names no speakers, so a tested voice may also be heard in training."
    shared: dict[tuple[Split, Split], set[str]] = {pair: set() for pair in combinations(SPLITS, 2)}
    for fold in folds:
        heard = {name: {speakers[at] for at in fold[name]} - {""} for name in SPLITS}
        for (one, other), both in shared.items():
            both |= heard[one] & heard[other]
    if leaked := shared["train", "test"] | shared["dev", "test"]:
        said = (
            f"Speakers were not kept apart: {len(leaked):,} of {len(known):,} are heard both in "
            "test and in training or dev."
        )
        if not given:
            said += " Too few speakers were left to both train and test on everything."
    elif shared["train", "dev"]:
        said = f"Of {len(known):,} speakers, the tested were kept apart, but not all those of dev."
    else:
        said = f"The {len(known):,} speakers were kept apart: none is in two parts of a fold."
    if unknown := speakers.count(""):
        said += f" The speaker of {unknown:,} utterances is not known."
    return said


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
                "Check its spelling; else give it training utterances that overlap no others.",
            )
    problems.raise_any()
