"""What a screening asks of its first round, and of its finalists."""

from dataclasses import replace

from harness.errors import InputError
from harness.pipeline.plan import Outline, outline, prepared_suite
from harness.pipeline.request import ScreenRequest, as_request, quantity
from harness.store.entries import Store
from harness.suites.recipe import Suite


def first_round(request: ScreenRequest) -> Outline:
    quantity("disk", request.disk)
    if request.watch and request.export is not None:
        raise InputError(
            "--watch never comes to a last choice to export.", "Leave one of them out."
        )
    first = replace(request, strict=True, evict=True)
    if request.finalists:
        first = replace(first, seeds=1, sweep=False)
    elif (request.seeds > 1 or request.sweep) and not request.suite:
        # Linear probes have neither.
        first = replace(first, suite="quick", tasks=request.task_names)
    asked = outline("screen", first, request)
    if asked.recipe is None:
        raise InputError("Screening needs probes.", "For cost alone, use `harness profile`.")
    probing = asked.with_settings(extract=False)
    return probing if request.task_names else _without_unproven(probing, asked.recipe)


def _without_unproven(asked: Outline, suite: Suite) -> Outline:
    """Such tasks could decide nothing, so they would only take time."""
    tasks = list(filter(suite.recipe.is_proven, suite.recipe.task_names))
    if tasks == suite.recipe.task_names:
        return asked
    proven = asked.with_settings(tasks=tasks)
    if asked.anchors:  # They hold only for all the tasks of the run that saved them.
        prepared = prepared_suite(suite, replace(proven, anchors=None), Store.default())
        return proven if prepared.protocol == asked.anchors.contents.protocol else asked
    return proven


def final_round(request: ScreenRequest) -> Outline:
    out = request.out and f"{str(request.out).rstrip('/')}-finalists"
    changes = {"suite": request.finalists, "tasks": request.task_names, "out": out}
    changes |= {"anchors": None, "predictions": None}
    asked = outline("screen", as_request(request, **changes, strict=True, evict=True), request)
    if asked.recipe is None:
        raise InputError("--finalists needs a suite with probes.", "Write --finalists quick.")
    return asked
