"""Turns a suite and its corpora into what extraction and the probes are given."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from harness.basics.hashing import value_digest
from harness.contract.base import Input
from harness.contract.features import Form
from harness.contract.probes import Example, Training
from harness.corpora.audio_set import StoredAudio, store_audio
from harness.corpora.catalogue import Sources
from harness.corpora.split import SPLITS
from harness.results.run import Settings
from harness.store.entries import Store
from harness.suites import four_corpora
from harness.suites.one_subset import Pool
from harness.suites.recipe import Recipe, Suite, chosen_tasks
from harness.suites.splits import TaskData, draw, few_shot

# Raise this when a change to the probes or their metrics would move a figure beyond rounding.
PROBES_REVISION = 1


@dataclass(frozen=True)
class PreparedTask:
    audio: Input
    # Of model input in the whole audio set, which a few-shot run shares with a full one.
    seconds: float
    utterances: int
    form: Form
    train: list[Example]
    dev: list[Example]
    test: list[Example]
    training: Training
    protocol: str


@dataclass(frozen=True)
class PreparedSuite:
    protocol: str
    tasks: dict[str, PreparedTask]


def prepare_suite(
    store: Store, suite: Suite, data: Mapping[str, Path], settings: Settings
) -> PreparedSuite:
    # Every corpus is listed before any is decoded, so that a missing one is found early.
    listed = _list(Sources(store, data), suite.recipe, chosen_tasks(settings.tasks))
    stored: dict[frozenset[str], StoredAudio] = {}
    tasks = {}
    for task, task_data in listed.items():
        clips = sorted(task_data.clips, key=lambda clip: clip.id)
        # With one subset, ASR and SID have the same clips, and so share one extraction.
        same_clips = frozenset(map(repr, clips))
        if same_clips not in stored:
            stored[same_clips] = store_audio(store, clips, f"the audio for {task.upper()}")
        tasks[task] = _prepare_task(task, task_data, stored[same_clips], suite, settings)
    parts = {task: prepared.protocol for task, prepared in tasks.items()}
    return PreparedSuite(_protocol(suite, settings, parts), tasks)


def ranking_audio(store: Store, suite: Suite, data: Mapping[str, Path], count: int) -> Input:
    """Utterances from ASR's training set, so that screening sees none of its test speech."""
    sources, recipe = Sources(store, data), suite.recipe
    if recipe.four_corpora:
        train = four_corpora.asr_readings(sources, recipe.four_corpora.asr, "train")
    else:
        assert recipe.one_subset
        train = Pool.choose(sources, recipe.one_subset, recipe.seed).readings["train"]
    clips = {reading.id: reading.recording for reading in train}
    chosen = [clips[name] for name in draw(clips, count, recipe.seed)]
    return store_audio(store, chosen, "the audio for screening").input


def _list(sources: Sources, recipe: Recipe, tasks: list[str]) -> dict[str, TaskData]:
    if recipe.four_corpora:
        return {task: four_corpora.task_data(sources, recipe.four_corpora, task) for task in tasks}
    assert recipe.one_subset
    pool = Pool.choose(sources, recipe.one_subset, recipe.seed)
    return {task: pool.task_data(task) for task in tasks}


def _prepare_task(
    task: str, data: TaskData, audio: StoredAudio, suite: Suite, settings: Settings
) -> PreparedTask:
    recipe = suite.recipe
    train, dev, test = map(data.examples, SPLITS)
    train = few_shot(train, settings.fraction, recipe.seed, by_label=task == "sid")
    training: Training = getattr(recipe.training, task).training(sweep=settings.sweep)
    content = [
        [(audio.origins[example.id], example.label) for example in split]
        for split in (train, dev, test)
    ]
    # Defaults are left out, so that a new setting changes only the ids of recipes that use it.
    schedule = training.model_dump(exclude_defaults=True) | {"accumulation": training.accumulation}
    return PreparedTask(
        audio=audio.input,
        seconds=audio.seconds,
        utterances=len(audio.utterances),
        form="pooled" if task == "sid" and recipe.four_corpora else "normalised",
        train=train,
        dev=dev,
        test=test,
        training=training,
        protocol=_protocol(suite, settings, [PROBES_REVISION, task, schedule, content]),
    )


def _protocol(suite: Suite, settings: Settings, content: object) -> str:
    """For example quick-0123456789ab, or minisuperb-fraction0.1-sweep-0123456789ab."""
    fraction = [f"fraction{settings.fraction:g}"] if settings.fraction < 1 else []
    sweep = ["sweep"] if settings.sweep else []
    return "-".join([suite.name, *fraction, *sweep, value_digest(content)[:12]])
