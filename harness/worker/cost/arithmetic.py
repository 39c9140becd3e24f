"""How operators are carried out while they are counted: in full, or not at all."""

from collections.abc import Iterable, Mapping
from typing import Any
from weakref import WeakSet

import torch
from torch import Tensor, UntypedStorage

from harness.worker.cost.free_operators import SHAPE_ONLY
from harness.worker.cost.operator_formulas import Arguments
from harness.worker.cost.operators import Operator, tensors_in
from harness.worker.cost.shape_only import Blanks


class ValuesNeededError(Exception):
    """The model read a value that was never computed, so its work may depend on that value."""


class Arithmetic:
    """Runs everything, on real values."""

    # How the model first read a value that is not real, if it has.
    value_read: str | None = None
    skipping = False

    def run(
        self,
        operator: Operator,
        arguments: Arguments,
        named: Mapping[str, Any],
        inputs: list[Tensor],
    ) -> Any:
        return operator.run(*arguments, **named)

    def stand_in(self, tensors: Iterable[Tensor]) -> None:
        """Declare that these tensors' values are not the real ones."""

    def read(self, tensors: Iterable[Tensor], how: str) -> None:
        """Called before these tensors' values leave torch."""


class StandInArithmetic(Arithmetic):
    """Follows what derives from stand-ins, and computes none of it if its shape can be had.

    Everything else, such as lengths, masks and positions, has its real value, and the model may
    read that. So a pass that ends has done just the work that it would do on any audio.
    """

    def __init__(self) -> None:
        self.skipping = True
        self._blanks = Blanks()
        # By storage, which views share.
        self._stand_ins: WeakSet[UntypedStorage] = WeakSet()
        self._unwritten: WeakSet[UntypedStorage] = WeakSet()

    def stand_in(self, tensors: Iterable[Tensor]) -> None:
        for tensor in tensors:
            if tensor.layout is not torch.strided:
                self._refuse("a sparse tensor")
            self._stand_ins.add(tensor.untyped_storage())

    def leave_blank(self, tensors: list[Tensor]) -> None:
        """Declare that these tensors stand in, and hold whatever their memory did."""
        self.stand_in(tensors)
        self._unwritten.update(each.untyped_storage() for each in tensors)

    def read(self, tensors: Iterable[Tensor], how: str) -> None:
        if self.any_stand_in(tensors):
            self._refuse(how)

    def run(
        self,
        operator: Operator,
        arguments: Arguments,
        named: Mapping[str, Any],
        inputs: list[Tensor],
    ) -> Any:
        if operator.name in SHAPE_ONLY or not self.any_stand_in(inputs):
            return operator.run(*arguments, **named)
        if operator.reads_values:
            self.read(_deciding(operator, arguments, inputs), operator.name)
        output = self._run_on_stand_ins(operator, arguments, named, inputs)
        if isinstance(output, int | float | complex) and not inputs[0].is_quantized:
            self._refuse(operator.name)
        outputs = tensors_in([output])
        # A packed sequence's batch sizes follow from its lengths alone.
        self.stand_in(outputs[:1] if operator.name == "aten::_pack_padded_sequence" else outputs)
        if operator.mutable and not outputs:
            self.stand_in(inputs)
        return output

    def _run_on_stand_ins(
        self,
        operator: Operator,
        arguments: Arguments,
        named: Mapping[str, Any],
        inputs: list[Tensor],
    ) -> Any:
        if self.skipping and operator.in_place and (operator.free or operator.formula):
            return arguments[0]
        plain = all(each.layout is torch.strided and not each.is_quantized for each in inputs)
        if self.skipping and plain and not operator.mutable:
            output = self._blanks.make(operator, arguments, named)
            if output is not None:
                self._unwritten.update(each.untyped_storage() for each in tensors_in([output]))
                return output
        for tensor in inputs:
            # Left as it was found, memory could hold indices out of range.
            if tensor.layout is torch.strided and tensor.untyped_storage() in self._unwritten:
                self._unwritten.remove(tensor.untyped_storage())
                torch.empty(0, dtype=torch.uint8).set_(tensor.untyped_storage()).zero_()
        return operator.run(*arguments, **named)

    def any_stand_in(self, tensors: Iterable[Tensor]) -> bool:
        return any(
            tensor.layout is torch.strided and tensor.untyped_storage() in self._stand_ins
            for tensor in tensors
        )

    def _refuse(self, how: str) -> None:
        # Remembered, in case the model catches the exception.
        self.value_read = self.value_read or how
        raise ValuesNeededError(how)


def _deciding(operator: Operator, arguments: Arguments, inputs: list[Tensor]) -> list[Tensor]:
    """The inputs whose values set the shape of the output."""
    match operator.name:
        case "aten::index":
            return [each for each in inputs[1:] if each.dtype in (torch.bool, torch.uint8)]
        case "aten::masked_select" | "aten::_pack_padded_sequence":
            return inputs[1:]
        case "aten::one_hot" if arguments[1:] and arguments[1] > 0:
            return []
    return inputs
