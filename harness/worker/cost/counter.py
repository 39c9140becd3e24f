"""Counts a pass through a model in two independent ways, and insists that they agree."""

import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from dataclasses import dataclass
from itertools import chain
from threading import get_ident
from typing import Any
from unittest.mock import patch

import torch
from torch import nn
from torch.jit._fuser import optimized_execution

from harness.errors import HarnessError, InputError
from harness.worker.cost.arithmetic import Arithmetic, StandInArithmetic, ValuesNeededError
from harness.worker.cost.deepspeed_count import DeepSpeedCount, deepspeed_count
from harness.worker.cost.ledger import Ledger
from harness.worker.cost.modes import CallMode, OperatorMode
from harness.worker.cost.operators import tensors_in
from harness.worker.cost.origins import Origins
from harness.worker.cost.recurrent_2022 import Recurrent, operations_2022
from harness.worker.cost.repeats import remembered_layers
from harness.worker.cost.torchscript import noticing_lists, python_modules


@dataclass(frozen=True)
class Count:
    output: Any
    # Each module's own MACs, without its children's, by its path in the model.
    modules: dict[str, int]
    # For each tensor of the output, the MACs that had been done when it could be had.
    reached: list[int]
    attention_extra: int
    recurrent_operations_2022: dict[str, list[int]]
    unknown_operators: set[str]

    @property
    def macs(self) -> int:
        return sum(self.modules.values())


class MacCounter:
    def __init__(self, model: nn.Module, arithmetic: Arithmetic, deepspeed: DeepSpeedCount) -> None:
        self._model = model
        self._arithmetic = arithmetic
        self._deepspeed = deepspeed
        self._paths = {module: path for path, module in model.named_modules()}
        self.origins = Origins(model)
        self._ledger = Ledger(model, arithmetic, self.origins, deepspeed)
        self._thread = get_ident()

    def count(self, *inputs: object) -> Count:
        ledger = self._ledger = Ledger(self._model, self._arithmetic, self.origins, self._deepspeed)
        self.origins.hear(tensors_in(inputs))
        try:
            with torch.inference_mode(), CallMode(ledger), OperatorMode(ledger):
                output = self._model(*inputs)
        finally:
            by_deepspeed = self._deepspeed.take()
            if how := self._arithmetic.value_read:
                raise ValuesNeededError(f"{self._name(ledger.running[-1])} reads them ({how})")
        self._compare(by_deepspeed)
        ledger.note_uncounted(self.origins.finish_pass(tensors_in([output])))
        modules: dict[str, int] = {}
        for module, macs in chain(*(each.items() for each in (ledger.macs, *ledger.repeated))):
            if macs:
                path = self._paths[module]
                modules[path] = modules.get(path, 0) + macs
        return Count(
            output=output,
            modules=modules,
            reached=ledger.dates(tensors_in([output])),
            attention_extra=ledger.attention_extra,
            recurrent_operations_2022={
                self._paths[layer]: calls
                for layer, calls in ledger.recurrent_operations_2022.items()
            },
            unknown_operators=set(ledger.uncounted),
        )

    @contextmanager
    def remembering_layers(self) -> Iterator[None]:
        assert isinstance(self._arithmetic, StandInArithmetic)
        with ExitStack() as stack:
            for layer, forward in remembered_layers(
                self._model, self._arithmetic, lambda: self._ledger
            ):
                stack.enter_context(patch.object(layer, "forward", forward))
            yield

    def enter(self, module: nn.Module, _inputs: object) -> None:
        if get_ident() != self._thread:
            raise InputError(
                f"The model runs {self._name(module)} in a thread, where work cannot be counted.",
                "Have the adapter call it directly.",
            )
        self._ledger.running.append(module)

    def leave(self, module: nn.Module, _inputs: object, output: object) -> None:
        self._ledger.running.pop()
        if isinstance(module, Recurrent):
            calls = self._ledger.recurrent_operations_2022.setdefault(module, [])
            calls.append(operations_2022(module, output))

    def script_makes_lists(self, arguments: list[object]) -> None:
        with torch._C.DisableTorchFunction():
            self._ledger.export(tensors_in(arguments), "tolist in TorchScript")

    def _compare(self, by_deepspeed: dict[nn.Module, int]) -> None:
        for module in {**by_deepspeed, **self._ledger.macs}:
            first, second = by_deepspeed.get(module, 0), self._ledger.macs[module]
            if first != second:
                raise HarnessError(
                    f"The two counts of {self._name(module)} differ: DeepSpeed gives {first:,} "
                    f"MACs and the operators give {second:,}.",
                    "Write its products with torch.matmul, torch.einsum or torch.nn's layers.",
                )

    def _name(self, module: nn.Module) -> str:
        path = self._paths[module].removeprefix("model.")
        return f"module '{path}' ({type(module).__name__})" if path else "the model"


def uncompiled() -> AbstractContextManager[object]:
    """Compiled functions run as they were written. Importing the compiler would take seconds."""
    is_in_use = "torch._dynamo" in sys.modules
    return torch.compiler.set_stance("force_eager") if is_in_use else nullcontext()


@contextmanager
def counting(model: nn.Module, arithmetic: Arithmetic) -> Iterator[MacCounter]:
    """Leaves the model, and torch, as it found them."""
    with ExitStack() as stack:
        counter = MacCounter(model, arithmetic, stack.enter_context(deepspeed_count(model)))
        for module in python_modules(model):
            stack.enter_context(module.register_forward_pre_hook(counter.enter))
            stack.enter_context(module.register_forward_hook(counter.leave))
        stack.enter_context(noticing_lists(counter.script_makes_lists))
        stack.enter_context(optimized_execution(False))
        stack.enter_context(uncompiled())
        yield counter
