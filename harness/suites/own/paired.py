"""A task of trials: whether two utterances have one speaker."""

from harness.contract.probes import DIFFERENT, SAME, Example
from harness.results.tasks import OWN_DATA, Source
from harness.suites.own.splits import given_parts
from harness.suites.own.trials import BLOCKS, Trials, TrialSplitter, voices_of
from harness.suites.own.utterances import Utterances
from harness.suites.private import Private
from harness.suites.splits import TaskData

_LISTED = "Each of its listed trials was tested once."
_DRAWN = (
    "Trials paired each utterance with others of its speaker, from another recording where there "
    "was one, and with as many of other speakers."
)
_GIVEN = "The dataset's own split was kept, and no speaker is in two of its parts."
_CROSS_VALIDATED = (
    f"The speakers were dealt into {BLOCKS} blocks. The trials within each pair of blocks were "
    "tested in turn, with half of the other speakers for training and half for dev."
)
_UNNAMED = (
    "The list does not name its speakers, so they were inferred from its pairs of one speaker. "
    "A voice that no such pair joins up counts as several, and may be in both test and dev."
)


def paired_task(read: Utterances, seed: int) -> TaskData:
    ids, listed, speakers = read.ids, _listed_trials(read), read.bonds["speaker"]
    voices = voices_of(speakers, listed)
    bonds = dict(read.bonds)
    bonds["fold"] = [item.row.fold for item in read.items]
    splitter = TrialSplitter(read.listing.path, voices, bonds, listed, seed)
    given = splitter.given(given_parts(read.items, read.given)) if read.given else []
    folds = given or splitter.cross_validated()
    heard = read.numbered_speakers(voices)

    def example(pair: tuple[int, int], same: bool) -> Example:
        one, other = ids[pair[0]], ids[pair[1]]
        label = SAME if same else DIFFERENT
        return Example(id=f"{one}+{other}", label=label, group=heard[one], pair=(one, other))

    trials = [
        {split: [example(*each) for each in own.items()] for split, own in fold.trials.items()}
        for fold in folds
    ]
    tested = [trial for fold in folds for trial in fold.trials["test"].items()]
    files = read.bonds["recording"]
    confounded = [example(p, same).id for p, same in tested if same and files[p[0]] == files[p[1]]]
    cautions = [] if all(speakers) else [_UNNAMED]
    if confounded:
        cautions.append(
            f"This may measure the recordings, not the speakers. {len(confounded):,} of the "
            f"{len(tested):,} trials pair two parts of one recording, and no claim rests on them. "
            "Give each speaker at least two recordings."
        )
    layout = "the given split" if given else f"{len(folds)} folds"
    if read.given and not given:
        layout += "; the given split is passed over, since it does not keep them apart"
    named = zip(heard.values(), speakers, strict=True)
    return TaskData(
        kind="verification",
        folds=read.clips([fold.parts for fold in folds]),
        trials=trials,
        labels=heard,
        speakers={
            trial.id: sorted({heard[clip] for clip in trial.clips})
            for fold in trials
            for trial in fold["test"]
        },
        confounded=confounded,
        sources=[Source(corpus=OWN_DATA)],
        method=f"{_LISTED if listed else _DRAWN} {_GIVEN if given else _CROSS_VALIDATED}",
        summary=[
            f"{len(tested):,} {'listed' if listed else 'drawn'} trials, {len(ids):,} clips, "
            f"{len(set(voices)):,} {'' if all(speakers) else 'inferred '}speakers kept apart "
            f"in {layout}"
        ],
        cautions=cautions,
        private=Private(speakers={number: real for number, real in named if real}),
    )


def _listed_trials(read: Utterances) -> Trials:
    """Each once, whichever side comes first and wherever it stands in the list."""
    trials: Trials = {}
    for trial in read.listing.trials:
        one, other = sorted(map(read.position, (trial.one, trial.other)))
        if trials.setdefault((one, other), trial.same) != trial.same:
            read.listing.problems.add(
                trial.place,
                "an earlier trial has the same audio and the other verdict.",
                "Keep the one that is right.",
            )
    read.listing.problems.raise_any()
    return dict(sorted(trials.items()))
