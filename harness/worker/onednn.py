"""Matrix products through oneDNN: torch uses MKL, which on AMD processors is under half as fast."""

import torch
from torch import Tensor

HAS_ONEDNN = torch.backends.mkldnn.is_available()


def linear(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """x @ weight.T + bias, in float32 and with no gradient. `weight` is dense or its transpose."""
    if not (HAS_ONEDNN and x.is_cpu):
        return torch.nn.functional.linear(x, weight, bias)
    result: Tensor = torch.ops.mkldnn._linear_pointwise.default(x, weight, bias, "none", [], "")
    return result
