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
from harness.results.tasks import Source
from harness.suites.recipe import FourCorpora, SpeakerSubsets, Subsets, SubsetSize
from harness.suites.splits import LIBRISPEECH_SPEAKER, TaskData, draw, grouped, speakers_in_ids

_DRAWN = "Each split is a seeded draw from the corpus's own."
_SMALLER_RECIPE = "To use it as it is, write a recipe that has `extends: minisuperb` and sets"


def task_data(sources: Sources, recipe: FourCorpora, task: str) -> TaskData:
    builders = {"asr": _asr, "se": _se, "ss": _ss}
    if task == "sid":
        return _sid(sources, recipe.sid)
    return builders[task](sources, getattr(recipe, task))


def _asr_readings(sources: Sources, subsets: Subsets, split: Split) -> list[Reading]:
    if split == "train":
        folder = librispeech.libri_light_folder(sources)
    else:
        folder = librispeech.subset_folder(sources, f"{split}-clean")
    readings = {reading.id: reading for reading in librispeech.readings_in(folder)}
    return [readings[name] for name in _subset(readings, subsets, "asr", split, str(folder))]


def sample_rows(rows: list[str], count: int, seed: int) -> list[str]:
    """The rows that pandas gives for `sample(count, random_state=seed)`."""
    return [rows[index] for index in np.random.RandomState(seed).permutation(len(rows))[:count]]


def _asr(sources: Sources, subsets: Subsets) -> TaskData:
    readings = {split: _asr_readings(sources, subsets, split) for split in SPLITS}
    splits = {split: [each.recording for each in readings[split]] for split in SPLITS}
    return TaskData(
        kind="recognition",
        folds=[splits],
        labels=librispeech.transcripts_of(each for split in SPLITS for each in readings[split]),
        speakers=speakers_in_ids([splits], LIBRISPEECH_SPEAKER),
        sources=[
            Source(corpus="librilight", part="10 h"),
            Source(corpus="librispeech", part="dev-clean and test-clean"),
        ],
        method="It trains on Libri-light, and is chosen and tested on LibriSpeech.",
    )


def _sid(sources: Sources, subsets: SpeakerSubsets) -> TaskData:
    corpus = voxceleb.VoxCeleb.find(sources)
    listed = voxceleb.read_split_list(corpus.split_list)
    where = str(corpus.split_list)
    chosen: dict[Split, list[str]] = {
        "train": _per_speaker(listed["train"], subsets, where),
        "dev": _subset(listed["dev"], subsets, "sid", "dev", where),
        "test": _subset(listed["test"], subsets, "sid", "test", where),
    }
    splits = {
        split: [_crop(corpus, row, subsets) for row in rows] for split, rows in chosen.items()
    }
    labels = {clip.id: voxceleb.speaker_of(clip.id) for split in SPLITS for clip in splits[split]}
    return TaskData(
        kind="classification",
        folds=[splits],
        labels=labels,
        speakers={name: [speaker] for name, speaker in labels.items()},
        sources=[Source(corpus="voxceleb1", part="identification split")],
        method=f"It trains on {subsets.train_per_speaker} recordings of each speaker. {_DRAWN}",
    )


def _per_speaker(rows: list[str], subsets: SpeakerSubsets, where: str) -> list[str]:
    speakers = grouped(rows, voxceleb.speaker_of)
    if len(speakers) != subsets.speakers:
        raise InputError(
            f"{where} has {len(speakers):,} training speakers; the recipe expects "
            f"{subsets.speakers:,}.",
            f"Supply the whole list. {_SMALLER_RECIPE} four_corpora.sid.speakers.",
        )
    chosen = []
    for speaker, own in speakers.items():
        if len(own) < subsets.train_per_speaker:
            raise InputError(
                f"{where} has {len(own)} training recordings of {speaker}; the recipe takes "
                f"{subsets.train_per_speaker}.",
                f"Supply the whole list. {_SMALLER_RECIPE} four_corpora.sid.train_per_speaker.",
            )
        chosen += sample_rows(own, subsets.train_per_speaker, subsets.seed)
    return sorted(chosen)


def _crop(corpus: voxceleb.VoxCeleb, row: str, subsets: SpeakerSubsets) -> Clip:
    path = corpus.recording(row)
    name = f"{voxceleb.speaker_of(row)}/{path.parent.name}/{path.stem}"
    return Crop(name, path, subsets.crop_samples, random.Random(f"{subsets.seed} {row}").random())


def _se(sources: Sources, subsets: Subsets) -> TaskData:
    splits = {}
    for split in SPLITS:
        pairs = voicebank.Pairs.find(sources, split)
        chosen = _subset(pairs.noisy, subsets, "se", split, str(pairs.noisy_folder))
        splits[split] = [pairs.clip(name) for name in chosen]
    return TaskData(
        kind="enhancement",
        folds=[splits],
        speakers=speakers_in_ids([splits], "^[^_]+"),
        sources=[Source(corpus="voicebank", part="28 speakers")],
        method=_DRAWN,
    )


def _ss(sources: Sources, subsets: Subsets) -> TaskData:
    splits = {}
    for split in SPLITS:
        mixtures = librimix.find_mixtures(sources, split)
        chosen = _subset(mixtures.ids, subsets, "ss", split, str(mixtures.origin))
        splits[split] = mixtures.clips(chosen)
    return TaskData(
        kind="separation",
        folds=[splits],
        speakers=speakers_in_ids([splits], LIBRISPEECH_SPEAKER),
        sources=[Source(corpus="librimix", part="Libri2Mix, clean, min")],
        method=_DRAWN,
    )


def _subset(
    ids: Collection[str], subsets: Subsets | SpeakerSubsets, task: str, split: Split, where: str
) -> list[str]:
    """A draw from a corpus of another size would be another subset, so that is refused."""
    size: SubsetSize = getattr(subsets, split)
    if len(ids) == size.take != size.of:
        say(f"{where}: taking its {size.take:,} {split} utterances as a subset already drawn.")
    elif len(ids) != size.of:
        raise InputError(
            f"{where} gives {len(ids):,} utterances for {task.upper()}'s {split} split; "
            f"the recipe expects {size.of:,}.",
            f"Supply the corpus whole and unchanged. {_SMALLER_RECIPE} `take` and `of` under "
            f"four_corpora.{task}.{split}.",
        )
    return draw(ids, size.take, subsets.seed)
