"""A task from the user's own labelled speech."""

from dataclasses import replace
from pathlib import Path

from harness.corpora.datasets.columns import WrittenSplit
from harness.corpora.datasets.dataset import Dataset
from harness.corpora.datasets.layouts import read_dataset
from harness.corpora.datasets.problems import Problems
from harness.corpora.split import SPLITS, Split
from harness.errors import InputError
from harness.results.tasks import OWN_DATA, Source
from harness.store.entries import Store
from harness.suites.own import splits, text
from harness.suites.own.folds import Splitter
from harness.suites.own.items import Item, checked_items, copies, overlaps
from harness.suites.own.target import choose_target
from harness.suites.splits import TaskData

MOST_CLASSES = 2000
MOST_SYMBOLS = 10_000


def own_data(
    dataset: Dataset, store: Store, *, seed: int, named: bool, cross_validate: bool
) -> TaskData:
    """Without `named`, clips and speakers get neutral names. Without `cross_validate`, one fold."""
    path, tokens = dataset.path, dataset.tokens
    listing = read_dataset(dataset, store)
    target = choose_target(dataset, listing)
    has_classes = target.kind == "classification"
    listed = checked_items(listing, target)
    unspaced = not (has_classes or tokens) and text.is_unspaced(each.label for each in listed)
    if unspaced:
        listed = [replace(each, label=text.without_spacing(each.label)) for each in listed]
    given = splits.written_splits(path, listed, listing.problems)
    items, ties = _once_each(listed, given, listing.problems)
    listing.problems.raise_any()

    by_speaker = has_classes and _classes_are_speakers(items)
    if has_classes:
        _check_class_count(path, {item.label for item in items})
    else:
        _check_transcripts(path, items, tokens)
    speakers = [item.speaker for item in items]
    splitter = Splitter(
        classes=[item.label if has_classes else "" for item in items],
        speakers=[""] * len(items) if by_speaker else speakers,
        files=[item.file for item in items],
        ties=ties,
        seed=seed,
    )
    folds, splitting = splits.make_folds(
        path, items, given, splitter, cross_validate=cross_validate
    )

    method = [f"The dataset has {len(items):,} utterances.", splitting, *listing.notes]
    if repeats := len(listed) - len(items):
        method.append(f"Left out as repeats of the same audio: {repeats:,}.")
    if by_speaker:
        method.append("The classes are the speakers, so each is heard in training and in test.")
    else:
        method.append(splits.about_speakers(folds, speakers, given=bool(given)))
    if not has_classes:
        method.append(text.TOKENS_METHOD if tokens else text.CHARACTERS_METHOD)
    if unspaced:
        method.append(text.UNSPACED_METHOD)

    clips = [
        item.clip(_name(f"{at + 1:06}", _source(item), named)) for at, item in enumerate(items)
    ]
    labels = [item.label for item in items]
    if by_speaker:
        labels = _speaker_names(labels, named)
    heard = labels if by_speaker else _speaker_names(speakers, named)
    return TaskData(
        kind=target.kind,
        folds=[{name: [clips[at] for at in fold[name]] for name in SPLITS} for fold in folds],
        labels={clip.id: label for clip, label in zip(clips, labels, strict=True)},
        speakers={clip.id: (name,) for clip, name in zip(clips, heard, strict=True) if name},
        sources=[Source(corpus=OWN_DATA)],
        method=" ".join(method),
        spelling="tokens" if tokens else "characters",
        unspaced=unspaced,
    )


def _once_each(
    listed: list[Item], given: dict[WrittenSplit | None, Split], problems: Problems
) -> tuple[list[Item], list[tuple[int, int]]]:
    """The items without their copies, and the pairs of those that share audio."""
    items = []
    for first, *others in copies(listed):
        items.append(first)
        for other in others:
            splits.check_same_split(first, other, "is the same audio as", given, problems)
            if other.label != first.label:
                problems.add(
                    other.row.place,
                    f"it is '{other.label}', but {first.row.place} calls that '{first.label}'.",
                    "The same audio is listed twice: keep the one that is right.",
                )
    ties = list(overlaps(items))
    for one, another in ties:
        splits.check_same_split(items[one], items[another], "overlaps", given, problems)
    return items, ties


def _classes_are_speakers(items: list[Item]) -> bool:
    pairs = {(item.label, item.speaker) for item in items if item.speaker}
    if not all(item.speaker for item in items):
        return bool(pairs) and all(label == speaker for label, speaker in pairs)
    return len(pairs) == len(dict(pairs)) == len({speaker for _, speaker in pairs})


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


def _check_transcripts(path: Path, items: list[Item], tokens: bool) -> None:
    if len({item.label for item in items}) < 2:
        raise InputError(
            f"Every utterance of {path} has the same transcript.",
            "Give real transcripts, or name another column as in PATH:speaker.",
        )
    symbols = {each for item in items for each in (item.label.split() if tokens else item.label)}
    if len(symbols) > MOST_SYMBOLS:
        raise InputError(
            f"{path} has {len(symbols):,} different symbols; the limit is {MOST_SYMBOLS:,}.",
            "Use `tokens` for phones or the like, and not for words.",
        )


def _speaker_names(speakers: list[str], named: bool) -> list[str]:
    """Numbered as they are first heard, which says nothing of their real names."""
    real = dict.fromkeys(filter(None, speakers))
    width = len(str(len(real)))
    names = {each: _name(f"speaker-{n:0{width}}", each, named) for n, each in enumerate(real, 1)}
    return [names.get(each, "") for each in speakers]


def _name(number: str, real: str, named: bool) -> str:
    """The number comes first, so that real names change no order."""
    return f"{number} ({real.encode(errors='replace').decode()})" if named else number


def _source(item: Item) -> str:
    return item.row.path.name + ("" if item.is_whole else f" at {item.start:g} s")
