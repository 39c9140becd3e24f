"""The paper's data: each task's subset of its own corpus."""

import random
from collections.abc import Collection

import numpy as np

from harness.basics.terminal import say
from harness.corpora import librimix, librispeech, voicebank, voxceleb
from harness.corpora.catalogue import Sources
from harness.corpora.clips import Clip, Crop
from harness.corpora.librispeech import Reading
from harness.corpora.split import SPLITS, Split
from harness.errors import InputError
from harness.suites.recipe import Draw, Draws, FourCorpora, SpeakerDraws
from harness.suites.splits import TaskData, draw, grouped

_SMALLER_RECIPE = "To use it as it is, write a recipe that has `extends: minisuperb` and sets"


def task_data(sources: Sources, recipe: FourCorpora, task: str) -> TaskData:
    match task:
        case "asr":
            return _asr(sources, recipe.asr)
        case "sid":
            return _sid(sources, recipe.sid)
        case "se":
            return _se(sources, recipe.se)
        case "ss":
            return _ss(sources, recipe.ss)


def asr_readings(sources: Sources, draws: Draws, split: Split) -> list[Reading]:
    if split == "train":
        folder = librispeech.libri_light_folder(sources)
    else:
        folder = librispeech.subset_folder(sources, f"{split}-clean")
    readings = {reading.id: reading for reading in librispeech.readings_in(folder)}
    return [readings[name] for name in _subset(readings, draws, "asr", split, str(folder))]


def sample_rows(rows: list[str], count: int, seed: int) -> list[str]:
    """The rows that pandas gives for `sample(count, random_state=seed)`."""
    return [rows[index] for index in np.random.RandomState(seed).permutation(len(rows))[:count]]


def _asr(sources: Sources, draws: Draws) -> TaskData:
    readings = {split: asr_readings(sources, draws, split) for split in SPLITS}
    return TaskData(
        {split: [each.recording for each in readings[split]] for split in SPLITS},
        librispeech.transcripts_of(each for split in SPLITS for each in readings[split]),
    )


def _sid(sources: Sources, draws: SpeakerDraws) -> TaskData:
    corpus = voxceleb.VoxCeleb.find(sources)
    listed = voxceleb.read_split_list(corpus.split_list)
    where = str(corpus.split_list)
    chosen: dict[Split, list[str]] = {
        "train": _per_speaker(listed["train"], draws, where),
        "dev": _subset(listed["dev"], draws, "sid", "dev", where),
        "test": _subset(listed["test"], draws, "sid", "test", where),
    }
    splits = {split: [_crop(corpus, row, draws) for row in rows] for split, rows in chosen.items()}
    labels = {clip.id: voxceleb.speaker_of(clip.id) for split in SPLITS for clip in splits[split]}
    return TaskData(splits, labels)


def _per_speaker(rows: list[str], draws: SpeakerDraws, where: str) -> list[str]:
    speakers = grouped(rows, voxceleb.speaker_of)
    if len(speakers) != draws.speakers:
        raise InputError(
            f"{where} has {len(speakers):,} training speakers; the recipe expects "
            f"{draws.speakers:,}.",
            f"Supply the whole list. {_SMALLER_RECIPE} four_corpora.sid.speakers.",
        )
    chosen = []
    for speaker, own in speakers.items():
        if len(own) < draws.train_per_speaker:
            raise InputError(
                f"{where} has {len(own)} training recordings of {speaker}; the recipe takes "
                f"{draws.train_per_speaker}.",
                f"Supply the whole list. {_SMALLER_RECIPE} four_corpora.sid.train_per_speaker.",
            )
        chosen += sample_rows(own, draws.train_per_speaker, draws.seed)
    return sorted(chosen)


def _crop(corpus: voxceleb.VoxCeleb, row: str, draws: SpeakerDraws) -> Clip:
    path = corpus.recording(row)
    name = f"{voxceleb.speaker_of(row)}/{path.parent.name}/{path.stem}"
    return Crop(name, path, draws.crop_samples, random.Random(f"{draws.seed} {row}").random())


def _se(sources: Sources, draws: Draws) -> TaskData:
    splits = {}
    for split in SPLITS:
        pairs = voicebank.Pairs.find(sources, split)
        chosen = _subset(pairs.ids, draws, "se", split, str(pairs.noisy_folder))
        splits[split] = [pairs.clip(name) for name in chosen]
    return TaskData(splits)


def _ss(sources: Sources, draws: Draws) -> TaskData:
    splits = {}
    for split in SPLITS:
        mixtures = librimix.find_mixtures(sources, split)
        chosen = _subset(mixtures.ids, draws, "ss", split, str(mixtures.origin))
        splits[split] = mixtures.clips(chosen)
    return TaskData(splits)


def _subset(
    ids: Collection[str], draws: Draws | SpeakerDraws, task: str, split: Split, where: str
) -> list[str]:
    """A draw from a corpus of another size would be another subset, so that is refused."""
    size: Draw = getattr(draws, split)
    if len(ids) == size.take != size.of:
        say(f"{where}: taking its {size.take:,} {split} utterances as a subset already drawn.")
    elif len(ids) != size.of:
        raise InputError(
            f"{where} gives {len(ids):,} utterances for {task.upper()}'s {split} split; "
            f"the recipe expects {size.of:,}.",
            f"Supply the corpus whole and unchanged. {_SMALLER_RECIPE} `take` and `of` under "
            f"four_corpora.{task}.{split}.",
        )
    return draw(ids, size.take, draws.seed)
