"""All four tasks from one subset of LibriSpeech, in one split."""

import random
from collections.abc import Iterator
from functools import cached_property
from itertools import chain, cycle, islice, zip_longest

from pydantic import Field

from harness.contract.base import Record
from harness.corpora.clips import Clip
from harness.corpora.librispeech import Reading, transcripts_of
from harness.corpora.split import SPLITS, Split
from harness.errors import InputError
from harness.suites.amounts import Count, Positive
from harness.suites.noise import drawn_noise, noise_files
from harness.suites.pool import Made, Pool, PoolDesign
from harness.suites.splits import grouped

# SID needs an utterance of each speaker in each split, and a mixture needs two speakers.
_FEWEST_UTTERANCES = 3
_FEWEST_SPEAKERS = 2
_APART = "No speaker is in two splits."


class Sizes(Record):
    train: Count
    dev: Count
    test: Count


class OneSubset(PoolDesign):
    speakers: Sizes
    seconds_per_speaker: Positive
    sid_held_out: float = Field(gt=0, lt=1)
    noisy_utterances: Sizes
    mixtures: Sizes


class SplitPool(Pool[OneSubset]):
    @cached_property
    def readings(self) -> dict[Split, list[Reading]]:
        """The recordings that every task draws on, in three groups that share no speaker."""
        sizes = self.design.speakers
        usable = self.usable_speakers(sizes.test + sizes.dev + sizes.train, _FEWEST_UTTERANCES)
        shares = (_share(speaker, self.design.seconds_per_speaker) for speaker in usable)
        test, dev, train = (list(islice(shares, n)) for n in (sizes.test, sizes.dev, sizes.train))
        if min(len(train), len(dev), len(test)) < _FEWEST_SPEAKERS:
            raise InputError(
                f"{self.folder} gives {len(test)} speakers for test, {len(dev)} for dev and "
                f"{len(train)} for training; each needs {_FEWEST_SPEAKERS}. A speaker needs "
                f"{_FEWEST_UTTERANCES} recordings of {self.design.shortest_seconds:g} s or more.",
                "Point --data librispeech= at a whole subset, or change `speakers` in a recipe.",
            )
        return {"train": [*chain(*train)], "dev": [*chain(*dev)], "test": [*chain(*test)]}

    def asr(self) -> Made:
        splits = {split: _recordings(self.readings[split]) for split in SPLITS}
        return [splits], transcripts_of(self._all), _APART

    def sid(self) -> Made:
        splits: dict[Split, list[Clip]] = {split: [] for split in SPLITS}
        for readings in grouped(self._all, lambda reading: reading.speaker).values():
            held = held_out(readings, self.design.sid_held_out)
            splits["train"] += _recordings([each for each in readings if each not in held])
            splits["dev"] += _recordings(held[1::3])
            splits["test"] += _recordings([each for each in held if each not in held[1::3]])
        method = "Every speaker is in every split, and a whole chapter is held out where possible."
        return [splits], {reading.id: reading.speaker for reading in self._all}, method

    def se(self) -> Made:
        folder = self.sources.given("noise")
        files = noise_files(folder, self.seed) if folder else {}
        splits: dict[Split, list[Clip]] = {split: [] for split in SPLITS}
        for split in SPLITS:
            rng = random.Random(f"{self.seed} se {split}")
            speech = self._targets(split, getattr(self.design.noisy_utterances, split), rng)
            for (number, reading), snr in zip(speech, cycle(self.design.snr_db)):
                noise = drawn_noise(files.get(split, []), self._others(split, reading), rng)
                splits[split].append(self.noisy(reading, number, noise, snr))
        return [splits], {}, f"{self.noise_method} {_APART}"

    def ss(self) -> Made:
        splits: dict[Split, list[Clip]] = {split: [] for split in SPLITS}
        for split in SPLITS:
            rng = random.Random(f"{self.seed} ss {split}")
            for number, first in self._targets(split, getattr(self.design.mixtures, split), rng):
                second = rng.choice(self._others(split, first))
                splits[split].append(self.mixture(first, second, number, rng))
        return [splits], {}, f"Each mixture has two speakers. {_APART}"

    @property
    def _all(self) -> list[Reading]:
        return list(chain(*self.readings.values()))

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


def _share(seconds: dict[Reading, float], left: float) -> list[Reading]:
    """The shortest recordings, from each chapter in turn, that fit the speaker's time."""
    chapters = grouped(seconds, lambda reading: reading.chapter)
    chosen: list[Reading] = []
    for reading in filter(None, chain(*zip_longest(*chapters.values()))):
        if seconds[reading] <= left or len(chosen) < _FEWEST_UTTERANCES:
            chosen.append(reading)
            left -= seconds[reading]
    return sorted(chosen, key=lambda reading: reading.id)


def _recordings(readings: list[Reading]) -> list[Clip]:
    return [reading.recording for reading in readings]
