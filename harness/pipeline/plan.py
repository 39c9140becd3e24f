"""Checks and gathers every input of a run, so that what follows needs no network."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING

from harness.analysis.published import published_cost
from harness.contract.base import Input
from harness.corpora.profiling import standard_lengths
from harness.environments.families import Family
from harness.errors import HarnessError, InputError, UnreachableError, explained
from harness.fetch.network import without_secrets
from harness.models.manifest import Manifest
from harness.models.model import Model, resolve
from harness.models.targets import (
    Target,
    bundled_manifests,
    read_manifest,
    read_target,
    with_distinct_names,
)
from harness.results.run import Settings, UtteranceSet
from harness.store.entries import Store

if TYPE_CHECKING:  # These bring in the audio libraries, which counting does without.
    from harness.suites.prepare import PreparedSuite

COST_SUITE = "cost"
ZERO_POINT = "fbank"


@dataclass(frozen=True)
class Request:
    settings: Settings
    data: Mapping[str, Path] = field(default_factory=dict)
    own_audio: Path | None = None
    strict: bool = False


@dataclass(frozen=True)
class Rejected:
    """A target that cannot run. It does not stop the others."""

    name: str
    error: HarnessError


@dataclass(frozen=True)
class Plan:
    """What all the models of a run share."""

    settings: Settings
    strict: bool
    utterances: UtteranceSet
    audio: Input | None
    why_no_audio: UnreachableError | None
    suite: PreparedSuite | None = None
    suite_text: str | None = None
    why_no_suite: UnreachableError | None = None
    probes_family: Family = field(default_factory=lambda: Family.bundled("probes"))


def needs_weights(settings: Settings) -> bool:
    return settings.extract or settings.suite != COST_SUITE


def read_targets(typed: list[str]) -> list[Target | Rejected]:
    found: list[Target | Rejected] = []
    for number, each in enumerate(typed, 1):
        try:
            found.append(read_target(each))
        except (InputError, OSError) as error:
            # It has no name of its own, and its file's may be another target's too.
            name = f"{Path(without_secrets(each)).name} (target {number})"
            found.append(Rejected(name, explained(error)))
    named = iter(with_distinct_names([each for each in found if isinstance(each, Target)]))
    return [next(named) if isinstance(each, Target) else each for each in found]


def is_zero_point(manifest: Manifest) -> bool:
    return (manifest.published or "").lower() == ZERO_POINT


def with_zero_point(
    models: list[Model | Rejected], plan: Plan, store: Store
) -> list[Model | Rejected]:
    """The score measures every model against FBANK, so probes bring it along."""
    if plan.suite is None or any(
        isinstance(m, Model) and is_zero_point(m.manifest) for m in models
    ):
        return models
    if any(model.name == ZERO_POINT for model in models):
        raise InputError(f"The name '{ZERO_POINT}' is the baseline's.", "Rename your model.")
    return [*models, resolve(read_manifest(bundled_manifests()[ZERO_POINT]), store, weights=True)]


def resolve_models(
    targets: list[Target | Rejected], request: Request, store: Store
) -> list[Model | Rejected]:
    models = [_resolve(each, request, store) for each in targets]
    require_one_usable(models)
    return models


def require_one_usable(entries: list[Target | Rejected] | list[Model | Rejected]) -> None:
    errors = [each.error for each in entries if isinstance(each, Rejected)]
    if len(errors) == len(entries):
        worst = max(errors, key=lambda error: error.exit_status)
        raise type(worst)("\n".join(map(str, errors)))


def _resolve(target: Target | Rejected, request: Request, store: Store) -> Model | Rejected:
    if isinstance(target, Rejected):
        return target
    try:
        _check_leaderboard_row(target)
        model = resolve(target, store, weights=needs_weights(request.settings))
        if request.strict and model.unreachable:
            raise model.unreachable
    except (HarnessError, OSError) as error:
        return Rejected(target.manifest.name, explained(error))
    return model


def _check_leaderboard_row(target: Target) -> None:
    try:
        if target.manifest.published:
            published_cost(target.manifest.published)
    except InputError as error:
        raise InputError(f"{target.where('published')}: {error.cause}", error.remedy) from error


def make_plan(request: Request, store: Store) -> Plan:
    settings = request.settings
    if settings.suite == COST_SUITE:
        return _plan_cost(request, store)

    from harness.suites.prepare import prepare_suite
    from harness.suites.recipe import load_suite

    recipe = load_suite(settings.suite)
    settings = settings.model_copy(update={"suite": recipe.name})
    plan = replace(
        _plan_cost(request, store),
        settings=settings,
        suite_text=recipe.text,
    )
    try:
        return replace(plan, suite=prepare_suite(store, recipe, request.data, settings))
    except UnreachableError as error:
        if request.strict:
            raise
        return replace(plan, why_no_suite=error)


def _plan_cost(request: Request, store: Store) -> Plan:
    settings = request.settings
    plan = Plan(settings, request.strict, standard_lengths(), audio=None, why_no_audio=None)
    # Counting alone downloads nothing, but a model whose work depends on values can use these.
    at_hand = request.own_audio or (settings.suite == COST_SUITE and "librispeech" in request.data)
    if not (settings.extract or at_hand):
        return plan

    try:
        utterances, audio = _profiling_audio(request, store)
    except UnreachableError as error:
        if request.strict:
            raise
        return replace(plan, why_no_audio=error)
    return replace(plan, utterances=utterances, audio=audio)


def _profiling_audio(request: Request, store: Store) -> tuple[UtteranceSet, Input]:
    from harness.corpora.profiling_audio import holds_none_of_the_32, own_audio, standard_audio

    if request.own_audio:
        return own_audio(store, request.own_audio)
    try:
        return standard_audio(store, request.data)
    except InputError:
        # The probes may have been given another part of LibriSpeech.
        given = request.data.get("librispeech")
        if request.settings.suite == COST_SUITE or not given or not holds_none_of_the_32(given):
            raise
    return standard_audio(store, {})
