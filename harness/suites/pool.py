"""What the designs that cut one subset of LibriSpeech into the paper's tasks have in common."""

import random
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Generic, TypeVar

from pydantic import Field, FiniteFloat

from harness.contract.audio import SAMPLE_RATE
from harness.contract.base import Record
from harness.corpora.catalogue import Sources
from harness.corpora.clips import Clip
from harness.corpora.decode import utterance_header
from harness.corpora.faults import all_faults_named
from harness.corpora.librispeech import Reading, any_subset_folder, readings_in
from harness.corpora.mixing import LevelMixture, Noise, NoisySpeech
from harness.results.tasks import Source
from harness.suites.amounts import Decibels, Positive
from harness.suites.splits import (
    LIBRISPEECH_SPEAKER,
    Folds,
    TaskData,
    grouped,
    shuffled,
    speakers_in_ids,
)
from harness.tasks.benchmark import PAPER_TASKS

# The folds, the labels, and how they were made.
Made = tuple[Folds, dict[str, str], str]


class PoolDesign(Record):
    shortest_seconds: Positive
    mixture_seconds: FiniteFloat = Field(ge=0.1)
    snr_db: list[Decibels] = Field(min_length=1)
    source_level_db: tuple[Decibels, Decibels]


Design = TypeVar("Design", bound=PoolDesign)


@dataclass(frozen=True)
class Pool(Generic[Design]):
    """Each design's pool has a method for each task, named after it, that gives a `Made`."""

    sources: Sources
    design: Design
    seed: int

    def task_data(self, task: str) -> TaskData:
        folds, labels, method = getattr(self, task)()
        noise = [Source(corpus="noise")] if task == "se" and self.sources.given("noise") else []
        return TaskData(
            kind=PAPER_TASKS[task].kind,
            folds=folds,
            labels=labels,
            speakers=speakers_in_ids(folds, LIBRISPEECH_SPEAKER),
            sources=[Source(corpus="librispeech", part=self.folder.name.lower()), *noise],
            method=method,
        )

    @cached_property
    def folder(self) -> Path:
        return any_subset_folder(self.sources, "test-clean")

    def usable_speakers(self, count: int, fewest: int) -> list[dict[Reading, float]]:
        """Of those with `fewest` recordings that are long enough: their seconds, shortest first."""

        def long_enough(readings: list[Reading]) -> dict[Reading, float]:
            seconds = {each: utterance_header(each.path).samples / SAMPLE_RATE for each in readings}
            usable = (each for each in readings if seconds[each] >= self.design.shortest_seconds)
            return {each: seconds[each] for each in sorted(usable, key=seconds.__getitem__)}

        readings = readings_in(self.folder)
        by_speaker = grouped(readings, lambda reading: reading.speaker)
        with all_faults_named([reading.recording for reading in readings]):
            usable = (long_enough(by_speaker[name]) for name in shuffled(by_speaker, self.seed))
            return list(islice((each for each in usable if len(each) >= fewest), count))

    def noisy(self, reading: Reading, number: int, noise: Noise, snr: float) -> Clip:
        return NoisySpeech(f"{reading.id}_{number}", reading.path, self._longest, noise, snr)

    def mixture(self, first: Reading, second: Reading, number: int, rng: random.Random) -> Clip:
        name, paths = f"{first.id}_{second.id}_{number}", (first.path, second.path)
        levels = tuple(rng.uniform(*self.design.source_level_db) for _ in paths)
        return LevelMixture(name, paths, self._longest, levels)

    @property
    def noise_method(self) -> str:
        used = "recorded noise" if self.sources.given("noise") else "babble and generated noise"
        return f"The speech is mixed with {used}."

    @property
    def _longest(self) -> int:
        return round(self.design.mixture_seconds * SAMPLE_RATE)
