"""What the evaluation itself cost, in MACs, and what full SUPERB would for the same model."""

from collections.abc import Mapping

from harness.results.cost import Cost
from harness.results.quality import EvaluationCost, Probe

FORMULA = (
    "Summed over the probed tasks: this evaluation = extracted utterances x U + trials x training "
    "examples x 3D; full SUPERB = its training examples x (U + 3D'). U, D and D' are the forward "
    "MACs of the upstream, the probe's head and full SUPERB's head on an average profiled "
    "utterance. A backward pass counts as two forward passes. The heads' dev and test passes are "
    "left out, and full SUPERB is charged one trial."
)

# Updates x utterances in each, as s3prl's recipes train by default.
FULL_SUPERB_EXAMPLES: dict[str, int] = {
    "asr": 200_000 * 16,
    "sid": 200_000 * 32,
    "se": 150_000 * 8,
    "ss": 150_000 * 8,
}
FORWARD_AND_BACKWARD = 3


def evaluation_cost(cost: Cost, probes: Mapping[str, Probe]) -> EvaluationCost:
    extractions = {probe.extraction: probe.extracted_utterances for probe in probes.values()}
    mini, full = sum(extractions.values()) * cost.upstream_macs, 0
    for task, probe in probes.items():
        training = probe.training
        examples = (
            len(probe.trials) * training.updates * training.batch_size * training.accumulation
        )
        full_head = sum(utterance.full_downstream_macs[task] for utterance in cost.utterances)
        mini += examples * FORWARD_AND_BACKWARD * cost.downstream_macs[task]
        full += FULL_SUPERB_EXAMPLES[task] * (cost.upstream_macs + FORWARD_AND_BACKWARD * full_head)
    profiled = len(cost.utterances)
    return EvaluationCost(mini_macs=mini // profiled, full_macs=full // profiled)
