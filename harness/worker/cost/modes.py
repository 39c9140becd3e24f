"""The two places where work is seen: Python's calls to torch, and the dispatcher's operators."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
from torch import Tensor
from torch._C._functorch import is_batchedtensor
from torch._ops import HigherOrderOperator, OpOverload
from torch.nn import functional as F
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode

from harness.worker.cost.attention_call import AttentionCall
from harness.worker.cost.call_formulas import Formula, formula_for
from harness.worker.cost.ledger import Ledger
from harness.worker.cost.operators import COMPOSITE, Operator, describe, tensors_in
from harness.worker.cost.weights import is_wrapper

# Calls that hand a tensor's values to other code, without the dispatcher's knowledge.
_EXPORTS = frozenset(
    """tolist numpy __array__ __dlpack__ __reduce_ex__ data_ptr storage untyped_storage
    apply_ map_ map2_""".split()  # noqa: SIM905
)
_SCALAR_READS = frozenset(("item", "__index__", "__int__", "__float__", "__bool__"))
_CONSTRUCTORS = frozenset(("tensor", "as_tensor", "asarray", "new_tensor", "new"))
_EINSUM = torch._C._VariableFunctions.einsum  # type: ignore[attr-defined]


class CallMode(TorchFunctionMode):
    """Also keeps torch's attention layers off their fused path, which does the same products."""

    def __init__(self, ledger: Ledger) -> None:
        super().__init__()
        self._ledger = ledger

    def __torch_function__(
        self,
        function: Callable[..., object],
        types: object,
        arguments: Sequence[Any] = (),
        named: Mapping[str, Any] | None = None,
    ) -> object:
        named = named or {}
        if function is torch.einsum:  # In its written order, whether or not opt_einsum is there.
            function, arguments = _EINSUM, (arguments[0], tensors_in(arguments))
        name = function.__name__
        if name in _EXPORTS:
            self._ledger.export(tensors_in(arguments), f"Tensor.{name}")
        elif name in _SCALAR_READS:
            self._ledger.arithmetic.read(arguments[:1], name)
        elif name in _CONSTRUCTORS:
            lists = [each for each in arguments if isinstance(each, list | tuple)]
            self._ledger.arithmetic.read(tensors_in(lists), name)
        elif name == "tensor_split":
            self._ledger.arithmetic.read(tensors_in((*arguments[1:], *named.values())), name)
        elif name != "__get__" and (formula := formula_for(function)):
            return self._count(function, formula, arguments, named)
        return function(*arguments, **named)

    def _count(
        self,
        function: Callable[..., object],
        formula: Formula,
        arguments: Sequence[Any],
        named: Mapping[str, Any],
    ) -> object:
        tensors = tensors_in((*arguments, *named.values()))
        if not all(map(_shows_its_work, tensors)):
            return function(*arguments, **named)
        with self._ledger.call(lambda: formula(*arguments, **named) * _real_macs_each(tensors)):
            output = function(*arguments, **named)
        if function is F.multi_head_attention_forward:
            call = AttentionCall.bind(*arguments, **named)
            self._ledger.attention_extra += call.leaderboard_extra
        return output


class OperatorMode(TorchDispatchMode):
    supports_higher_order_operators = True

    def __init__(self, ledger: Ledger) -> None:
        super().__init__()
        self._ledger = ledger

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        """Otherwise the first operator imports torch's compiler, which takes seconds."""
        return False

    def __torch_dispatch__(
        self,
        function: OpOverload | HigherOrderOperator,
        types: Sequence[type],
        arguments: Sequence[Any] = (),
        named: Mapping[str, Any] | None = None,
    ) -> object:
        named = named or {}
        if isinstance(function, HigherOrderOperator):
            return self._run_higher_order(function, arguments, named)
        operator = describe(function)
        # torch does a complex convolution as three real ones, which no other product is.
        if operator.composite and not (operator.formula and arguments[0].is_complex()):
            with self:
                return function._op_dk(COMPOSITE, *arguments, **named)
        # Under TorchScript the other mode is still listening.
        with torch._C.DisableTorchFunction():
            self._ledger.origins.note_use(arguments)
            if types and any(map(is_wrapper, tensors_in(arguments))):
                return NotImplemented  # The subclass takes over, and its own operators come here.
            if not operator.view:
                return self._run(operator, arguments, named)
            if operator.name == "aten::lift_fresh":
                self._ledger.origins.accept(arguments)
            return function(*arguments, **named)

    def _run(
        self, operator: Operator, arguments: Sequence[Any], named: Mapping[str, Any]
    ) -> object:
        ledger = self._ledger
        inputs = tensors_in((*arguments, *named.values()))
        ledger.surprises += operator.reads_values
        output = ledger.arithmetic.run(operator, arguments, named, inputs)
        outputs = tensors_in([output]) or (inputs[-1:] if operator.mutable else [])
        if operator.formula and all(map(_is_dense, inputs)):
            ledger.charge(operator.formula(arguments, outputs[0]) * _real_macs_each(inputs))
        elif operator.formula:
            ledger.note_uncounted(f"{operator.name} on a sparse or nested tensor")
        elif operator.name == "aten::_local_scalar_dense":
            ledger.export_number(inputs[0], "Tensor.item")
        elif not operator.free and inputs:
            ledger.note_uncounted(operator.name)
        ledger.note_uncounted(ledger.origins.follow(operator, inputs, outputs))
        ledger.date(outputs, inputs, product=not operator.free)
        return output

    def _run_higher_order(
        self, function: HigherOrderOperator, arguments: Sequence[Any], named: Mapping[str, Any]
    ) -> object:
        if function.name() == "flex_attention":
            # Its plain form: both products in full, and whatever the score's function does.
            with self:
                plain = function.py_kernels[torch._C.DispatchKey.CompositeExplicitAutograd]
                return plain(*arguments, **named)
        self._ledger.arithmetic.read(tensors_in(arguments), function.name())
        self._ledger.note_uncounted(f"higher_order::{function.name()}")
        output = function(*arguments, **named)
        self._ledger.origins.hear(tensors_in([output]))
        return output


def _is_dense(tensor: Tensor) -> bool:
    return tensor.layout is torch.strided and not tensor.is_nested


def _shows_its_work(tensor: Tensor) -> bool:
    """Under vmap, or for a subclass, a call's shapes do not tell what will be run."""
    return _is_dense(tensor) and not is_wrapper(tensor) and not is_batchedtensor(tensor)


def _real_macs_each(operands: list[Tensor]) -> int:
    return 4 if any(each.is_complex() for each in operands) else 1
