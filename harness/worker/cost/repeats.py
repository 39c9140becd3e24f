"""Counts like layers once for each shape of their input.

This is for the libraries' own models, whose layers pass on nothing but their outputs, and for
passes on stand-ins, where work follows from shapes. A layer that shows otherwise is always run.
"""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.utils._pytree import TreeSpec, tree_flatten, tree_unflatten

from harness.worker.cost.arithmetic import StandInArithmetic
from harness.worker.cost.ledger import Ledger
from harness.worker.cost.recurrent_2022 import Recurrent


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
    # By a module's position in the layer.
    macs: dict[int, int]
    attention_extra: int
    # Each is _Made, _PassedOn or a plain value.
    outputs: list[object]
    structure: TreeSpec


def remembered_layers(
    model: nn.Module, arithmetic: StandInArithmetic, ledger: Callable[[], Ledger]
) -> Iterator[tuple[nn.Module, Callable[..., object]]]:
    """Each layer of the model's stacks, with a substitute for its `forward`."""
    memories: dict[Hashable, dict[Hashable, _Call]] = defaultdict(dict)
    stacks = (module for module in model.modules() if isinstance(module, nn.ModuleList))
    for layer in dict.fromkeys(layer for stack in stacks for layer in stack if layer is not None):
        # States are collected from inside a stack, and recurrent layers are also counted by call.
        if not any(isinstance(part, nn.ModuleList | Recurrent) for part in layer.modules()):
            yield layer, _Remembered(layer, memories[_likeness(layer)], arithmetic, ledger)


def _likeness(layer: nn.Module) -> tuple[object, ...]:
    """Its classes, settings and tensors' layouts. A setting that is an object must be the same."""

    def described(value: object) -> Hashable:
        if isinstance(value, tuple | list):
            return tuple(map(described, value))
        return _layout(value) if isinstance(value, Tensor) else _plain(value) or id(value)

    return tuple(
        (path, type(part), name, described(value))
        for path, part in layer.named_modules()
        for name, value in (vars(part) | part._parameters | part._buffers).items()
        if not name.startswith("_")
    )


class _Remembered:
    def __init__(
        self,
        layer: nn.Module,
        calls: dict[Hashable, _Call],
        arithmetic: StandInArithmetic,
        ledger: Callable[[], Ledger],
    ) -> None:
        self._forward, self._parts, self._calls = layer.forward, list(layer.modules()), calls
        self._arithmetic, self._ledger = arithmetic, ledger
        # Every layer is run once, which also shows which of its weights are used.
        self._has_run, self._is_repeatable = False, True

    def __call__(self, *arguments: object, **named: object) -> object:
        inputs, structure = tree_flatten((arguments, named))
        if not (self._is_repeatable and all(isinstance(i, Tensor) or _plain(i) for i in inputs)):
            return self._forward(*arguments, **named)
        with torch._C.DisableTorchFunction(), torch._C._DisableTorchDispatch():
            key = structure, self._arithmetic.skipping, *map(self._signature, inputs)
            if self._has_run and (call := self._calls.get(key)):
                return self._repeat(call, inputs)
        output, call = self._run(lambda: self._forward(*arguments, **named), inputs)
        self._has_run, self._is_repeatable = True, call is not None
        if call:
            self._calls[key] = call
        return output

    def _run(
        self, forward: Callable[[], object], inputs: list[object]
    ) -> tuple[object, _Call | None]:
        """With a record of the call, if that tells all about it."""
        ledger = self._ledger()
        attributes, surprises = self._attributes(), ledger.surprises
        total, extra = ledger.total, ledger.attention_extra
        before = [ledger.macs[part] for part in self._parts]
        output = forward()
        leaves, structure = tree_flatten(output)
        with torch._C.DisableTorchFunction():
            outputs = [self._described(leaf, inputs, total) for leaf in leaves]
        gains = (ledger.macs[part] - had for part, had in zip(self._parts, before, strict=True))
        macs = {position: gain for position, gain in enumerate(gains) if gain}
        tells_all = (
            surprises == ledger.surprises
            and sum(macs.values()) == ledger.total - total
            and list(map(id, attributes)) == list(map(id, self._attributes()))
            and NotImplemented not in outputs
        )
        call = _Call(macs, ledger.attention_extra - extra, outputs, structure)
        return output, call if tells_all else None

    def _signature(self, value: object) -> Hashable:
        if isinstance(value, Tensor):
            return _layout(value), self._arithmetic.any_stand_in([value])
        return _plain(value)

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
            return output if _plain(output) else NotImplemented
        (date,) = self._ledger().dates([output])
        for position, given in enumerate(inputs):
            if given is output:  # Perhaps with the layer's work added to it in place.
                return _PassedOn(position) if date <= started else NotImplemented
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
        ledger.repeat({self._parts[i]: macs for i, macs in call.macs.items()}, call.attention_extra)
        return tree_unflatten(outputs, call.structure)


def _layout(tensor: Tensor) -> _Layout:
    return _Layout(tensor.shape, tensor.stride(), tensor.dtype)


def _plain(value: object) -> tuple[object, ...] | None:
    """With its type, since True equals 1. None if it is no plain value."""
    return (type(value), value) if isinstance(value, int | float | str | None) else None
