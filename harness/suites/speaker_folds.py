"""LibriSpeech's speakers, the recordings that each gives, and the folds that they make."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import Self, TypeVar

from harness.contract.audio import SAMPLE_RATE
from harness.corpora.clips import Clip
from harness.corpora.decode import utterance_header
from harness.corpora.faults import all_faults_named
from harness.corpora.librispeech import Reading, readings_in
from harness.suites.splits import Folds, grouped, shuffled

T = TypeVar("T")


@dataclass(frozen=True)
class Speaker:
    # The shortest first.
    readings: list[Reading]
    # The recordings for ASR and SID, in two halves that share no chapter if there are two.
    halves: tuple[list[Reading], list[Reading]]

    @classmethod
    def of(cls, readings: list[Reading], count: int) -> Self:
        sizes = ((count + 1) // 2, count // 2)
        chapters = list(grouped(readings, lambda reading: reading.chapter).values())
        if len(chapters) == 1:
            return cls(readings, (readings[:count:2], readings[1:count:2]))
        # Chapters come in the order of their shortest recordings, and go to the halves in turn.
        sides = [set(chain(*chapters[side::2])) for side in (0, 1)]
        first, second = ([each for each in readings if each in side] for side in sides)
        return cls(readings, (first[: sizes[0]], second[: sizes[1]]))

    @property
    def chosen(self) -> list[Reading]:
        return [*self.halves[0], *self.halves[1]]

    def longest(self, rank: int) -> Reading:
        return self.readings[-1 - rank % len(self.readings)]

    @property
    def has_two_chapters(self) -> bool:
        return self.halves[0][0].chapter != self.halves[1][0].chapter


def usable_readings(folder: Path, speakers: int, seconds: float, seed: int) -> list[list[Reading]]:
    """For up to so many speakers who have two, their recordings this long, the shortest first."""

    def long_enough(readings: list[Reading]) -> list[Reading]:
        samples = {reading: utterance_header(reading.path).samples for reading in readings}
        usable = [each for each in readings if samples[each] >= seconds * SAMPLE_RATE]
        return sorted(usable, key=samples.__getitem__)

    readings = readings_in(folder)
    by_speaker = grouped(readings, lambda reading: reading.speaker)
    with all_faults_named([reading.recording for reading in readings]):
        usable = (long_enough(by_speaker[name]) for name in shuffled(by_speaker, seed))
        return list(islice((each for each in usable if len(each) > 1), speakers))


def dealt(items: list[T], hands: int) -> list[list[T]]:
    return [items[first::hands] for first in range(min(hands, len(items)))]


def rotated(clips: Sequence[Sequence[Clip]]) -> Folds:
    groups = [list(group) for group in clips]
    turns = (groups[first:] + groups[:first] for first in range(len(groups)))
    return [{"train": list(chain(*rest)), "dev": dev, "test": test} for test, dev, *rest in turns]


def in_turn(groups: int) -> str:
    return (
        f"The speakers are dealt into {groups} groups. Each group is tested in turn, with the next "
        "as dev and the rest for training."
    )
