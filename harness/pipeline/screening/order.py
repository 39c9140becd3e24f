"""The order in which a screening lists its checkpoints."""

from collections.abc import Sequence

from harness.analysis.places import places
from harness.pipeline.evaluation import Evaluation, Outcome
from harness.pipeline.gather import gather
from harness.pipeline.plan import Plan
from harness.pipeline.resolution import Rejected


def ranked(outcomes: Sequence[Outcome], plan: Plan) -> list[Outcome]:
    """The checkpoints from best to worst, then the dropped, FBANK, and what could not run."""
    evaluations = [each for each in outcomes if isinstance(each, Evaluation)]
    field = {each.name: each for each in evaluations if each.screening and each.is_in_the_running}
    order = places(gather(evaluations, plan), field)
    for name, place in order.items():
        field[name].note_screening(position=place)
    # The later one was dropped, the better it did.
    rest = sorted(
        (each for each in evaluations if each.name not in field),
        key=lambda each: (each.screening is None, -len(each.probes), each.name),
    )
    rejected = [each for each in outcomes if isinstance(each, Rejected)]
    return [*map(field.__getitem__, order), *rest, *rejected]
