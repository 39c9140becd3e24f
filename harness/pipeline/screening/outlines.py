"""What a screening asks of its first round, and of its finalists."""

from dataclasses import replace

from harness.errors import InputError
from harness.pipeline.plan import Outline, outline
from harness.pipeline.request import ScreenRequest, as_request, quantity


def first_round(request: ScreenRequest) -> Outline:
    for option in ("max_macs", "disk"):
        quantity(option, getattr(request, option))
    first = replace(request, strict=True, evict=True)
    if request.finalists:
        first = replace(first, seeds=1, sweep=False)
    elif (request.seeds > 1 or request.sweep) and not request.suite:
        # Linear probes have neither.
        first = replace(first, suite="quick", tasks=request.task_names)
    asked = outline("screen", first, request)
    if asked.recipe is None:
        raise InputError("Screening needs probes.", "For cost alone, use `harness profile`.")
    return asked.with_settings(extract=False)


def final_round(request: ScreenRequest) -> Outline:
    out = request.out and f"{str(request.out).rstrip('/')}-finalists"
    changes = {"suite": request.finalists, "tasks": request.task_names, "anchors": None, "out": out}
    asked = outline("screen", as_request(request, **changes, strict=True, evict=True), request)
    if asked.recipe is None:
        raise InputError("--finalists needs a suite with probes.", "Write --finalists quick.")
    return asked
