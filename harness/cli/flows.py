"""The order of the steps behind each measuring command. Each returns the exit status."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from harness.analysis.anchors import SavedAnchors, read_anchors
from harness.cli.delivery import Delivery, exit_status
from harness.errors import InputError
from harness.models.model import Model
from harness.models.targets import Target
from harness.pipeline.dispatch import Dispatcher, Resources
from harness.pipeline.plan import (
    COST_SUITE,
    Plan,
    Rejected,
    Request,
    make_plan,
    needs_weights,
    resolve_models,
    with_zero_point,
)
from harness.pipeline.run import evaluate_all

if TYPE_CHECKING:  # It brings in scipy.
    from harness.pipeline.screen import Limits


def measure(
    targets: list[Target | Rejected],
    request: Request,
    resources: Resources,
    delivery: Delivery,
    *,
    anchors_file: Path | None = None,
    evict: bool = False,
) -> int:
    with resources.store.in_use():
        dispatcher = Dispatcher(resources)
        delivery.check(dispatcher.executor)
        plan, anchors, models = _prepare(targets, request, dispatcher, anchors_file)
        outcomes = evaluate_all(models, plan, dispatcher, evict=evict)
        delivery.deliver(outcomes, plan, request, dispatcher.executor, anchors)
    return exit_status(outcomes)


def screen(
    targets: list[Target | Rejected],
    request: Request,
    resources: Resources,
    delivery: Delivery,
    limits: Limits,
    *,
    rank_utterances: int,
    anchors_file: Path | None,
) -> int:
    from harness.pipeline.screen import Screen
    from harness.suites.prepare import ranking_audio
    from harness.suites.recipe import load_suite

    if request.settings.suite == COST_SUITE:
        raise InputError("Screening needs probes.", "For cost alone, use `harness profile`.")
    with resources.store.in_use():
        dispatcher = Dispatcher(resources)
        delivery.check(dispatcher.executor)
        plan, anchors, models = _prepare(targets, request, dispatcher, anchors_file)
        audio = None
        if rank_utterances:
            recipe = load_suite(request.settings.suite)
            audio = ranking_audio(
                resources.store, recipe, request.data, plan.settings, rank_utterances
            )
        outcomes = Screen(plan, dispatcher, limits).run(models, audio, anchors)
        delivery.deliver(outcomes, plan, request, dispatcher.executor, anchors)
    return exit_status(outcomes)


def _prepare(
    targets: list[Target | Rejected],
    request: Request,
    dispatcher: Dispatcher,
    anchors_file: Path | None,
) -> tuple[Plan, SavedAnchors | None, list[Model | Rejected]]:
    anchors = read_anchors(anchors_file) if anchors_file else None
    store = dispatcher.executor.store
    models = resolve_models(targets, request, store)
    if needs_weights(request.settings):
        dispatcher.confirm_gpus(next(each.family for each in models if isinstance(each, Model)))
    plan = make_plan(request, store)
    if anchors and plan.suite:
        anchors.require_protocol(plan.suite.protocol)
    return plan, anchors, with_zero_point(models, plan, store)
