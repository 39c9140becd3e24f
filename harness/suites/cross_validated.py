"""The paper's tasks from one subset of LibriSpeech, in folds that test every speaker."""

import random
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import cycle, product
from typing import Self

from pydantic import Field, FiniteFloat

from harness.contract.audio import SAMPLE_RATE
from harness.contract.base import Record
from harness.corpora.catalogue import Sources
from harness.corpora.clips import Clip
from harness.corpora.librispeech import Reading, any_subset_folder, transcripts_of
from harness.corpora.mixing import LevelMixture, NoisySpeech
from harness.corpora.split import SPLITS
from harness.errors import InputError
from harness.suites.amounts import Count, Decibels, Positive
from harness.suites.noise import made_up_noise, noise_scenes, recorded_noise
from harness.suites.speaker_folds import Speaker, dealt, in_turn, rotated, usable_readings
from harness.suites.splits import Folds, TaskData, subset_task
from harness.tasks.benchmark import PaperTask

# Babble and mixtures need another voice from the same group.
_FEWEST_IN_A_GROUP = 2

# The folds, the labels, and how they were made.
_Made = tuple[Folds, dict[str, str], str]


class CrossValidated(Record):
    tasks: list[PaperTask] = Field(min_length=1)
    speakers: Count
    folds: int = Field(ge=len(SPLITS), le=20)
    recordings_per_speaker: int = Field(ge=2, le=10_000)
    shortest_seconds: Positive
    mixtures_per_speaker: Count
    mixture_seconds: FiniteFloat = Field(ge=0.1)
    snr_db: list[Decibels] = Field(min_length=1)
    source_level_db: tuple[Decibels, Decibels]

    def task_data(self, sources: Sources, seed: int, tasks: list[str]) -> dict[str, TaskData]:
        pool = _Pool.choose(sources, self, seed)
        makers = {"asr": pool.asr, "sid": pool.sid, "se": pool.se, "ss": pool.ss}
        return {task: subset_task(task, sources, pool.subset, *makers[task]()) for task in tasks}


@dataclass(frozen=True)
class _Pool:
    sources: Sources
    recipe: CrossValidated
    seed: int
    subset: str
    speakers: list[Speaker]

    @classmethod
    def choose(cls, sources: Sources, recipe: CrossValidated, seed: int) -> Self:
        folder = any_subset_folder(sources, "test-clean")
        usable = usable_readings(folder, recipe.speakers, recipe.shortest_seconds, seed)
        speakers = [Speaker.of(readings, recipe.recordings_per_speaker) for readings in usable]
        if len(speakers) < (needed := _FEWEST_IN_A_GROUP * recipe.folds):
            raise InputError(
                f"{folder} gives {len(speakers)} speakers, but {recipe.folds} folds need {needed}. "
                f"A speaker needs two recordings of {recipe.shortest_seconds:g} s or more.",
                "Point --data librispeech= at a whole subset, or lower `folds` in a recipe.",
            )
        return cls(sources, recipe, seed, folder.name.lower(), speakers)

    def asr(self) -> _Made:
        groups = dealt(self.speakers, self.recipe.folds)
        clips = [[r.recording for speaker in group for r in speaker.chosen] for group in groups]
        method = f"{self._recordings} {in_turn(len(groups))}"
        return rotated(clips), transcripts_of(self._chosen), method

    def sid(self) -> _Made:
        """Within a chapter, the room and the microphone would give the speaker away."""
        tested = [speaker for speaker in self.speakers if speaker.has_two_chapters]
        if len(tested) < self.recipe.folds:
            raise InputError(
                f"SID tests a speaker on another chapter than it trains on, but only {len(tested)} "
                f"speakers in {self.subset} have two, and {self.recipe.folds} are needed.",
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
            for group in dealt(tested, self.recipe.folds)
        ]
        method = (
            f"{self._recordings} Half of each speaker's recordings train the probe, and the other "
            f"half, from other chapters, test it; then the halves swap. Only the {len(tested)} "
            "speakers who read two chapters or more are tested, but any speaker may be the answer. "
            "The held-out recordings of other speakers than the tested ones serve as dev."
        )
        return folds, {reading.id: reading.speaker for reading in self._chosen}, method

    def se(self) -> _Made:
        folder = self.sources.given("noise")
        scenes = dealt(noise_scenes(folder, self.seed), self.recipe.folds) if folder else []
        groups = dealt(self.speakers, len(scenes) or self.recipe.folds)
        rng, levels = random.Random(f"{self.seed} se"), cycle(self.recipe.snr_db)
        clips: list[list[Clip]] = [[] for _ in groups]
        for index, (group, made) in enumerate(zip(groups, clips, strict=True)):
            files = [path for scene in scenes[index] for path in scene] if scenes else []
            for speaker, number in product(group, range(self.recipe.mixtures_per_speaker)):
                others = [each for other in group if other is not speaker for each in other.chosen]
                noise = recorded_noise(files, rng) if files else made_up_noise(others, rng)
                reading = speaker.longest(number)
                name = f"{reading.id}_{number}"
                made.append(NoisySpeech(name, reading.path, self._longest, noise, next(levels)))
        noise_used = "recorded noise" if folder else "babble and generated noise"
        method = (
            f"The speech is mixed with {noise_used}. {in_turn(len(groups))} "
            "Each group has its own noise."
        )
        return rotated(clips), {}, method

    def ss(self) -> _Made:
        groups = dealt(self.speakers, self.recipe.folds)
        rng = random.Random(f"{self.seed} ss")
        clips: list[list[Clip]] = [[] for _ in groups]
        for group, made in zip(groups, clips, strict=True):
            for place, number in product(
                range(len(group)), range(self.recipe.mixtures_per_speaker)
            ):
                partner = group[(place + 1 + number % (len(group) - 1)) % len(group)]
                pair = group[place].longest(2 * number), partner.longest(2 * number + 1)
                levels = tuple(rng.uniform(*self.recipe.source_level_db) for _ in pair)
                name = f"{pair[0].id}_{pair[1].id}_{number}"
                made.append(LevelMixture(name, tuple(r.path for r in pair), self._longest, levels))
        method = f"Each mixture has two speakers of one group. {in_turn(len(groups))}"
        return rotated(clips), {}, method

    @property
    def _longest(self) -> int:
        return round(self.recipe.mixture_seconds * SAMPLE_RATE)

    @property
    def _chosen(self) -> list[Reading]:
        return [reading for speaker in self.speakers for reading in speaker.chosen]

    @property
    def _recordings(self) -> str:
        return (
            f"Each of {len(self.speakers)} speakers gives up to "
            f"{self.recipe.recordings_per_speaker} short recordings."
        )
