"""Checks and gathers every input that a run's models share, so that jobs need no network."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TYPE_CHECKING, Self, TypeVar

from harness.analysis.anchors import SavedAnchors, read_anchors
from harness.analysis.score import scored_metrics
from harness.basics.paths import user_path
from harness.contract.base import Input
from harness.corpora.profiling import standard_lengths
from harness.environments.families import Family
from harness.errors import HarnessError, InputError, UnreachableError
from harness.fetch.network import offline
from harness.pipeline.command import public_command
from harness.pipeline.request import ReproduceRequest, Request, flag
from harness.results.run import COST_SUITE, Settings, UtteranceSet
from harness.store.entries import Store

if TYPE_CHECKING:  # These bring in the audio libraries, which counting does without.
    from harness.suites.prepare import PreparedSuite, PreparedTask
    from harness.suites.recipe import Suite

LINEAR_SUITE = "linear"

T = TypeVar("T")
ProfiledAudio = tuple[UtteranceSet, Input]


@dataclass(frozen=True)
class Outline:
    """A request that has passed every check that needs no input."""

    # As the run records it.
    command: list[str]
    request: Request
    settings: Settings
    # None for cost alone.
    recipe: Suite | None = None
    anchors: SavedAnchors | None = None
    probes_family: Family = field(default_factory=lambda: Family.bundled("probes"))

    @property
    def needs_weights(self) -> bool:
        return self.settings.extract or self.recipe is not None

    def with_settings(self, **changes: object) -> Self:
        return replace(self, settings=self.settings.model_copy(update=changes))


@dataclass(frozen=True, kw_only=True)
class Plan(Outline):
    """With all that a run's models share, on the disk and hashed."""

    utterances: UtteranceSet
    # Their recordings, if they are at hand.
    audio: Input | None
    protocol: str | None
    tasks: Mapping[str, PreparedTask]
    # By stage, why its input could not be had.
    unreachable: Mapping[str, UnreachableError]

    @classmethod
    def of(
        cls,
        outline: Outline,
        audio: ProfiledAudio | UnreachableError | None = None,
        suite: PreparedSuite | UnreachableError | None = None,
    ) -> Plan:
        inputs = {"extraction": audio, "probes": suite}
        utterances, recordings = audio if isinstance(audio, tuple) else (standard_lengths(), None)
        prepared = None if isinstance(suite, UnreachableError) else suite
        return cls(
            **vars(outline),
            utterances=utterances,
            audio=recordings,
            protocol=prepared.protocol if prepared else None,
            tasks=prepared.tasks if prepared else {},
            unreachable={s: e for s, e in inputs.items() if isinstance(e, UnreachableError)},
        )


def outline(
    verb: str, request: Request, asked: Request | ReproduceRequest | None = None
) -> Outline:
    """`asked` is what the user wrote, if that was changed."""
    command = public_command(asked or request, verb)
    suite = str(
        request.suite or (LINEAR_SUITE if request.dataset or verb == "screen" else COST_SUITE)
    )
    _ = request.corpora  # A mistyped folder is an error even if this run would not read it.
    chosen = {name: getattr(request, name) for name in Settings.model_fields.keys() & vars(request)}
    chosen["max_macs"] = request.budget
    for_cost = {"suite": COST_SUITE, "tasks": [], "extract": verb == "run", "bfloat16": False}
    settings = Settings(**chosen | for_cost)
    if suite.lower() == COST_SUITE:
        for_probes = ("dataset", "tasks", "seeds", "sweep", "fraction", "anchors", "max_macs")
        _refuse(
            request,
            ("column", "audio_root", "by", "predictions"),
            "a dataset",
            "Add --dataset NAME=PATH.",
        )
        _refuse(request, for_probes, "probes, and suite cost has none", "Add --suite quick.")
        return Outline(command, request, settings)

    from harness.suites.recipe import load_suite

    recipe = load_suite(suite).with_datasets(request.datasets)
    if is_linear := recipe.recipe.probing == "linear":
        reason = "trained probes; linear ones have no seed and no learning rate"
        _refuse(request, ("seeds", "sweep"), reason, "Leave it out, or use --suite quick.")
    tasks = recipe.chosen_tasks(request.task_names) if request.task_names else []
    recipe = recipe.with_descriptions(
        recipe.chosen_tasks(tasks), request.column, request.audio_root
    )
    bfloat16 = is_linear and request.bfloat16 and request.tuned_kernels
    settings = settings.model_copy(
        update={"suite": recipe.name, "tasks": tasks, "bfloat16": bfloat16}
    )
    anchors = read_anchors(user_path(request.anchors)) if request.anchors else None
    return Outline(command, request, settings, recipe, anchors)


def with_inputs(outline: Outline, store: Store) -> Plan:
    request, recipe = outline.request, outline.recipe
    if recipe is None:
        wanted = outline.settings.extract or request.audio or "librispeech" in request.corpora
        return Plan.of(outline, if_reachable(profiled_audio, outline, store) if wanted else None)
    suite = if_reachable(partial(prepared_suite, recipe), outline, store)
    if request.audio:
        return Plan.of(outline, profiled_audio(outline, store), suite)
    # A suite needs only its own data. The 32 recordings are used if they happen to be at hand.
    audio = None
    with suppress(HarnessError), offline("a suite does not need it"):
        audio = profiled_audio(outline, store)
    extract = outline.settings.extract and audio is not None and recipe.recipe.probing != "linear"
    return Plan.of(outline.with_settings(extract=extract), audio, suite)


def if_reachable(
    get: Callable[[Outline, Store], T], outline: Outline, store: Store
) -> T | UnreachableError:
    try:
        return get(outline, store)
    except UnreachableError as error:
        if outline.request.strict:
            raise
        return error


def prepared_suite(recipe: Suite, outline: Outline, store: Store) -> PreparedSuite:
    from harness.suites.prepare import prepare_suite

    suite = prepare_suite(
        store, recipe, outline.request.corpora, outline.settings, outline.request.by
    )
    if outline.anchors:
        outline.anchors.require_protocol(suite.protocol)
        outline.anchors.require_metrics(scored_metrics(suite.records))
    return suite


def profiled_audio(outline: Outline, store: Store) -> ProfiledAudio:
    from harness.corpora.profiling_audio import own_audio, standard_audio

    if folder := outline.request.audio:
        return own_audio(store, user_path(folder), named=outline.settings.include_private)
    return standard_audio(store, outline.request.corpora)


def _refuse(request: Request, options: tuple[str, ...], reason: str, remedy: str) -> None:
    for option in options:
        if getattr(request, option) not in (getattr(Request, option), [], ()):
            raise InputError(f"{flag(option)} is for {reason}.", remedy)
