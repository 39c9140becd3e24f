"""Counts a torch module that lives in the caller's own process."""

from dataclasses import replace
from typing import Any

from harness.analysis.cost import summarise
from harness.archive.run import Run
from harness.errors import InputError
from harness.pipeline.gather import folder_name, results_of
from harness.pipeline.plan import outline, with_inputs
from harness.pipeline.request import Request, flag
from harness.pipeline.save import saved
from harness.results.run import LIVE_RUNTIME, Build, Environment, ModelResult
from harness.store.entries import Store

_OPTIONS = ("targets", "audio", "out", "verbose", "always_save", "check")


def profile_live(module: Any, request: Request) -> Run:
    # The one way in which the host meets torch.
    from harness.worker.live.module import profile_module

    for option, value in vars(request).items():
        if option not in _OPTIONS and value != getattr(Request, option):
            raise InputError(
                f"{flag(option)} does not apply to a module that is counted where it lives.",
                "Leave it out, or name the model in a manifest.",
            )
    name = type(module).__name__
    plan = with_inputs(outline("profile", replace(request, targets=name)), Store.default())
    profile, inside = profile_module(module, plan.utterances.lengths, plan.audio)
    build = Build(runtime=LIVE_RUNTIME, family="live", environment_id="", lock_sha256=None)
    model = ModelResult(
        name=name,
        folder=folder_name(1, name),
        status="ok",
        cost=summarise(profile),
        environment=Environment(**dict(inside), **dict(build)),
    )
    return saved(Run.of(results_of([model], plan), {}), plan.request)
