"""Says what a split keeps apart and what it cannot, from the folds themselves."""

from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import combinations

from harness.corpora.split import SPLITS, Split
from harness.suites.own.units import Bond, Keys, Parts, Units

_NOUNS: dict[Bond, str] = {
    "speaker": "speakers",
    "group": "groups",
    "recording": "recordings",
    "copy": "sets of copies",
}


def split_line(units: Units, bonds: Mapping[Bond, Keys], folds: list[Parts], layout: str) -> str:
    """As in "224 clips, 10 speakers kept apart in 5 folds"."""
    apart, parted = [], []
    for bond, noun in _NOUNS.items():
        if bond in units.bonds:
            total, leaked = len(set(bonds[bond]) - {""}), _leaked(folds, bonds[bond])
            if leaked:
                parted.append(f"; {len(leaked):,} of {total:,} {noun} not kept apart")
            else:
                apart.append(f"{total:,} {noun}")
    kept = f", {' and '.join(apart)} kept apart" if apart else ""
    return f"{units.count:,} clips{kept} in {layout}{''.join(parted)}"


def about_speakers(folds: list[Parts], speakers: Keys, *, given: bool) -> str:
    known = set(speakers) - {""}
    if not known:
        return "The dataset names no speakers, so a tested voice may also be heard in training."
    if leaked := _leaked(folds, speakers):
        said = (
            f"Speakers were not kept apart: {len(leaked):,} of {len(known):,} are heard both in "
            "test and in training or dev."
        )
        if not given:
            said += " Too few speakers were left to both train and test on everything."
    elif _shared(folds, speakers)["train", "dev"]:
        said = f"Of {len(known):,} speakers, the tested were kept apart, but not all those of dev."
    else:
        said = f"The {len(known):,} speakers were kept apart: none is in two parts of a fold."
    if unknown := speakers.count(""):
        said += f" The speaker of {unknown:,} utterances is not known."
    return said


def about_other_bonds(units: Units, folds: list[Parts]) -> list[str]:
    subjects: dict[Bond, str] = {
        "group": "The utterances of one group",
        "recording": "The parts of one recording",
        "copy": "Altered copies of one utterance",
    }
    return [
        f"{subject} {'may be' if _leaked(folds, units.bonds[bond]) else 'were never'} both tested "
        "and used for training or dev."
        for bond, subject in subjects.items()
        if bond in units.bonds
    ]


def cautions(
    confounded: Mapping[int, Bond], labels: Sequence[str], units: Units, tested: int
) -> list[str]:
    said = []
    for bond, count in Counter(confounded.values()).items():
        confined = {labels[at] for at in confounded} & units.confined(labels, bond)
        if confined:
            cause = f"{len(confined):,} of the {len(set(labels)):,} classes had only one {bond}"
            remedy = f"Give each class at least two {bond}s."
        else:
            cause = f"The split parts {bond}s that each have one label"
            remedy = f"Keep each {bond} on one side."
        if bond == "speaker" and len(confined) == len(set(labels)):
            remedy += " If it is the speakers that are to be learned, give PATH:speaker."
        said.append(
            f"This may measure the {bond}s, not the {'classes' if confined else 'labels'}. "
            f"{cause}, so {count:,} of the {tested:,} tested clips share their {bond} with "
            f"training, and no claim rests on them. {remedy}"
        )
    return said


def _leaked(folds: list[Parts], keys: Keys) -> set[str]:
    shared = _shared(folds, keys)
    return shared["train", "test"] | shared["dev", "test"]


def _shared(folds: list[Parts], keys: Keys) -> dict[tuple[Split, Split], set[str]]:
    shared: dict[tuple[Split, Split], set[str]] = {pair: set() for pair in combinations(SPLITS, 2)}
    for fold in folds:
        heard = {name: {keys[at] for at in fold[name]} - {""} for name in SPLITS}
        for (one, other), both in shared.items():
            both |= heard[one] & heard[other]
    return shared
