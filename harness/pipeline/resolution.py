"""From the targets of a request to the models of its run. One that cannot run stops no other."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from harness.analysis.published import published_cost
from harness.basics.bundled import MANIFESTS
from harness.basics.paths import user_path
from harness.errors import HarnessError, InputError, explained
from harness.fetch.network import without_secrets
from harness.models.model import Model, resolve
from harness.models.targets import (
    Target,
    bundled_manifests,
    expand_target,
    missing_file,
    read_target,
    with_distinct_names,
)
from harness.models.unpadded import may_be_unpadded, named_if_unpadded
from harness.models.zero_point import is_zero_point, zero_point
from harness.pipeline.plan import Outline, Plan
from harness.pipeline.privacy import refuse_published_secrets
from harness.pipeline.request import Request
from harness.store.entries import Store


@dataclass(frozen=True)
class Rejected:
    name: str
    error: HarnessError


def expanded(request: Request) -> list[str]:
    """A folder of checkpoints stands for them all."""
    return [each for typed in request.typed_targets for each in expand_target(typed)]


def read_targets(request: Request, typed: list[str]) -> list[Target | Rejected]:
    fields: dict[str, object] = (
        {} if request.normalize is None else {"normalize": request.normalize}
    )
    if request.checkpoint:
        checkpoint = user_path(request.checkpoint)
        if len(typed) > 1:
            raise InputError("--checkpoint belongs to one target.", "Name the files as targets.")
        if not checkpoint.exists():
            raise missing_file(checkpoint, "--checkpoint")
        fields |= {"checkpoint": str(checkpoint.absolute()), "random_weights": False}
        # What a bundled manifest says is of other weights, and must not win over this file's word.
        if (
            typed[0].lower() in bundled_manifests()
            or user_path(typed[0]).resolve().parent == MANIFESTS
        ):
            fields["normalize"] = request.normalize
    found: list[Target | Rejected] = []
    for number, each in enumerate(typed, 1):
        try:
            target = read_target(each)
            if request.unpadded and _pads(target.with_fields(**fields)):
                target = target.with_fields(unpadded=True)
            found.append(named_if_unpadded(target))
        except (HarnessError, OSError) as error:
            # It has no name of its own, and its file's may be another target's too.
            name = f"{Path(without_secrets(each)).name} (target {number})"
            name = name.encode(errors="replace").decode()
            found.append(Rejected(name, explained(error)))
    targets = [each for each in found if isinstance(each, Target)]
    if request.unpadded and targets and not any(each.manifest.unpadded for each in targets):
        raise_all([each.error for each in found if isinstance(each, Rejected)])
        raise InputError(
            "--unpadded is for Whisper's encoder and those like it, and no target is one.",
            "Leave it out.",
        )
    named = map(named_if_unpadded, with_distinct_names(targets))
    return [
        cut
        for each in found
        for cut in (
            _at_depths(next(named).with_fields(**fields), request.depths)
            if isinstance(each, Target)
            else [each]
        )
    ]


def _pads(target: Target) -> bool:
    # Another family's checkpoint may have to be downloaded before it can be resolved.
    if target.manifest.family.lower() != "transformers" or target.manifest.adapter:
        return False
    return may_be_unpadded(resolve(target, Store.default(), weights=False).spec)


def _at_depths(target: Target, depths: list[int]) -> list[Target]:
    if not depths or is_zero_point(target.manifest):
        return [target]
    name = target.manifest.name
    cut = replace(target, cut_from=name)
    return [cut.with_fields(name=f"{name[:180]} (depth {n})", depth=n) for n in depths]


def resolved(target: Target | Rejected, plan: Outline, store: Store) -> Model | Rejected:
    if isinstance(target, Rejected):
        return target
    try:
        _check_leaderboard_row(target)
        model = resolve(target, store, weights=plan.needs_weights)
        refuse_published_secrets(model)
        if plan.request.strict and model.unreachable:
            raise model.unreachable
    except (HarnessError, OSError) as error:
        return Rejected(target.manifest.name, explained(error))
    return model


def resolve_targets(plan: Outline, store: Store) -> list[Model | Rejected]:
    if not (typed := expanded(plan.request)):
        raise InputError(
            f"There is no checkpoint in {', '.join(plan.request.typed_targets)}.",
            "Check the path. `harness screen FOLDER --watch` waits for checkpoints to appear.",
        )
    models = [resolved(each, plan, store) for each in read_targets(plan.request, typed)]
    if not any(isinstance(each, Model) for each in models):
        raise_all([each.error for each in models if isinstance(each, Rejected)])
    return models


def baseline(models: Sequence[Model | Rejected], plan: Plan, store: Store) -> list[Model]:
    """The score measures every model against FBANK, so probes bring it along."""
    given = any(isinstance(each, Model) and is_zero_point(each.manifest) for each in models)
    if given or not plan.tasks:
        return []
    target, taken = zero_point(), {model.name.casefold() for model in models}
    while target.manifest.name.casefold() in taken:
        target = target.with_fields(name=f"{target.manifest.name} (baseline)")
    return [resolve(target, store, weights=True)]


def combined(errors: Sequence[HarnessError], heading: str = "") -> HarnessError:
    if len(errors) == 1 and not heading:
        return errors[0]
    worst = max(errors, key=lambda error: error.exit_status)
    lines = dict.fromkeys(map(str, errors))
    return type(worst)("\n  ".join([heading, *lines]) if heading else "\n".join(lines))


def raise_all(errors: Sequence[HarnessError], heading: str = "") -> None:
    if errors:
        raise combined(errors, heading)


def _check_leaderboard_row(target: Target) -> None:
    try:
        if target.manifest.published:
            published_cost(target.manifest.published)
    except InputError as error:
        raise InputError(f"{target.where('published')}: {error.cause}", error.remedy) from error
