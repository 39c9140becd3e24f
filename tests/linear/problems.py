"""Made-up tasks whose answers are known. Only the state TELLING tells anything."""

from itertools import chain

import numpy as np

from harness.contract.linear import Fold, LinearJob
from harness.tasks.kinds import KINDS
from harness.tasks.metrics import METRICS
from harness.worker.linear.stage import probe_every_state
from tests.probes.problems import Clip, band, store_job

LAYERS, WIDTH, TELLING = 3, 24, 1
SILENCE = np.zeros((1, 400))


def rotated_folds(count, folds=4):
    groups = [list(range(first, count, folds)) for first in range(folds)]
    turns = [groups[first:] + groups[:first] for first in range(folds)]
    return [Fold(train=list(chain(*rest)), dev=dev, test=test) for test, dev, *rest in turns]


def linear_job(folder, kind, clips, *, folds=None, stride=320, form="normalised", **settings):
    stored = store_job(folder, "asr", clips, [], [], form=form, stride=stride)
    return LinearJob(
        task="made-up",
        kind=kind,
        features=stored.features,
        audio=stored.audio,
        examples=stored.train,
        folds=folds or rotated_folds(len(clips)),
        **{"metric": KINDS[kind].learners["linear"].metrics[0]} | settings,
    )


def run(job):
    return probe_every_state(job, job.features.path.parent)


def value(job, result, shares=None):
    """The job's metric: of the chosen states, or else from these shares."""
    above, below = zip(*METRICS[job.metric].measure(result.outputs), strict=True)
    return sum(shares or above) / sum(below)


def _states(random, telling, strength, layers):
    states = random.normal(size=(layers, *telling.shape))
    states[min(TELLING, layers - 1)] += strength * telling
    return states


def labelled(labels, *, strength=1.0, layers=LAYERS, width=WIDTH):
    random = np.random.default_rng(0)
    centres = {label: random.normal(size=(1, width)) for label in sorted(set(labels))}
    return [
        Clip(_states(random, centres[each], strength, layers), SILENCE, each) for each in labels
    ]


def transcribed(count=48, *, symbols="abcde", joiner="", strength=1.5, layers=LAYERS, width=WIDTH):
    """Eight symbols each, heard for two frames. They share a sound that pauses lack."""
    random = np.random.default_rng(0)
    sounds = random.normal(size=(len(symbols), width)) + random.normal(size=width)
    clips = []
    for _ in range(count):
        said = random.integers(len(symbols), size=8)
        telling = np.zeros((48, width))
        starts = random.integers(3, 6, size=8).cumsum()
        telling[starts] = telling[starts + 1] = sounds[said]
        label = joiner.join(symbols[each] for each in said)
        clips.append(Clip(_states(random, telling, strength, layers), SILENCE, label))
    return clips


def mixed(kind, count=16, *, strength=3.0, layers=LAYERS, stride=320):
    """Two sources take turns at random, every 80 ms, and the telling state knows whose it is.

    They cover the same frequencies, so that no fixed filter can part them.
    """
    random = np.random.default_rng(0)
    direction, time = random.normal(size=WIDTH), np.arange(12_800) / 16_000
    clips = []
    for _ in range(count):
        turns = random.permutation([1, -1] * 5).repeat(1280)
        pitches = random.uniform(95, 125), random.uniform(190, 240)
        buzzes = [band((time * pitch % 1 < 0.05) * 0.2, 300, 4000) for pitch in pitches]
        low, high = buzzes[0] * (turns > 0), buzzes[1] * (turns < 0)
        sources = [low] if kind == "enhancement" else random.permutation([low, high])
        telling = turns[stride // 2 :: stride, None] * direction
        clips.append(
            Clip(_states(random, telling, strength, layers), np.stack([low + high, *sources]))
        )
    return clips


def clips_of(kind, **options):
    if kind == "classification":
        return labelled([f"class {number % 5}" for number in range(120)], **options)
    return transcribed(**options) if kind == "recognition" else mixed(kind, **options)
