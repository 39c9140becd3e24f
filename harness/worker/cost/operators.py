"""What counting needs to know about each of the dispatcher's operators."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache

import torch
from torch import Tag, Tensor
from torch._ops import OpOverload

from harness.worker.cost.free_operators import AXIS_PRESERVING, FREE, NORMS
from harness.worker.cost.operator_formulas import COMPLEX_CONVOLUTIONS, FORMULAS, Formula

COMPOSITE = torch._C.DispatchKey.CompositeImplicitAutograd

_UNDECLARED_VIEWS = ("aten::_unsafe_view", "aten::unsafe_split", "aten::unsafe_split_with_sizes")
# Registered as composites, yet they do their own arithmetic.
_OPAQUE = ("aten::fbgemm_", "aten::quantized_", "aten::_wrapped_", "aten::_thnn_")


@dataclass(frozen=True, eq=False)
class Operator:
    run: OpOverload
    # Without its overload, and the same for the in-place form: "aten::add".
    name: str
    # It only calls other operators, which are counted in its place.
    composite: bool
    view: bool
    in_place: bool
    # It writes to an argument.
    mutable: bool
    free: bool
    axis_preserving: bool
    # The values of an argument may set the output's shape, or come back as a Python number.
    reads_values: bool
    formula: Formula | None


@cache
def describe(operator: OpOverload) -> Operator:
    full_name = operator._schema.name
    in_place = full_name.endswith("_") and not full_name.endswith("__")
    name = full_name.removesuffix("_") if in_place else full_name
    tags = set(operator.tags)
    view = operator.is_view or Tag.inplace_view in tags or name in _UNDECLARED_VIEWS
    tagged_free = bool(tags & {Tag.pointwise, Tag.reduction}) and operator.namespace == "aten"
    return Operator(
        run=operator,
        name=name,
        composite=_is_composite(operator, name),
        view=view,
        in_place=in_place,
        mutable=operator._schema.is_mutable,
        free=view or tagged_free or Tag.view_copy in tags or name in FREE,
        axis_preserving=tagged_free or name in AXIS_PRESERVING,
        reads_values=bool(tags & {Tag.dynamic_output_shape, Tag.data_dependent_output})
        or name in ("aten::_pack_padded_sequence", "aten::_unique"),
        formula=FORMULAS.get(name) or COMPLEX_CONVOLUTIONS.get(name),
    )


def _is_composite(operator: OpOverload, name: str) -> bool:
    # An extension's kernel is registered as a composite unless its author says otherwise.
    if operator.namespace != "aten" or name.startswith(_OPAQUE):
        return False
    # Taken apart, one_hot would seem to read values, though it only checks their range.
    if name in FORMULAS or name in NORMS or name == "aten::one_hot":
        return False
    return torch._C._dispatch_has_kernel_for_dispatch_key(operator.name(), COMPOSITE)


def tensors_in(values: Iterable[object]) -> list[Tensor]:
    found = []
    for value in values:
        if isinstance(value, Tensor):
            found.append(value)
        elif isinstance(value, list | tuple):
            found += tensors_in(value)
    return found


def strided(tensors: Iterable[Tensor]) -> list[Tensor]:
    """Those that have a storage."""
    return [each for each in tensors if each.layout is torch.strided]
