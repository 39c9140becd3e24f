"""The second count: the MACs of an operator that the dispatcher ran, from what it produced.

Composite operators are taken apart before they get here. Attention and recurrent layers are not,
because their parts differ from one device to the next.
"""

from collections.abc import Callable, Sequence
from math import prod
from typing import Any

import numpy as np
from torch import ScriptObject, Tensor

from harness.worker.cost.packed import packed_among, packed_weights

# An operator's positional arguments, as its schema lists them.
Arguments = Sequence[Any]
# Given the arguments and the first output.
Formula = Callable[[Arguments, Tensor], int]


def _product(arguments: Arguments, output: Tensor) -> int:
    return int(output.numel() * arguments[0].shape[-1])


def _added_product(arguments: Arguments, output: Tensor) -> int:
    return _product(arguments[1:], output)


def _summed_products(arguments: Arguments, output: Tensor) -> int:
    return len(arguments[1]) * _added_product(arguments, output)


def _pair_by_pair(arguments: Arguments, output: Tensor) -> int:
    return prod(np.broadcast_shapes(arguments[0].shape, arguments[1].shape))


def _over_axes(arguments: Arguments, output: Tensor) -> int:
    return int(output.numel() * prod(arguments[0].shape[axis] for axis in arguments[2]))


def _weighted_bags(arguments: Arguments, output: Tensor) -> int:
    """Without a weight for each index, the rows are only added up."""
    weighted = len(arguments) > 6 and arguments[6] is not None
    return int(arguments[1].numel() * output.shape[-1]) if weighted else 0


def _sliding(signal: Tensor, weight: Tensor, output: Tensor, transposed: bool) -> int:
    """Each output value takes in one filter. Transposed, each input value spreads over one."""
    return (signal if transposed else output).numel() * weight.shape[1:].numel()


def _convolution(arguments: Arguments, output: Tensor) -> int:
    return _sliding(arguments[0], arguments[1], output, transposed=arguments[6])


def _quantised_convolution(arguments: Arguments, output: Tensor) -> int:
    packed = packed_among(arguments)
    return _sliding(arguments[0], packed_weights(packed)[0], output, packed.transpose())


def _time_major_convolution(arguments: Arguments, output: Tensor) -> int:
    return int(output.numel() * arguments[1].shape[:2].numel())


def _bilinear(arguments: Arguments, output: Tensor) -> int:
    return int(output.numel() * (arguments[0].shape[-1] + 1) * arguments[1].shape[-1])


def _attention(arguments: Arguments, output: Tensor) -> int:
    *_, keys, key_width = arguments[1].shape
    return int(output.shape[:-1].numel() * keys * (key_width + output.shape[-1]))


def _fused_attention(arguments: Arguments, output: Tensor) -> int:
    """Queries, keys and values have one shape here."""
    *_, frames, width = output.shape
    return output.numel() * (4 * width + 2 * frames)


def _fused_block(arguments: Arguments, output: Tensor) -> int:
    return _fused_attention(arguments, output) + 2 * output.numel() * len(arguments[14])


def _every_matrix_each_step(weights: Arguments, output: Tensor) -> int:
    tensors = [
        tensor
        for each in weights
        for tensor in (packed_weights(each) if isinstance(each, ScriptObject) else [each])
    ]
    return output.shape[:-1].numel() * sum(each.numel() for each in tensors if each.dim() == 2)


def _recurrent(arguments: Arguments, output: Tensor) -> int:
    *_, weights = (each for each in arguments if isinstance(each, list))
    return _every_matrix_each_step(weights, output)


def _quantised_cell(arguments: Arguments, output: Tensor) -> int:
    return _every_matrix_each_step(arguments[2:4], output)


def _all(namespace: str, names: str, formula: Formula) -> dict[str, Formula]:
    return {f"{namespace}::{name}": formula for name in names.split()}


FORMULAS: dict[str, Formula] = {
    **_all("aten", "mm bmm mv dot vdot _int_mm", _product),
    **_all("aten", "_scaled_mm _weight_int8pack_mm _weight_int4pack_mm_for_cpu", _product),
    **_all("aten", "addmm baddbmm addmv _addmm_activation", _added_product),
    # A distance takes one MAC for each pair of numbers that it compares, whatever its norm.
    **_all("aten", "cdist _cdist_forward _euclidean_dist pdist _pdist_forward", _product),
    **_all("aten", "linalg_vecdot cosine_similarity pairwise_distance dist", _pair_by_pair),
    "aten::cosine_embedding_loss": _pair_by_pair,
    "aten::tensordot": _over_axes,
    **_all("aten", "_embedding_bag _embedding_bag_forward_only", _weighted_bags),
    **_all("quantized", "embedding_bag_byte embedding_bag_4bit", _weighted_bags),
    **_all(
        "bitsandbytes",
        "gemm_4bit gemv_4bit int8_linear_matmul int8_scaled_mm int8_mixed_scaled_mm",
        _product,
    ),
    "aten::addbmm": _summed_products,
    **_all("aten", "convolution _convolution", _convolution),
    "aten::conv_tbc": _time_major_convolution,
    "aten::bilinear": _bilinear,
    "aten::scaled_dot_product_attention": _attention,
    "aten::_scaled_dot_product_flash_attention_for_cpu": _attention,
    "aten::_native_multi_head_attention": _fused_attention,
    "aten::_transformer_encoder_layer_fwd": _fused_block,
    **_all("aten", "lstm gru rnn_tanh rnn_relu quantized_lstm quantized_gru", _recurrent),
    **_all(
        "quantized",
        """linear linear_relu linear_leaky_relu linear_tanh matmul
        linear_dynamic linear_relu_dynamic linear_dynamic_fp16 linear_relu_dynamic_fp16""",
        _product,
    ),
    **{
        f"quantized::conv{form.format(n)}": _quantised_convolution
        for n in (1, 2, 3)
        for form in ("{}d", "{}d_relu", "{}d_dynamic", "_transpose{}d", "_transpose{}d_dynamic")
    },
    **{
        f"quantized::quantized_{kind}_cell_dynamic": _quantised_cell
        for kind in ("lstm", "gru", "rnn_tanh", "rnn_relu")
    },
}

# On real tensors these are composites.
COMPLEX_CONVOLUTIONS: dict[str, Formula] = {
    **_all("aten", "conv1d conv2d conv3d", lambda a, out: _sliding(a[0], a[1], out, False)),
    **{
        f"aten::conv_transpose{n}d": lambda a, out: _sliding(a[0], a[1], out, True)
        for n in (1, 2, 3)
    },
}
