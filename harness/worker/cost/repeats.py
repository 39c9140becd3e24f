"""Counts a layer once for each shape of its input. Thousands of lengths give few numbers of frames.

This is for the libraries' own models, whose layers pass on nothing but their outputs, and for
passes on stand-ins, where work follows from shapes. A layer that shows otherwise is always run.
"""

from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.utils._pytree import TreeSpec, tree_flatten, tree_unflatten

from harness.worker.cost.arithmetic import StandInArithmetic
from harness.worker.cost.ledger import Ledger
from harness.worker.cost.recurrent_2022 import Recurrent

_PLAIN = (type(None), bool, int, float, str)


class _Layout(NamedTuple):
    shape: torch.Size
    strides: tuple[int, ...]
    dtype: torch.dtype


class _Made(NamedTuple):
    layout: _Layout
    # The MACs that the layer had done when it could be had.
    after: int


class _PassedOn(NamedTuple):
    position: int


@dataclass(frozen=True)
class _Call:
    macs: dict[nn.Module, int]
    attention_extra: int
    # Each is _Made, _PassedOn or a plain value.
    outputs: list[object]
    structure: TreeSpec


def stacked_layers(model: nn.Module) -> Iterator[nn.Module]:
    """Not those with a stack of their own: states may be collected from inside them."""
    stacks = (module for module in model.modules() if isinstance(module, nn.ModuleList))
    for layer in dict.fromkeys(layer for stack in stacks for layer in stack):
        if layer is not None and not any(
            isinstance(part, nn.ModuleList | Recurrent) for part in layer.modules()
        ):
            yield layer


class RememberedLayer:
    """Stands for a layer's `forward`."""

    def __init__(
        self, layer: nn.Module, arithmetic: StandInArithmetic, ledger: Callable[[], Ledger]
    ) -> None:
        self._forward, self._parts = layer.forward, list(layer.modules())
        self._arithmetic, self._ledger = arithmetic, ledger
        self._calls: dict[Hashable, _Call] = {}
        self._is_repeatable = True

    def __call__(self, *arguments: object, **named: object) -> object:
        inputs, structure = tree_flatten((arguments, named))
        if not (self._is_repeatable and all(isinstance(i, (Tensor, *_PLAIN)) for i in inputs)):
            return self._forward(*arguments, **named)
        with torch._C.DisableTorchFunction(), torch._C._DisableTorchDispatch():
            key = structure, self._arithmetic.skipping, *map(self._signature, inputs)
            if call := self._calls.get(key):
                return self._repeat(call, inputs)
        ledger = self._ledger()
        attributes, surprises = self._attributes(), ledger.surprises
        macs, total, extra = ledger.macs.copy(), ledger.total, ledger.attention_extra
        output = self._forward(*arguments, **named)
        leaves, structure = tree_flatten(output)
        with torch._C.DisableTorchFunction():
            outputs = [self._described(leaf, inputs, total) for leaf in leaves]
        self._is_repeatable = (
            surprises == ledger.surprises
            and list(map(id, attributes)) == list(map(id, self._attributes()))
            and NotImplemented not in outputs
        )
        self._calls[key] = _Call(
            ledger.macs - macs, ledger.attention_extra - extra, outputs, structure
        )
        return output

    def _signature(self, value: object) -> Hashable:
        if isinstance(value, Tensor):
            return _layout(value), self._arithmetic.any_stand_in([value])
        return type(value), value

    def _attributes(self) -> list[object]:
        """A layer that changes them keeps a cache, and its work may depend on earlier calls."""
        return [
            value
            for part in self._parts
            for name, value in (vars(part) | part._buffers).items()
            if not name.endswith("__")  # DeepSpeed's totals.
        ]

    def _described(self, output: object, inputs: list[object], started: int) -> object:
        if not isinstance(output, Tensor):
            return output if isinstance(output, _PLAIN) else NotImplemented
        for position, given in enumerate(inputs):
            if given is output:
                return _PassedOn(position)
        (date,) = self._ledger().dates([output])
        is_new = date > started and self._arithmetic.any_stand_in([output])
        return _Made(_layout(output), date - started) if is_new else NotImplemented

    def _repeat(self, call: _Call, inputs: list[object]) -> Any:
        ledger = self._ledger()

        def make(output: object) -> object:
            if not isinstance(output, _Made):
                return inputs[output.position] if isinstance(output, _PassedOn) else output
            shape, strides, dtype = output.layout
            blank = torch.empty_strided(shape, strides, dtype=dtype)
            self._arithmetic.leave_blank([blank])
            ledger.expect(blank, output.after)
            return blank

        outputs = list(map(make, call.outputs))
        ledger.repeat(call.macs, call.attention_extra)
        return tree_unflatten(outputs, call.structure)


def _layout(tensor: Tensor) -> _Layout:
    return _Layout(tensor.shape, tensor.stride(), tensor.dtype)
