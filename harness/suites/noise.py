"""Chooses the noise for enhancement, so that no split hears another's."""

import random
from itertools import chain, cycle, islice, zip_longest
from pathlib import Path

from harness.corpora.audio_set import source_digest
from harness.corpora.librispeech import Reading
from harness.corpora.mixing import Babble, ColouredNoise, Noise, RecordedNoise
from harness.corpora.recordings import recordings_under
from harness.corpora.split import SPLITS, Split
from harness.errors import InputError
from harness.suites.splits import grouped, shuffled

_MOST_FILES = 200
_BABBLE_VOICES = 6
_TURNS: tuple[Split, ...] = ("train", "test", "dev", "train", "train")


def noise_files(folder: Path, seed: int) -> dict[Split, list[Path]]:
    splits: dict[Split, list[Path]] = {split: [] for split in SPLITS}
    for scene, split in zip(noise_scenes(folder, seed), cycle(_TURNS)):
        splits[split] += scene
    return splits


def noise_scenes(folder: Path, seed: int) -> list[list[Path]]:
    """What must stay in one split: whole folders if there are enough, and otherwise files."""
    # Ordered by digest, so that neither a copy of a file nor its name changes the split.
    distinct = {source_digest(path): path for path in _spread(recordings_under(folder), seed)}
    files = [distinct[digest] for digest in shuffled(distinct, seed)]
    folders = list(grouped(files, lambda path: str(path.parent)).values())
    scenes = folders if len(folders) >= len(SPLITS) else [[path] for path in files]
    if len(scenes) < len(SPLITS):
        raise InputError(
            f"{folder} has too few different noise recordings ({len(scenes)}): "
            "training, dev and test each need their own.",
            "Add some, or leave out --data noise= to use babble and generated noise.",
        )
    return scenes


def drawn_noise(files: list[Path], other_speakers: list[Reading], rng: random.Random) -> Noise:
    """Without files, it is generated, or babble."""
    if files:
        return RecordedNoise(rng.choice(files), rng.random())
    if rng.random() < 0.5:
        return ColouredNoise(rng.getrandbits(32), rng.uniform(0, 2), rng.uniform(0.2, 2))
    paths = tuple(reading.path for reading in rng.choices(other_speakers, k=_BABBLE_VOICES))
    return Babble(paths, tuple(rng.random() for _ in paths))


def _spread(files: list[Path], seed: int) -> list[Path]:
    """Few enough files to hash at every run, taken from each folder in turn."""
    mixed = random.Random(seed).sample(files, len(files))
    turns = zip_longest(*grouped(mixed, lambda path: str(path.parent)).values())
    return list(islice(filter(None, chain(*turns)), _MOST_FILES))
