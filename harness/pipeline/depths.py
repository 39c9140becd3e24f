"""Lets the cuts of one model share the extraction of the deepest."""

from harness.pipeline.evaluation import Evaluation
from harness.pipeline.plan import Plan
from harness.store.entries import Store


def share_the_deepest(evaluations: list[Evaluation]) -> None:
    """A cut model whose states are the first of a deeper cut's needs no extraction of its own."""
    cuts = [e for e in evaluations if e.model.spec.depth and e.profile and e.loadings[0].is_prefix]

    def whole(evaluation: Evaluation) -> object:
        model = evaluation.model
        return model.spec.model_dump(exclude={"depth"}), model.manifest.task_options

    for each in cuts:
        alike = [other for other in cuts if whole(other) == whole(each)]
        each.extracted_depth = max(other.model.spec.depth or 0 for other in alike)
        each.sharing_cuts = sorted({other.profile.layers for other in alike if other.profile})


def evict_shared(evaluations: list[Evaluation], plan: Plan, store: Store) -> None:
    """No cut evicts such features itself, as it cannot know that it is their last user."""
    for each in evaluations:
        if plan.request.evict and each.extracted_depth:
            extracted = {job.key for job in each.jobs if job.label.startswith("extract-")}
            for key in extracted | {probe.extraction for probe in each.probes.values()}:
                store.remove("extract", key)
