"""The paper's tasks from one subset of LibriSpeech, in folds that test every speaker."""

import random
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, cycle, product
from typing import Self, TypeVar

from pydantic import Field

from harness.corpora.clips import Clip
from harness.corpora.librispeech import Reading, transcripts_of
from harness.corpora.split import SPLITS
from harness.errors import InputError
from harness.suites.amounts import Count
from harness.suites.noise import drawn_noise, noise_scenes
from harness.suites.pool import Made, Pool, PoolDesign
from harness.suites.splits import Folds, grouped
from harness.tasks.benchmark import PaperTask

T = TypeVar("T")

# Babble and mixtures need another voice from the same group.
_FEWEST_IN_A_GROUP = 2


class CrossValidated(PoolDesign):
    tasks: list[PaperTask] = Field(min_length=1)
    speakers: Count
    folds: int = Field(ge=len(SPLITS), le=20)
    recordings_per_speaker: int = Field(ge=2, le=10_000)
    mixtures_per_speaker: Count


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


class FoldedPool(Pool[CrossValidated]):
    @cached_property
    def speakers(self) -> list[Speaker]:
        design = self.design
        usable = self.usable_speakers(design.speakers, fewest=2)
        if len(usable) < (needed := _FEWEST_IN_A_GROUP * design.folds):
            raise InputError(
                f"{self.folder} gives {len(usable)} speakers, but {design.folds} folds need "
                f"{needed}. Each needs two recordings of {design.shortest_seconds:g} s or more.",
                "Point --data librispeech= at a whole subset, or lower `folds` in a recipe.",
            )
        return [Speaker.of(list(readings), design.recordings_per_speaker) for readings in usable]

    def asr(self) -> Made:
        groups = _dealt(self.speakers, self.design.folds)
        clips = [[r.recording for speaker in group for r in speaker.chosen] for group in groups]
        method = f"{self._recordings} {_in_turn(len(groups))}"
        return _rotated(clips), transcripts_of(self._chosen), method

    def sid(self) -> Made:
        """Within a chapter, the room and the microphone would give the speaker away."""
        tested = [speaker for speaker in self.speakers if speaker.has_two_chapters]
        if len(tested) < self.design.folds:
            raise InputError(
                f"SID tests a speaker on another chapter than it trains on, but only {len(tested)} "
                f"speakers in {self.folder.name} have two, and {self.design.folds} are needed.",
                "Point --data librispeech= at a whole subset, or leave SID out with --tasks.",
            )

        def half(side: int, speakers: Sequence[Speaker]) -> list[Clip]:
            return [reading.recording for each in speakers for reading in each.halves[side]]

        folds: Folds = [
            {
                "train": half(1 - side, self.speakers),
                "dev": half(side, [speaker for speaker in tested if speaker not in group]),
                "test": half(side, group),
            }
            for side in (0, 1)
            for group in _dealt(tested, self.design.folds)
        ]
        method = (
            f"{self._recordings} Half of each speaker's recordings train the probe, and the other "
            f"half, from other chapters, test it; then the halves swap. Only the {len(tested)} "
            "speakers who read two chapters or more are tested, but any speaker may be the answer. "
            "The held-out recordings of other speakers than the tested ones serve as dev."
        )
        return folds, {reading.id: reading.speaker for reading in self._chosen}, method

    def se(self) -> Made:
        folder = self.sources.given("noise")
        scenes = _dealt(noise_scenes(folder, self.seed), self.design.folds) if folder else []
        groups = _dealt(self.speakers, len(scenes) or self.design.folds)
        rng, levels = random.Random(f"{self.seed} se"), cycle(self.design.snr_db)
        clips: list[list[Clip]] = [[] for _ in groups]
        for index, (group, made) in enumerate(zip(groups, clips, strict=True)):
            files = [path for scene in scenes[index] for path in scene] if scenes else []
            for speaker, number in product(group, range(self.design.mixtures_per_speaker)):
                others = [each for other in group if other is not speaker for each in other.chosen]
                noise = drawn_noise(files, others, rng)
                made.append(self.noisy(speaker.longest(number), number, noise, next(levels)))
        method = f"{self.noise_method} {_in_turn(len(groups))} Each group has its own noise."
        return _rotated(clips), {}, method

    def ss(self) -> Made:
        groups = _dealt(self.speakers, self.design.folds)
        rng = random.Random(f"{self.seed} ss")
        clips: list[list[Clip]] = [[] for _ in groups]
        for group, made in zip(groups, clips, strict=True):
            for place, number in product(
                range(len(group)), range(self.design.mixtures_per_speaker)
            ):
                partner = group[(place + 1 + number % (len(group) - 1)) % len(group)]
                pair = group[place].longest(2 * number), partner.longest(2 * number + 1)
                made.append(self.mixture(*pair, number, rng))
        method = f"Each mixture has two speakers of one group. {_in_turn(len(groups))}"
        return _rotated(clips), {}, method

    @property
    def _chosen(self) -> list[Reading]:
        return [reading for speaker in self.speakers for reading in speaker.chosen]

    @property
    def _recordings(self) -> str:
        return (
            f"Each of {len(self.speakers)} speakers gives up to "
            f"{self.design.recordings_per_speaker} short recordings."
        )


def _dealt(items: list[T], hands: int) -> list[list[T]]:
    return [items[first::hands] for first in range(min(hands, len(items)))]


def _rotated(clips: Sequence[Sequence[Clip]]) -> Folds:
    groups = [list(group) for group in clips]
    turns = (groups[first:] + groups[:first] for first in range(len(groups)))
    return [{"train": list(chain(*rest)), "dev": dev, "test": test} for test, dev, *rest in turns]


def _in_turn(groups: int) -> str:
    return (
        f"The speakers are dealt into {groups} groups. Each group is tested in turn, with the next "
        "as dev and the rest for training."
    )
