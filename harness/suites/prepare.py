"""Turns a suite and its corpora into what extraction and the probes are given."""

from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path

from harness.basics.hashing import value_digest
from harness.basics.terminal import say
from harness.contract.base import Input
from harness.contract.features import Form
from harness.contract.probes import Example, Output, Spelling, Training
from harness.corpora.audio_set import StoredAudio, store_audio
from harness.corpora.catalogue import Sources
from harness.corpora.clips import Clip
from harness.corpora.faults import all_faults_named
from harness.corpora.split import SPLITS, Split
from harness.errors import InputError
from harness.results.run import Settings
from harness.results.tasks import TaskRecord, task_label
from harness.store.entries import Store
from harness.suites import four_corpora
from harness.suites.cross_validated import FoldedPool
from harness.suites.one_subset import SplitPool
from harness.suites.own.task import own_data
from harness.suites.private import Origin, Private
from harness.suites.recipe import Recipe, Suite
from harness.suites.splits import TaskData, draw, few_shot
from harness.tasks.benchmark import PAPER_TASKS, paper_task_of
from harness.tasks.kinds import KINDS, Probing
from harness.tasks.measures import without_text

# Raise one when a change to those probes or their metrics would move a figure beyond rounding.
PROBES_REVISIONS: dict[Probing, int] = {"trained": 1, "linear": 2}


@dataclass(frozen=True)
class PreparedTask:
    record: TaskRecord
    audio: Input
    # Of model input in the whole audio set, which a few-shot run shares with a full one.
    seconds: float
    utterances: int
    form: Form
    # A trained probe has one.
    folds: list[dict[Split, list[Example]]]
    spelling: Spelling
    # None for a linear probe.
    training: Training | None
    protocol: str
    private: Private
    # Whether the run may hold a dataset's names and transcripts.
    named: bool
    # The files that its audio was decoded from.
    source_files: Collection[Path]

    @property
    def origins(self) -> Mapping[str, Origin]:
        return self.private.origins

    @property
    def class_names(self) -> Mapping[str, str]:
        return self.private.class_names

    @property
    def tested_clips(self) -> list[str]:
        tested = (each for fold in self.folds for each in fold["test"])
        return list(dict.fromkeys(clip for each in tested for clip in each.clips))

    def published(self, outputs: list[Output]) -> list[Output]:
        """A job's outputs, as the run holds them."""
        if self.named:
            return list(map(self.private.named_output, outputs))
        has_transcripts = self.record.is_own and self.record.kind == "recognition"
        return list(map(without_text, outputs)) if has_transcripts else outputs


@dataclass(frozen=True)
class PreparedSuite:
    protocol: str
    tasks: dict[str, PreparedTask]

    @property
    def records(self) -> dict[str, TaskRecord]:
        return {task: prepared.record for task, prepared in self.tasks.items()}


def prepare_suite(
    store: Store, suite: Suite, data: Mapping[str, Path], settings: Settings, by: str | None = None
) -> PreparedSuite:
    # Every corpus is listed before any is decoded, so that a missing one is found early.
    chosen = suite.chosen_tasks(settings.tasks)
    if by and suite.datasets.keys().isdisjoint(chosen):
        raise InputError(
            "--by names a column of a dataset, and this run has none.", "Add --dataset NAME=PATH."
        )
    listed = _list(Sources(store, data), suite.recipe, chosen, settings, by)
    has_own = any(task_data.is_own for task_data in listed.values())
    for task, task_data in listed.items():
        if task_data.summary:
            say(f"{task}: " + "\n".join(task_data.summary))
        for caution in task_data.cautions:
            say(caution, "yellow")
    stored = _stored(store, listed)
    tasks = {}
    for task, task_data in listed.items():
        # The paper's score goes over its own four tasks. Any other goes over all that it has.
        is_scored = task in PAPER_TASKS or has_own or suite.recipe.probing == "linear"
        tasks[task] = _prepare_task(task, task_data, stored[task], suite, settings, is_scored)
    parts = {task: prepared.protocol for task, prepared in tasks.items()}
    return PreparedSuite(protocol_id(settings, parts, own=has_own), tasks)


def _stored(store: Store, listed: Mapping[str, TaskData]) -> dict[str, StoredAudio]:
    by_clips: dict[tuple[Clip, ...], StoredAudio] = {}
    stored = {}
    with all_faults_named([clip for task_data in listed.values() for clip in task_data.clips]):
        for task, task_data in listed.items():
            # With one subset, ASR and SID have the same clips, and so share one extraction.
            clips = tuple(sorted(task_data.clips, key=lambda clip: clip.id))
            if clips not in by_clips:
                by_clips[clips] = store_audio(store, clips, f"the audio for {task_label(task)}")
            stored[task] = by_clips[clips]
    return stored


def ranking_audio(
    store: Store, suite: Suite, data: Mapping[str, Path], settings: Settings, count: int
) -> Input:
    """Training utterances of the first task, for the effective rank."""
    first = suite.chosen_tasks(settings.tasks)[0]
    train = _list(Sources(store, data), suite.recipe, [first], settings)[first].folds[0]["train"]
    clips = {clip.id: clip for clip in train}
    chosen = [clips[name] for name in draw(clips, count, suite.recipe.seed)]
    return store_audio(store, chosen, "the audio for screening").input


def protocol_id(settings: Settings, content: object, *, own: bool) -> str:
    """For example quick-0123456789ab, or minisuperb-fraction0.1-sweep-0123456789ab."""
    marks = {
        "own": own,
        f"fraction{settings.fraction:g}": settings.fraction < 1,
        "sweep": settings.sweep,
    }
    words = [settings.suite, *(mark for mark, applies in marks.items() if applies)]
    return "-".join([*words, value_digest(content)[:12]])


def _list(
    sources: Sources, recipe: Recipe, tasks: list[str], settings: Settings, by: str | None = None
) -> dict[str, TaskData]:
    own = {
        task: own_data(
            added.described(task),
            sources.store,
            recipe.probing,
            seed=recipe.seed,
            named=settings.include_private,
            by=by,
        )
        for task in tasks
        if (added := recipe.tasks.get(task)) and added.dataset
    }
    stand_ins = {task: recipe.stand_in(task) for task in tasks if task not in own}
    of_suite = _suite_data(sources, recipe, list(dict.fromkeys(stand_ins.values())))
    return {task: own[task] if task in own else of_suite[stand_ins[task]] for task in tasks}


def _suite_data(sources: Sources, recipe: Recipe, tasks: list[str]) -> dict[str, TaskData]:
    if recipe.four_corpora:
        return {task: four_corpora.task_data(sources, recipe.four_corpora, task) for task in tasks}
    pool: FoldedPool | SplitPool
    if recipe.cross_validated:
        pool = FoldedPool(sources, recipe.cross_validated, recipe.seed)
    else:
        assert recipe.one_subset
        pool = SplitPool(sources, recipe.one_subset, recipe.seed)
    return {task: pool.task_data(task) for task in tasks}


def _prepare_task(
    task: str, data: TaskData, audio: StoredAudio, suite: Suite, settings: Settings, is_scored: bool
) -> PreparedTask:
    recipe, is_pooled = suite.recipe, KINDS[data.kind].pooled
    folds = data.examples()
    by_label = is_pooled and data.kind != "regression"
    for fold in folds:
        fold["train"] = few_shot(fold["train"], settings.fraction, recipe.seed, by_label=by_label)
    record = _record(data, folds, recipe.probing, is_scored)
    training = recipe.training_of(task, data.kind, sweep=settings.sweep)
    content: list[object] = [PROBES_REVISIONS[recipe.probing], task, _schedule(training)]
    content += (
        [[(*map(audio.origins.get, e.clips), e.label) for e in fold[split]] for split in SPLITS]
        for fold in folds
    )
    if task not in PAPER_TASKS:
        content.append([data.kind, data.spelling, record.metrics, record.speakers])
    # In the other designs it shares its frames with recognition.
    has_own_audio = data.is_own or recipe.four_corpora is not None
    named = data.is_own and settings.include_private
    return PreparedTask(
        record=data.private.named_record(record) if named else record,
        audio=audio.input,
        seconds=audio.seconds,
        utterances=len(audio.utterances),
        form="pooled" if is_pooled and has_own_audio else "normalised",
        folds=folds,
        spelling=data.spelling,
        training=training,
        protocol=protocol_id(settings, content, own=data.is_own),
        private=data.private,
        named=named,
        source_files=list(audio.file_digests),
    )


def _schedule(training: Training | None) -> dict[str, object] | None:
    """Defaults are left out, so that a new setting changes only the ids of recipes that use it."""
    if training is None:
        return None
    return training.model_dump(exclude_defaults=True) | {"accumulation": training.accumulation}


def _record(
    data: TaskData, folds: list[dict[Split, list[Example]]], probing: Probing, is_scored: bool
) -> TaskRecord:
    learner = KINDS[data.kind].learners[probing]
    like = None if data.is_own else paper_task_of(data.kind)
    metrics = list(PAPER_TASKS[like].metrics(probing) if like else learner.metrics)
    if data.unspaced:
        metrics.sort(key=lambda metric: metric == "wer")
    tested = [each.id for fold in folds for each in fold["test"]]
    has_classes = data.is_own and data.kind == "classification"
    return TaskRecord(
        kind=data.kind,
        probing=probing,
        metrics=metrics,
        scored=metrics[: learner.scored] if is_scored else [],
        sources=list(data.sources),
        method=data.method,
        sizes=[{split: len(fold[split]) for split in SPLITS} for fold in folds],
        classes=dict(sorted(Counter(data.labels.values()).items())) if has_classes else {},
        speakers={name: list(data.speakers[name]) for name in tested if name in data.speakers},
        groups={name: data.groups[name] for name in tested if name in data.groups},
        confounded=list(data.confounded),
        summary=list(data.summary),
        cautions=list(data.cautions),
        by=data.by,
        subgroups={name: data.subgroups[name] for name in tested if data.by},
    )
