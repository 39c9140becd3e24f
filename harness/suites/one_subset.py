"""All four tasks from one subset of LibriSpeech."""

import random
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, cycle, islice, zip_longest

from harness.contract.audio import SAMPLE_RATE
from harness.corpora.catalogue import Sources
from harness.corpora.clips import Clip
from harness.corpora.decode import utterance_header
from harness.corpora.faults import all_faults_named
from harness.corpora.librispeech import Reading, any_subset_folder, readings_in, transcripts_of
from harness.corpora.mixing import LevelMixture, NoisySpeech
from harness.corpora.split import SPLITS, Split
from harness.errors import InputError
from harness.suites.noise import made_up_noise, noise_files, recorded_noise
from harness.suites.recipe import OneSubset
from harness.suites.splits import TaskData, grouped, shuffled, subset_task

# SID needs an utterance of each speaker in each split, and a mixture needs two speakers.
_FEWEST_UTTERANCES = 3
_FEWEST_SPEAKERS = 2
_APART = "No speaker is in two splits."

# The splits, the labels, and how they were made.
_Made = tuple[dict[Split, list[Clip]], dict[str, str], str]


@dataclass(frozen=True)
class Pool:
    """The recordings that every task draws on, in three groups that share no speaker."""

    sources: Sources
    recipe: OneSubset
    seed: int
    subset: str
    readings: dict[Split, list[Reading]]

    @classmethod
    def choose(cls, sources: Sources, recipe: OneSubset, seed: int) -> "Pool":
        folder = any_subset_folder(sources, "test-clean")
        by_speaker = grouped(readings_in(folder), lambda reading: reading.speaker)
        shares = (_speaker_share(by_speaker[name], recipe) for name in shuffled(by_speaker, seed))
        usable = filter(None, shares)
        sizes = recipe.speakers
        with all_faults_named([each.recording for own in by_speaker.values() for each in own]):
            test, dev, train = (
                list(islice(usable, n)) for n in (sizes.test, sizes.dev, sizes.train)
            )
        if min(len(train), len(dev), len(test)) < _FEWEST_SPEAKERS:
            raise InputError(
                f"{folder} gives {len(test)} speakers for test, {len(dev)} for dev and "
                f"{len(train)} for training; each needs {_FEWEST_SPEAKERS}. A speaker needs "
                f"{_FEWEST_UTTERANCES} recordings of {recipe.shortest_seconds:g} s or more.",
                "Point --data librispeech= at a whole subset, or change `speakers` in a recipe.",
            )
        groups = zip(SPLITS, (train, dev, test), strict=True)
        readings = {split: list(chain(*group)) for split, group in groups}
        return cls(sources, recipe, seed, folder.name.lower(), readings)

    def task_data(self, task: str) -> TaskData:
        makers = {"asr": self._asr, "sid": self._sid, "se": self._se, "ss": self._ss}
        splits, labels, method = makers[task]()
        return subset_task(task, self.sources, self.subset, [splits], labels, method)

    @property
    def _all(self) -> list[Reading]:
        return list(chain(*self.readings.values()))

    @property
    def _longest(self) -> int:
        return round(self.recipe.mixture_seconds * SAMPLE_RATE)

    def _asr(self) -> _Made:
        splits = {split: _recordings(self.readings[split]) for split in SPLITS}
        return splits, transcripts_of(self._all), _APART

    def _sid(self) -> _Made:
        splits: dict[Split, list[Clip]] = {split: [] for split in SPLITS}
        for readings in grouped(self._all, lambda reading: reading.speaker).values():
            held = held_out(readings, self.recipe.sid_held_out)
            splits["train"] += _recordings([each for each in readings if each not in held])
            splits["dev"] += _recordings(held[1::3])
            splits["test"] += _recordings([each for each in held if each not in held[1::3]])
        method = "Every speaker is in every split, and a whole chapter is held out where possible."
        return splits, {reading.id: reading.speaker for reading in self._all}, method

    def _se(self) -> _Made:
        folder = self.sources.given("noise")
        files = noise_files(folder, self.seed) if folder else None
        splits: dict[Split, list[Clip]] = {split: [] for split in SPLITS}
        for split in SPLITS:
            rng = random.Random(f"{self.seed} se {split}")
            speech = self._targets(split, getattr(self.recipe.noisy_utterances, split), rng)
            for (number, reading), snr in zip(speech, cycle(self.recipe.snr_db)):
                noise = (
                    recorded_noise(files[split], rng)
                    if files
                    else made_up_noise(self._others(split, reading), rng)
                )
                name = f"{reading.id}_{number}"
                splits[split].append(NoisySpeech(name, reading.path, self._longest, noise, snr))
        noise_used = "recorded noise" if files else "babble and generated noise"
        return splits, {}, f"The speech is mixed with {noise_used}. {_APART}"

    def _ss(self) -> _Made:
        splits: dict[Split, list[Clip]] = {split: [] for split in SPLITS}
        for split in SPLITS:
            rng = random.Random(f"{self.seed} ss {split}")
            for number, first in self._targets(split, getattr(self.recipe.mixtures, split), rng):
                second = rng.choice(self._others(split, first))
                paths = (first.path, second.path)
                levels = tuple(rng.uniform(*self.recipe.source_level_db) for _ in paths)
                name = f"{first.id}_{second.id}_{number}"
                splits[split].append(LevelMixture(name, paths, self._longest, levels))
        return splits, {}, f"Each mixture has two speakers. {_APART}"

    def _targets(
        self, split: Split, count: int, rng: random.Random
    ) -> Iterator[tuple[int, Reading]]:
        """Numbered recordings, of which none comes again until all have been used."""
        readings = self.readings[split]
        return enumerate(islice(cycle(rng.sample(readings, len(readings))), count))

    def _others(self, split: Split, reading: Reading) -> list[Reading]:
        return [each for each in self.readings[split] if each.speaker != reading.speaker]


def held_out(readings: list[Reading], share: float) -> list[Reading]:
    """A speaker's recordings for SID's dev and test, at least one for each.

    Within a chapter the room and the microphone give the speaker away, so a whole chapter is held
    out if there is one to spare: that whose size is nearest the share.
    """
    chapters = grouped(readings, lambda reading: reading.chapter).values()
    wanted = share * len(readings)
    if spare := [chapter for chapter in chapters if 2 <= len(chapter) < len(readings)]:
        return min(spare, key=lambda chapter: abs(len(chapter) - wanted))
    return readings[-min(max(2, round(wanted)), len(readings) - 1) :]


def _speaker_share(readings: list[Reading], recipe: OneSubset) -> list[Reading]:
    """The shortest recordings, from each chapter in turn, that fit the speaker's time."""
    seconds = {each: utterance_header(each.path).samples / SAMPLE_RATE for each in readings}
    usable = [each for each in readings if seconds[each] >= recipe.shortest_seconds]
    if len(usable) < _FEWEST_UTTERANCES:
        return []
    chapters = grouped(sorted(usable, key=seconds.__getitem__), lambda reading: reading.chapter)
    chosen: list[Reading] = []
    left = recipe.seconds_per_speaker
    for reading in filter(None, chain(*zip_longest(*chapters.values()))):
        if seconds[reading] <= left or len(chosen) < _FEWEST_UTTERANCES:
            chosen.append(reading)
            left -= seconds[reading]
    return sorted(chosen, key=lambda reading: reading.id)


def _recordings(readings: list[Reading]) -> list[Clip]:
    return [reading.recording for reading in readings]
