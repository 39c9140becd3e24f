"""A task's data before it is decoded, and the seeded draws that choose it."""

import random
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TypeVar

from harness.contract.probes import Example, Spelling
from harness.corpora.clips import Clip
from harness.corpora.split import SPLITS, Split
from harness.errors import InputError
from harness.results.tasks import OWN_DATA, Source
from harness.suites.private import Private

T = TypeVar("T")
Folds = Sequence[Mapping[Split, Sequence[Clip]]]

# In SPEAKER-CHAPTER-NUMBER, and in the ids of mixtures, which join those with "_".
LIBRISPEECH_SPEAKER = r"(\d+)-\d+-\d+"


@dataclass(frozen=True, kw_only=True)
class TaskData:
    kind: str
    # One for a fixed split. No clip is tested in two, unless it is in trials.
    folds: Folds
    # For verification: each fold's examples in dev and test, which pair the clips of those parts.
    trials: Sequence[Mapping[Split, list[Example]]] = ()
    # By clip id: its transcript or class, and who is heard in it.
    labels: Mapping[str, str] = field(default_factory=dict)
    speakers: Mapping[str, Sequence[str]] = field(default_factory=dict)
    # Of a dataset: each clip's unit, and the rest as in TaskRecord.
    groups: Mapping[str, str] = field(default_factory=dict)
    confounded: Sequence[str] = ()
    summary: Sequence[str] = ()
    cautions: Sequence[str] = ()
    by: str | None = None
    subgroups: Mapping[str, str] = field(default_factory=dict)
    private: Private = field(default_factory=Private)
    sources: Sequence[Source]
    # For the report: whole sentences on how the data was chosen, split and normalised.
    method: str
    spelling: Spelling = "english"
    # Its script puts no spaces between words, so that WER means little.
    unspaced: bool = False

    def __post_init__(self) -> None:
        for fold in self.folds:
            first: dict[str, Split] = {}
            for split in SPLITS:
                for clip in fold[split]:
                    if first.setdefault(clip.id, split) != split:
                        raise InputError(
                            f"{clip.id} is in both the {first[clip.id]} and the {split} split.",
                            "Remove it from the corpus folder or list to which it does not belong.",
                        )

    @property
    def is_own(self) -> bool:
        return any(source.corpus == OWN_DATA for source in self.sources)

    @property
    def clips(self) -> list[Clip]:
        parts = (fold[split] for fold in self.folds for split in SPLITS)
        return list({clip.id: clip for part in parts for clip in part}.values())

    def examples(self) -> list[dict[Split, list[Example]]]:
        """For each fold."""
        made = {clip.id: self._example(clip.id) for clip in self.clips}
        folds = [{name: [made[c.id] for c in fold[name]] for name in SPLITS} for fold in self.folds]
        for fold, trials in zip(folds, self.trials, strict=False):
            fold.update(trials)
        return folds

    def _example(self, name: str) -> Example:
        unit = self.groups.get(name) or next(iter(self.speakers.get(name, [])), "")
        return Example(id=name, label=self.labels.get(name), group=unit)


def speakers_in_ids(folds: Folds, speaker: str) -> dict[str, Sequence[str]]:
    """For corpora whose ids name their speakers, where the pattern `speaker` finds them."""
    parts = (part for fold in folds for part in fold.values())
    return {clip.id: re.findall(speaker, clip.id) for part in parts for clip in part}


def shuffled(ids: Iterable[str], seed: int | str) -> list[str]:
    """The same order whichever order the ids come in."""
    order = sorted(ids)
    random.Random(seed).shuffle(order)
    return order


def draw(ids: Iterable[str], count: int, seed: int | str) -> list[str]:
    """MiniSUPERB's sampler. A smaller draw is part of every larger one."""
    return sorted(shuffled(ids, seed)[:count])


def grouped(items: Iterable[T], key: Callable[[T], str]) -> dict[str, list[T]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return dict(groups)


def few_shot(train: list[Example], fraction: float, seed: int, *, by_label: bool) -> list[Example]:
    """A share of the examples, or of each label's, and never none."""
    groups = grouped(train, lambda example: str(example.label) if by_label else "")
    kept: set[str] = set()
    for label, group in groups.items():
        count = max(1, round(fraction * len(group)))
        kept.update(draw((example.id for example in group), count, f"{seed} {label}"))
    return [example for example in train if example.id in kept]
