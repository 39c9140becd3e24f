"""A frozen model's matrix products on a CPU, in float32 or with its large weights in bfloat16."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

import torch
from torch import Tensor, nn

from harness.worker.onednn import linear

# A smaller weight stays in the processor's cache, and its products are a small part of the work.
_LARGE_VALUES = 2**16

_plain_linear = torch.nn.functional.linear
_in_bfloat16 = False


def is_large(weight: Tensor) -> bool:
    """A weight that is computed anew in each pass can be neither kept nor shared."""
    return isinstance(weight, nn.Parameter) and weight.numel() >= _LARGE_VALUES


def product(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """x @ weight.T + bias, from and to float32."""
    if not (_in_bfloat16 and is_large(weight)):
        return linear(x, weight.contiguous(), bias)
    rounded = x.to(torch.bfloat16, memory_format=torch.contiguous_format)
    result = _plain_linear(rounded, _rounded(weight)).float()
    return result if bias is None else result.add_(bias)


@contextmanager
def in_bfloat16() -> Iterator[None]:
    global _in_bfloat16
    _in_bfloat16 = True
    try:
        yield
    finally:
        _in_bfloat16 = False
        _rounded.cache_clear()


@cache
def _rounded(weight: Tensor) -> Tensor:
    return weight.detach().bfloat16()
