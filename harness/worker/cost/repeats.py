"""Counts like layers once for each shape of their input.

This is for the libraries' own models, whose layers pass on nothing but their outputs, and for
passes on stand-ins, where work follows from shapes. A layer that shows otherwise is always run.
"""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import chain
from operator import is_
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.utils._pytree import TreeSpec, tree_flatten, tree_unflatten

from harness.worker.cost.arithmetic import StandInArithmetic
from harness.worker.cost.ledger import Ledger
from harness.worker.cost.likeness import Layout, attributes, layout, likeness, plain
from harness.worker.cost.recurrent_2022 import Recurrent

# The substitute, and the hooks that run before and after it.
_AROUND_FORWARD = ("forward", "_forward_pre_hooks", "_forward_hooks")


class _Made(NamedTuple):
    layout: Layout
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
        is_opaque = not any(isinstance(part, nn.ModuleList | Recurrent) for part in layer.modules())
        if is_opaque and "forward" not in vars(layer):
            yield layer, _Remembered(layer, memories, arithmetic, ledger)


class _Remembered:
    def __init__(
        self,
        layer: nn.Module,
        memories: dict[Hashable, dict[Hashable, _Call]],
        arithmetic: StandInArithmetic,
        ledger: Callable[[], Ledger],
    ) -> None:
        self._layer, self._forward, self._parts = layer, layer.forward, list(layer.modules())
        self._memories, self._arithmetic, self._ledger = memories, arithmetic, ledger
        self._is_repeatable = True
        # Shared with its like once it has run, which also shows which of its weights are used.
        self._calls: dict[Hashable, _Call] | None = None
        self._names: list[tuple[dict[str, Any], list[str]]] = []
        self._found: tuple[list[int], list[object]] = [], []

    def __call__(self, *arguments: object, **named: object) -> object:
        inputs, structure = tree_flatten((arguments, named))
        forward = partial(self._forward, *arguments, **named)
        if not (self._is_repeatable and all(isinstance(i, Tensor) or plain(i) for i in inputs)):
            return forward()
        with torch._C.DisableTorchFunction(), torch._C._DisableTorchDispatch():
            key = structure, self._arithmetic.skipping, *map(self._signature, inputs)
            if self._calls and key in self._calls and self._is_as_found():
                return self._repeat(self._calls[key], inputs)
        output, call = (
            self._run_first(forward, inputs) if self._calls is None else self._run(forward, inputs)
        )
        self._is_repeatable = call is not None
        if call and self._calls is not None:
            self._calls[key] = call
        return output

    def _run_first(
        self, forward: Callable[[], object], inputs: list[object]
    ) -> tuple[object, _Call | None]:
        self._names = [(vars(part), list(attributes(part))) for part in self._parts]
        self._names += [(part._buffers, list(part._buffers)) for part in self._parts]
        self._found = self._attributes()
        before = likeness(self._layer, _AROUND_FORWARD)
        output, call = self._run(forward, inputs)
        if likeness(self._layer, _AROUND_FORWARD) != before:
            return output, None
        self._calls = self._memories[before]
        return output, call

    def _run(
        self, forward: Callable[[], object], inputs: list[object]
    ) -> tuple[object, _Call | None]:
        """With a record of the call, if that tells all about it."""
        ledger = self._ledger()
        as_found, surprises = self._is_as_found(), ledger.surprises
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
            and as_found
            and self._is_as_found()
            and NotImplemented not in outputs
        )
        call = _Call(macs, ledger.attention_extra - extra, outputs, structure)
        return output, call if tells_all else None

    def _signature(self, value: object) -> Hashable:
        if isinstance(value, Tensor):
            return layout(value), self._arithmetic.any_stand_in([value])
        return plain(value)

    def _attributes(self) -> tuple[list[int], list[object]]:
        values = chain.from_iterable(map(held.get, names) for held, names in self._names)
        return [len(held) for held, _ in self._names], list(values)

    def _is_as_found(self) -> bool:
        """If it keeps a cache, or its model sets it anew, no call tells of the next."""
        sizes, values = self._attributes()
        return sizes == self._found[0] and all(map(is_, values, self._found[1]))

    def _described(self, output: object, inputs: list[object], started: int) -> object:
        if not isinstance(output, Tensor):
            return output if plain(output) else NotImplemented
        (date,) = self._ledger().dates([output])
        for position, given in enumerate(inputs):
            if given is output:  # Perhaps with the layer's work added to it in place.
                return _PassedOn(position) if date <= started else NotImplemented
        is_new = date > started and self._arithmetic.any_stand_in([output])
        return _Made(layout(output), date - started) if is_new else NotImplemented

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
