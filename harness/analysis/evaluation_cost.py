"""What the evaluation itself cost, in MACs, and what full SUPERB would for the same model."""

from collections.abc import Mapping

from harness.results.cost import Cost
from harness.results.quality import EvaluationCost, TrainedProbe
from harness.results.tasks import TaskRecord
from harness.tasks.benchmark import PAPER_TASKS, paper_task_of

FORMULA = (
    "Summed over the probed tasks: this evaluation = extracted utterances x U + trials x training "
    "examples x 3D; full SUPERB = its training examples x (U + 3D'). U, D and D' are the forward "
    "MACs of the upstream, the probe's head and full SUPERB's head on an average profiled "
    "utterance. A backward pass counts as two forward passes. The heads' dev and test passes are "
    "left out, and full SUPERB is charged one trial."
)

FORWARD_AND_BACKWARD = 3


def evaluation_cost(
    cost: Cost, probes: Mapping[str, TrainedProbe], tasks: Mapping[str, TaskRecord]
) -> EvaluationCost | None:
    """For trained probes. Each task is charged the head of the paper's task of its kind."""
    heads = [
        (like, each) for task, each in probes.items() if (like := paper_task_of(tasks[task].kind))
    ]
    if not heads:
        return None
    extractions = {probe.extraction: probe.extracted_utterances for probe in probes.values()}
    mini, full = sum(extractions.values()) * cost.upstream_macs, 0
    for task, probe in heads:
        training = probe.training
        examples = (
            len(probe.trials) * training.updates * training.batch_size * training.accumulation
        )
        full_head = sum(utterance.full_downstream_macs[task] for utterance in cost.utterances)
        mini += examples * FORWARD_AND_BACKWARD * cost.downstream_macs[task]
        full += PAPER_TASKS[task].superb_examples * (
            cost.upstream_macs + FORWARD_AND_BACKWARD * full_head
        )
    profiled = len(cost.utterances)
    return EvaluationCost(mini_macs=mini // profiled, full_macs=full // profiled)
