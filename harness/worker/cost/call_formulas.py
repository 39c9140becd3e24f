"""What DeepSpeed is told: the MACs of a Python call to torch, from its arguments alone.

DeepSpeed's own formulas serve wherever it has one, on arguments put in the form that it expects.
Nothing here is shared with operator_formulas, which checks it.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, partial
from math import prod
from typing import Any

import numpy as np
from torch import ScriptObject, Tensor

from harness.worker.cost.attention_call import AttentionCall
from harness.worker.cost.contractions import einsum_macs, multi_dot_macs, tensordot_macs
from harness.worker.cost.deepspeed_count import flops_profiler
from harness.worker.cost.packed import packed_among, packed_weight_shape, packed_weights

Formula = Callable[..., int]
Sizes = int | Sequence[int]


@dataclass
class _Shaped:
    """All that DeepSpeed's formulas need of a tensor."""

    shape: tuple[int, ...]

    def numel(self) -> int:
        return prod(self.shape)


def _deepspeed(formula: str, *arguments: object) -> int:
    _, macs = getattr(flops_profiler(), f"_{formula}_flops_compute")(*arguments)
    return int(macs)


def _linear(input: Tensor, weight: Tensor, bias: object = None) -> int:
    return _deepspeed("linear", input, weight if weight.dim() == 2 else _Shaped((1,)))


def _product(left: Tensor, right: Tensor) -> int:
    batch = np.broadcast_shapes(left.shape[:-2], right.shape[:-2])
    columns = right.shape[-1] if right.dim() > 1 else 1
    return _deepspeed("matmul", _Shaped((*batch, *left.shape[-2:])), _Shaped((columns,)))


def _product_of_last_two(*arguments: object, out: object = None, **named: object) -> int:
    *_, left, right = (each for each in (*arguments, *named.values()) if isinstance(each, Tensor))
    return _product(left, right)


def _per_axis(sizes: Sizes, weight: Tensor) -> tuple[int, ...]:
    return tuple(np.broadcast_to(sizes, weight.dim() - 2).tolist())


def _batched(input: Tensor, weight: Tensor) -> _Shaped:
    return _Shaped((1,) * (weight.dim() - input.dim()) + tuple(input.shape))


def _convolution(
    input: Tensor,
    weight: Tensor,
    bias: object = None,
    stride: Sizes = 1,
    padding: Sizes | str = 0,
    dilation: Sizes = 1,
    groups: int = 1,
) -> int:
    if padding == "same":
        # DeepSpeed rounds an odd padding down, and so loses a position.
        padding, dilation = 0, 0
    elif isinstance(padding, str):
        padding = 0
    geometry = (_per_axis(sizes, weight) for sizes in (stride, padding, dilation))
    return _deepspeed("conv", _batched(input, weight), weight, None, *geometry, groups)


def _transposed_convolution(input: Tensor, weight: Tensor, *_: object, **__: object) -> int:
    return _deepspeed("conv_trans", _batched(input, weight), weight)


def _either_convolution(input: Tensor, weight: Tensor, bias: object, *geometry: Any) -> int:
    stride, padding, dilation, transposed, _, groups = geometry[:6]
    if transposed:
        return _transposed_convolution(input, weight)
    return _convolution(input, weight, bias, stride, padding, dilation, groups)


def _time_major_convolution(input: Tensor, weight: Tensor, bias: object, pad: int = 0) -> int:
    return _convolution(input.permute(1, 2, 0), weight.permute(2, 1, 0), padding=pad)


def _bilinear(input1: Tensor, input2: Tensor, weight: Tensor, bias: object = None) -> int:
    outputs, _, second = weight.shape
    return (input1.numel() * second + input2.numel()) * outputs


def _attention(query: Tensor, key: Tensor, value: Tensor, *_: object, **named: object) -> int:
    # Grouped queries share keys and values, but each head still does its own products.
    own = -3 if named.get("enable_gqa") else -2
    batch = np.broadcast_shapes(*(each.shape[:own] for each in (query, key, value)))
    return _deepspeed("attn", _Shaped((*batch, *query.shape[own:])), key, value)


def _recurrent(gates: int, input: Tensor, *arguments: Any, **_: object) -> int:
    """`torch.lstm` and its kin, from the layer's dimensions."""
    packed = not isinstance(arguments[2], bool)
    state, layers, bidirectional = (arguments[packed + place] for place in (0, 3, 6))
    states = state if isinstance(state, Sequence) else [state]
    emitted, hidden = states[0].shape[-1], states[-1].shape[-1]
    directions = 2 if bidirectional else 1
    widths = [input.shape[-1]] + [directions * emitted] * (layers - 1)
    projection = hidden * emitted if emitted != hidden else 0
    step = sum(gates * hidden * (width + emitted) + projection for width in widths)
    return int(prod(input.shape[:-1]) * directions * step)


def _cell(gates: int, input: Tensor, state: Tensor | Sequence[Tensor], *_: object) -> int:
    hidden = (state if isinstance(state, Tensor) else state[0]).shape[-1]
    return len(input) * gates * hidden * (input.shape[-1] + hidden)


def _quantised_linear(input: Tensor, packed: ScriptObject, *_: object, **__: object) -> int:
    return _deepspeed("linear", input, _Shaped(packed_weight_shape(packed)))


def _quantised_convolution(input: Tensor, *arguments: object, **_: object) -> int:
    packed = packed_among(arguments)
    weight = packed_weights(packed)[0]
    # A one-dimensional convolution is packed as a two-dimensional one.
    input = input.unsqueeze(2) if input.dim() < weight.dim() else input
    if packed.transpose():
        return _transposed_convolution(input, weight)
    geometry = packed.stride(), packed.padding(), packed.dilation(), packed.groups()
    return _convolution(input, weight, None, *geometry)


_GATES = {"lstm": 4, "gru": 3, "rnn_tanh": 1, "rnn_relu": 1}
_PRODUCTS = "matmul linalg_matmul mm bmm mv dot vdot addmm addbmm baddbmm addmv int_mm"

# By name, so that functions, methods, in-place forms and torch.ops share an entry.
_FORMULAS: dict[str, Formula] = {
    "linear": _linear,
    "bilinear": _bilinear,
    **dict.fromkeys(_PRODUCTS.split(), _product_of_last_two),
    "rmatmul": lambda right, left: _product(left, right),
    "einsum": einsum_macs,
    "tensordot": tensordot_macs,
    "inner": lambda a, b: tensordot_macs(a, b, ([-1], [-1])) if a.dim() and b.dim() else 0,
    "linalg_multi_dot": multi_dot_macs,
    **{f"conv{n}d": _convolution for n in (1, 2, 3)},
    **{f"conv_transpose{n}d": _transposed_convolution for n in (1, 2, 3)},
    "convolution": _either_convolution,
    "conv_tbc": _time_major_convolution,
    "scaled_dot_product_attention": _attention,
    "multi_head_attention_forward": lambda *a, **k: AttentionCall.bind(*a, **k).macs,
    **{
        f"{form}{kind}": partial(_recurrent, gates)
        for kind, gates in _GATES.items()
        for form in ("", "quantized_")
    },
    **{
        form.format(kind): partial(_cell, gates)
        for kind, gates in _GATES.items()
        for form in ("{}_cell", "quantized_{}_cell_dynamic")
    },
}


@cache
def formula_for(function: Callable[..., object]) -> Formula | None:
    name = function.__name__.partition(".")[0].strip("_")
    if getattr(function, "__module__", None) == "torch._ops.quantized":
        if name.endswith(("pack", "unpack_fp16", "prepack_fp16")):
            return None
        if name.startswith("linear"):
            return _quantised_linear
        if name.startswith("conv"):
            return _quantised_convolution
    return _FORMULAS.get(name)
