"""Finds a model's weights, however they are held: as parameters, packed, or in buffers."""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from harness.worker.cost.packed import is_packed, packed_weights
from harness.worker.cost.torchscript import constants, is_frozen


@dataclass(eq=False)
class Weight:
    # Of the module that holds it.
    path: str
    name: str
    tensor: Tensor
    # The hashes under which operators are given it.
    keys: set[int]
    # How many real numbers it stands for.
    size: int
    type: str
    bytes: int
    # A buffer is no weight until it has been seen to serve as one.
    confirmed: bool = True
    used: bool = False
    # torch.nn.utils.prune keeps the weight as it was, beside a mask.
    mask: Tensor | None = None

    def confirm(self, operand: Tensor) -> None:
        """`operand` is what the buffer had become when a product took it, perhaps unpacked."""
        self.confirmed = True
        bits, rest = divmod(8 * self.bytes, operand.numel() or 1)
        if self.type.startswith(("int", "uint")) and operand.numel() > self.size and not rest:
            self.size, self.type = operand.numel(), f"int{bits}"

    def nonzero(self) -> int:
        """Where values are packed in a way that only the model knows, none is taken for zero."""
        tensor = self.tensor
        if state := getattr(tensor, "quant_state", None):
            pairs = tensor.data.view(torch.uint8).flatten()
            uses = (pairs >> 4).bincount(minlength=16) + (pairs & 15).bincount(minlength=16)
            return min(self.size, int(uses[state.code != 0].sum()))
        if tensor.is_quantized or is_wrapper(tensor):
            try:
                tensor = tensor.dequantize()
            except NotImplementedError:
                return self.size
        values = tensor.detach().to_dense() if self.mask is None else tensor.detach() * self.mask
        values = torch.view_as_real(values) if values.is_complex() else values
        return int(values.bool().count_nonzero()) if values.numel() == self.size else self.size


def find_weights(model: nn.Module) -> list[Weight]:
    """A shared tensor is listed once."""
    found: dict[int, list[Weight]] = {}
    for path, module in model.named_modules():
        buffers = dict(module.named_buffers(recurse=False))
        for name, parameter in module.named_parameters(recurse=False):
            weight = as_weight(path, name, parameter)
            if name.endswith("_orig"):
                weight.mask = buffers.get(name.removesuffix("_orig") + "_mask")
            if hasattr(parameter, "CB"):  # bitsandbytes' own handle on 8-bit weights
                handles = parameter.CB, getattr(getattr(module, "state", None), "CB", None)
                weight.keys |= {hash(each) for each in handles if each is not None}
            found.setdefault(hash(parameter), [weight])
        for packed in filter(is_packed, vars(module).values()):
            found.setdefault(hash(packed), unpack(path, packed))
    for path, module in model.named_modules():
        for name, buffer in module.named_buffers(recurse=False):
            if name not in getattr(module, "_non_persistent_buffers_set", ()):
                found.setdefault(hash(buffer), [as_weight(path, name, buffer, confirmed=False)])
        for each in constants(module):
            frozen = is_frozen(module) and each.dim() > 0
            found.setdefault(hash(each), [as_weight(path, "", each, confirmed=frozen)])
    return [weight for weights in found.values() for weight in weights]


def as_weight(path: str, name: str, tensor: Tensor, *, confirmed: bool = True) -> Weight:
    parts = plain_tensors(tensor)
    main = max(parts, key=Tensor.numel)
    size, kind = tensor.numel() * (1 + tensor.is_complex()), _type_name(main.dtype)
    if main.numel() < tensor.numel() and not main.is_floating_point():
        kind = f"int{8 * _bytes(main) // size}"
    stored = sum(map(_bytes, parts))
    # bitsandbytes keeps its scales apart: one a row at 8 bits, and one a block at 4.
    if hasattr(tensor, "SCB") and kind == "int8":
        stored += 4 * len(tensor)
    elif state := getattr(tensor, "quant_state", None):
        size, kind = state.shape.numel(), state.quant_type
        stored += _bytes(state.absmax) + (_bytes(state.state2.absmax) if state.nested else 0)
    keys = set(map(hash, [tensor, *parts]))
    return Weight(path, name, tensor, keys, size, kind, stored, confirmed)


def unpack(path: str, packed: Any) -> list[Weight]:
    weights = [as_weight(path, "weight", each) for each in packed_weights(packed)]
    for weight in weights:
        weight.keys = {hash(packed)}
        # The one float type that torch packs is unpacked as float32.
        if weight.tensor.dim() > 1 and weight.tensor.is_floating_point():
            weight.type, weight.bytes = "float16", 2 * weight.size
    return weights


def is_wrapper(tensor: Any) -> bool:
    """A subclass, such as torchao's, that turns operators on itself into others on its parts."""
    return bool(tensor._python_dispatch)


def plain_tensors(tensor: Tensor) -> list[Tensor]:
    parts = vars(tensor).values() if is_wrapper(tensor) else ()
    found = [each for part in parts if isinstance(part, Tensor) for each in plain_tensors(part)]
    return found or [tensor]


def _bytes(tensor: Tensor) -> int:
    return tensor.numel() * tensor.element_size()


def _type_name(dtype: torch.dtype) -> str:
    return str(dtype).removeprefix("torch.").removeprefix("q")
