"""Checks and gathers every input that a run's models share, so that jobs need no network."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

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
    from harness.suites.prepare import PreparedSuite
    from harness.suites.recipe import Suite

LINEAR_SUITE = "linear"


@dataclass(frozen=True)
class Plan:
    """What all the models of a run share. `outline` starts it, and `with_inputs` completes it."""

    # As the run records it.
    command: list[str]
    request: Request
    settings: Settings
    # None for cost alone.
    recipe: Suite | None = None
    anchors: SavedAnchors | None = None
    utterances: UtteranceSet = field(default_factory=standard_lengths)
    audio: Input | None = None
    why_no_audio: UnreachableError | None = None
    suite: PreparedSuite | None = None
    why_no_suite: UnreachableError | None = None
    probes_family: Family = field(default_factory=lambda: Family.bundled("probes"))

    @property
    def needs_weights(self) -> bool:
        return self.settings.extract or self.recipe is not None

    def with_settings(self, **changes: object) -> Plan:
        return replace(self, settings=self.settings.model_copy(update=changes))


def outline(verb: str, request: Request, asked: Request | ReproduceRequest | None = None) -> Plan:
    """All that can be checked at once. `asked` is what the user wrote, if that was changed."""
    command = public_command(asked or request, verb)
    suite = str(
        request.suite or (LINEAR_SUITE if request.dataset or verb == "screen" else COST_SUITE)
    )
    _ = request.corpora  # A mistyped folder is an error even if this run would not read it.
    chosen = {name: getattr(request, name) for name in Settings.model_fields.keys() & vars(request)}
    for_cost = {"suite": COST_SUITE, "tasks": [], "extract": verb == "run", "bfloat16": False}
    settings = Settings(**chosen | for_cost)
    if suite.lower() == COST_SUITE:
        for_probes = ("dataset", "tasks", "seeds", "sweep", "fraction", "anchors")
        _refuse(request, ("column", "audio_root"), "a dataset", "Add --dataset NAME=PATH.")
        _refuse(request, for_probes, "probes, and suite cost has none", "Add --suite quick.")
        return Plan(command, request, settings)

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
    return Plan(command, request, settings, recipe, anchors)


def with_inputs(plan: Plan, store: Store) -> Plan:
    if plan.recipe is None:
        wanted = plan.settings.extract or "librispeech" in plan.request.corpora
        return with_profiled_audio(plan, store) if wanted or plan.request.audio else plan
    is_linear = plan.recipe.recipe.probing == "linear"
    plan = with_suite(plan, store)
    if plan.request.audio:
        return with_profiled_audio(plan, store)
    # A suite needs only its own data. The 32 recordings are used if they happen to be at hand.
    with suppress(HarnessError), offline("a suite does not need it"):
        plan = with_profiled_audio(plan, store)
    extract = plan.settings.extract and plan.audio is not None and not is_linear
    return plan.with_settings(extract=extract)


def with_suite(plan: Plan, store: Store) -> Plan:
    from harness.suites.prepare import prepare_suite

    assert plan.recipe is not None
    try:
        suite = prepare_suite(store, plan.recipe, plan.request.corpora, plan.settings)
    except UnreachableError as error:
        if plan.request.strict:
            raise
        return replace(plan, why_no_suite=error)
    if plan.anchors:
        plan.anchors.require_protocol(suite.protocol)
        plan.anchors.require_metrics(scored_metrics(suite.records))
    return replace(plan, suite=suite)


def with_profiled_audio(plan: Plan, store: Store) -> Plan:
    from harness.corpora.profiling_audio import own_audio, standard_audio

    request = plan.request
    try:
        utterances, audio = (
            own_audio(store, user_path(request.audio))
            if request.audio
            else standard_audio(store, request.corpora)
        )
    except UnreachableError as error:
        if request.strict:
            raise
        return replace(plan, why_no_audio=error)
    return replace(plan, utterances=utterances, audio=audio)


def _refuse(request: Request, options: tuple[str, ...], reason: str, remedy: str) -> None:
    for option in options:
        if getattr(request, option) not in (getattr(Request, option), [], ()):
            raise InputError(f"{flag(option)} is for {reason}.", remedy)
