"""Total, used and non-zero parameters, by module."""

from collections import defaultdict

from torch import nn

from harness.contract.cost import ParameterCount
from harness.worker.cost.module_groups import module_groups
from harness.worker.cost.weights import Weight


def count_parameters(
    model: nn.Module, weights: list[Weight], *, has_weights: bool
) -> dict[str, ParameterCount]:
    groups = module_groups(model)
    grouped = defaultdict[str, list[Weight]](list)
    for weight in weights:
        grouped[groups[weight.path]].append(weight)
    return {
        group: ParameterCount(
            total=sum(each.size for each in members),
            used=sum(each.size for each in members if each.used),
            nonzero=sum(each.nonzero() for each in members) if has_weights else None,
        )
        for group, members in grouped.items()
    }
