"""A task in which each utterance has its own class, value or transcript."""

from harness.corpora.datasets.grouping import quartiles
from harness.results.tasks import OWN_DATA, Source
from harness.suites.own import splits, summary
from harness.suites.own.classes import are_speakers, neutral_classes
from harness.suites.own.folds import Splitter
from harness.suites.own.units import Units
from harness.suites.own.utterances import Utterances
from harness.suites.private import Private
from harness.suites.splits import TaskData


def labelled_task(read: Utterances, seed: int, *, cross_validate: bool) -> TaskData:
    kind, items, ids, bonds = read.listing.kind, read.items, read.ids, read.bonds
    labels, speakers = [item.label for item in items], bonds["speaker"]
    has_classes, unclassed = kind == "classification", [""] * len(items)
    if by_speaker := has_classes and are_speakers(labels, speakers):
        speakers, bonds = labels, bonds | {"speaker": unclassed}
    # What knowing a unit again might give away.
    levels = labels if has_classes else unclassed
    if kind == "regression":
        levels = quartiles(list(map(float, labels)))
    units = Units.of(levels, bonds, read.overlaps)
    splitter = Splitter(labels if has_classes else unclassed, units, seed)
    folds, layout, splitting = splits.make_folds(
        read.listing.path, items, read.given, splitter, cross_validate=cross_validate
    )
    confounded = units.confounded(levels, folds) if any(levels) else {}

    about_speakers = summary.about_speakers(
        folds, speakers, given=bool(read.given or items[0].row.fold)
    )
    if by_speaker:
        about_speakers = "The classes are the speakers, so each is heard in training and in test."
    what = f"{len(set(labels)):,} {'speakers as ' * by_speaker}classes"
    if not has_classes:
        what = "transcripts" if kind == "recognition" else _span_of(labels)
    hidden = neutral_classes(labels, speakers, units) if has_classes else {}
    heard = read.numbered_speakers(speakers)
    return TaskData(
        kind=kind,
        folds=read.clips(folds),
        labels={name: hidden.get(each, each) for name, each in zip(ids, labels, strict=True)},
        speakers={name: (speaker,) for name, speaker in heard.items()},
        groups=dict(zip(ids, units.names, strict=True)),
        confounded=[ids[at] for at in sorted(confounded)],
        sources=[Source(corpus=OWN_DATA)],
        method=" ".join([splitting, about_speakers, *summary.about_other_bonds(units, folds)]),
        summary=[f"{what}, {summary.split_line(units, bonds, folds, layout)}"],
        cautions=summary.cautions(confounded, levels, units, sum(len(f["test"]) for f in folds)),
        private=Private(
            speakers=dict(zip(heard.values(), filter(None, speakers), strict=True)),
            classes={name: real for real, name in hidden.items()},
            spellings=read.listing.spellings,
        ),
    )


def _span_of(values: list[str]) -> str:
    return f"values from {min(map(float, values)):g} to {max(map(float, values)):g}"
