"""Outputs with an operator's shapes and types, but no values. Their memory is never touched."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from contextlib import suppress
from typing import Any

import torch
from torch import Tensor
from torch.utils._pytree import tree_map_only

from harness.worker.cost.free_operators import NORMS, full_names
from harness.worker.cost.operator_formulas import Arguments
from harness.worker.cost.operators import Operator

# In a miniature, axes up to this size keep it, so that counts of heads still divide.
_SMALL = 24

_PRODUCTS = full_names("""
    mm bmm mv addmm baddbmm _int_mm bilinear scaled_dot_product_attention
    tensordot cdist linalg_vecdot cosine_similarity pairwise_distance
""")


class Blanks:
    """Learns shapes from torch's real kernels on tiny inputs.

    Torch's meta kernels would do, but they take seconds to import and are slower to call.
    """

    def __init__(self) -> None:
        self._miniature_outputs: dict[Hashable, Any] = {}

    def make(self, operator: Operator, arguments: Arguments, named: Mapping[str, Any]) -> Any:
        """None if only running the operator will tell, or if it is going to fail."""
        with suppress(RuntimeError, IndexError):
            if rule := _RULES.get(operator.name):
                return rule(operator, arguments)
            if operator.axis_preserving or operator.name in _PRODUCTS:
                return self._from_miniature(operator, arguments, named)
        return None

    def _from_miniature(
        self, operator: Operator, arguments: Arguments, named: Mapping[str, Any]
    ) -> Any:
        """Shrink the long axes, equal sizes alike, run that, and grow the outputs back."""
        shrunk: dict[int, int] = {}

        def shrink(tensor: Tensor) -> tuple[int, ...]:
            return tuple(
                size if size <= _SMALL else shrunk.setdefault(size, _SMALL + 1 + len(shrunk))
                for size in tensor.shape
            )

        def key(value: object) -> Hashable:
            if isinstance(value, Tensor):
                return shrink(value), value.dtype
            return tuple(value) if isinstance(value, list) else (type(value), value)

        signature = (operator, *map(key, arguments), *named, *map(key, named.values()))
        if signature not in self._miniature_outputs:
            small, small_named = tree_map_only(
                Tensor, lambda each: torch.ones(shrink(each), dtype=each.dtype), (arguments, named)
            )
            self._miniature_outputs[signature] = operator.run(*small, **small_named)
        grown = {small: size for size, small in shrunk.items()}

        def grow(tensor: Tensor) -> Tensor:
            return torch.empty([grown.get(size, size) for size in tensor.shape], dtype=tensor.dtype)

        output = self._miniature_outputs[signature]
        return grow(output) if isinstance(output, Tensor) else tuple(map(grow, output))


def _norm(_: Operator, arguments: Arguments) -> Tensor:
    return torch.empty(arguments[0].shape, dtype=arguments[0].dtype)


def _empty_batch(operator: Operator, arguments: Arguments) -> Tensor:
    """A batch of none costs nothing, yet meets all of the kernel's checks."""
    batch, *rest = arguments
    output: Tensor = operator.run(batch[:0], *rest)
    return output.new_empty(len(batch), *output.shape[1:])


def _one_row(operator: Operator, arguments: Arguments) -> Tensor:
    rows, *rest = arguments
    output: Tensor = operator.run(rows.new_ones(1, rows.shape[-1]), *rest)
    return output.new_empty(*rows.shape[:-1], output.shape[-1])


def _joined(operator: Operator, arguments: Arguments) -> Tensor:
    """Joining parts cut to nothing along the axis checks the other axes and finds the type."""
    parts, axis = arguments[0], arguments[1] if arguments[1:] else 0
    if operator.name == "aten::stack":
        parts = [each.unsqueeze(axis) for each in parts]
    output = torch.cat([each.narrow(axis, 0, 0) for each in parts], axis)
    shape = list(output.shape)
    shape[axis] = sum(each.shape[axis] for each in parts)
    return output.new_empty(shape)


def _repeated(operator: Operator, arguments: Arguments) -> Tensor:
    """Repeating a single value checks the counts."""
    tensor, counts = arguments
    operator.run(tensor.new_zeros([1] * tensor.ndim), counts)
    shape = [1] * (len(counts) - tensor.ndim) + list(tensor.shape)
    output: Tensor = tensor.new_empty([size * n for size, n in zip(shape, counts, strict=True)])
    return output


def _recurrent(_: Operator, arguments: Arguments) -> tuple[Tensor, ...]:
    packed = not isinstance(arguments[3], bool)
    sequence, state, bidirectional = arguments[0], arguments[1 + packed], arguments[7 + packed]
    states = state if isinstance(state, Sequence) else [state]
    width = states[0].shape[-1] * (2 if bidirectional else 1)
    return sequence.new_empty(*sequence.shape[:-1], width), *map(torch.empty_like, states)


_RULES: dict[str, Callable[[Operator, Arguments], object]] = {
    **dict.fromkeys(NORMS, _norm),
    "aten::convolution": _empty_batch,
    "aten::cat": _joined,
    "aten::stack": _joined,
    "aten::repeat": _repeated,
    **{f"aten::{kind}": _recurrent for kind in ("lstm", "gru", "rnn_tanh", "rnn_relu")},
    **{f"quantized::linear_dynamic{kind}": _one_row for kind in ("", "_fp16")},
    **{f"bitsandbytes::{kind}_4bit": _one_row for kind in ("gemm", "gemv")},
}
