"""Faster CPU kernels for the same float32 arithmetic.

Matrix products go to oneDNN, and convolutions keep their channels last, where torch would reorder
the input, the output and the weight on every call.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.nn.utils import parametrize

from harness.worker.extract.products import product
from harness.worker.extract.shared_products import shared_product
from harness.worker.onednn import HAS_ONEDNN

# Overlapping windows are copied out in blocks of this size, to stay in the processor's cache.
_WINDOW_VALUES = 2**21

_plain_linear = F.linear
_plain_conv1d = F.conv1d
_plain_group_norm = F.group_norm


@contextmanager
def fast_kernels(model: nn.Module, *, keep_layout: bool) -> Iterator[None]:
    """Swap the kernels in, and fold the model's weight norm for good.

    Fast convolutions give channel-last tensors, on which unknown code might call `view`:
    `keep_layout` leaves them out.
    """
    if not HAS_ONEDNN:
        yield
        return
    kernels: dict[str, object] = {"linear": _linear}
    if not keep_layout:
        _fold_weight_norm(model)
        kernels |= {"conv1d": _conv1d, "group_norm": _group_norm}
    plain = {name: getattr(F, name) for name in kernels}
    try:
        vars(F).update(kernels)
        yield
    finally:
        vars(F).update(plain)
        _as_matrix.cache_clear()
        _packed.cache_clear()


def _fold_weight_norm(model: nn.Module) -> None:
    for module in list(model.modules()):
        if parametrize.is_parametrized(module, "weight"):
            parametrize.remove_parametrizations(module, "weight")
        elif hasattr(module, "weight_g"):
            nn.utils.remove_weight_norm(module)


def _are_plain(*tensors: Tensor) -> bool:
    return not torch.is_autocast_enabled("cpu") and all(
        type(tensor) in (Tensor, nn.Parameter)
        and tensor.dtype == torch.float32
        and tensor.layout == torch.strided
        and not tensor.is_nested
        and tensor.numel() > 0
        for tensor in tensors
    )


def _linear(input: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    if (
        _are_plain(input, weight)
        and input.ndim > 1
        and weight.ndim == 2
        and input.shape[-1] == weight.shape[1]
        and (bias is None or (bias.shape == weight.shape[:1] and bias.is_contiguous()))
    ):
        return shared_product(input, weight, bias)
    return _plain_linear(input, weight, bias)


def _conv1d(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: int | tuple[int] = 1,
    padding: str | int | tuple[int] = 0,
    dilation: int | tuple[int] = 1,
    groups: int = 1,
) -> Tensor:
    match stride, padding, dilation:
        case (step,), (pad,), (1,) if (
            isinstance(weight, nn.Parameter)
            and input.ndim == 3
            and input.shape[2] + 2 * pad >= weight.shape[2]
        ):
            return _channel_last_conv1d(input, weight, bias, step, pad, groups)
    return _plain_conv1d(input, weight, bias, stride, padding, dilation, groups)


def _channel_last_conv1d(
    x: Tensor, weight: Tensor, bias: Tensor | None, step: int, pad: int, groups: int
) -> Tensor:
    frames = x.transpose(1, 2)
    if pad:  # Left to oneDNN, the edges would need kernels compiled for each new length.
        frames = F.pad(frames, (0, 0, pad, pad))
    frames = frames.contiguous()
    if groups == 1:
        # With channels last, the inputs of one output frame are neighbours in memory.
        channels, taps = weight.shape[1:]
        windows = frames.flatten(1).unfold(1, taps * channels, step * channels)
        blocks = windows.split(max(1, _WINDOW_VALUES // (taps * channels)), dim=1)
        outputs = [product(block, _as_matrix(weight), bias) for block in blocks]
        return (torch.cat(outputs, dim=1) if len(outputs) > 1 else outputs[0]).transpose(1, 2)
    image = frames.unsqueeze(1).permute(0, 3, 1, 2)
    result: Tensor = torch.ops.mkldnn._convolution_pointwise(
        image,
        _packed(weight, step, groups),
        bias,
        [0, 0],
        [1, step],
        [1, 1],
        groups,
        "none",
        [],
        "",
    )
    return result.squeeze(2)


@cache
def _as_matrix(weight: Tensor) -> Tensor:
    """A parameter, by which `product` knows a weight that lasts."""
    return nn.Parameter(weight.detach().transpose(1, 2).flatten(1), requires_grad=False)


@cache
def _packed(weight: Tensor, step: int, groups: int) -> Tensor:
    """The weight in the order that oneDNN's kernel reads it."""
    typical_input = [1, weight.shape[1] * groups, 1, 512]
    packed: Tensor = torch.ops.mkldnn._reorder_convolution_weight(
        weight.detach().unsqueeze(2), [0, 0], [1, step], [1, 1], groups, typical_input
    )
    return packed


def _group_norm(
    input: Tensor,
    num_groups: int,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    eps: float = 1e-5,
) -> Tensor:
    """One group per channel, without the two transposes that torch's kernel would need."""
    if input.ndim != 3 or num_groups != input.shape[1] or weight is None or bias is None:
        return _plain_group_norm(input, num_groups, weight, bias, eps)
    frames = input.transpose(1, 2)
    centred = frames - frames.mean(dim=1, keepdim=True)
    gain = weight * (centred.square().mean(dim=1, keepdim=True) + eps).rsqrt()
    return torch.addcmul(bias, centred, gain, out=centred).transpose(1, 2)
