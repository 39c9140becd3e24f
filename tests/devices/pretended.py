"""A CUDA device that is not there. It shows where tensors lie, and nothing of CUDA's kernels."""

from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from types import SimpleNamespace
from unittest.mock import patch

import torch
from torch import Tensor, nn
from torch._subclasses.fake_tensor import FakeTensor, FakeTensorMode
from torch.utils._pytree import tree_leaves, tree_map_only

from harness.worker.cost.operators import COMPOSITE


class _OnlyTheCardIsFake(FakeTensorMode):
    """The CPU's tensors stay real. Whatever comes back from the card is filled with ones."""

    def __init__(self):
        super().__init__(allow_non_fake_inputs=True)
        self.on_the_card, self._is_inside = set(), False

    def __torch_dispatch__(self, function, types, arguments=(), named=None):
        named = named or {}
        if self._is_inside:
            return super().__torch_dispatch__(function, types, arguments, named)
        given = tree_leaves((arguments, named))
        if not any(isinstance(each, FakeTensor) or _is_card(each) for each in given):
            return function(*arguments, **named)
        if function.namespace == "prim":  # It asks for a device or the like.
            return super().__torch_dispatch__(function, types, arguments, named)
        if torch._C._dispatch_has_kernel_for_dispatch_key(function.name(), COMPOSITE):
            with self:
                return function._op_dk(COMPOSITE, *arguments, **named)
        if function is torch.ops.aten._local_scalar_dense.default:
            return torch.ones((), dtype=arguments[0].dtype).item()
        if function is torch.ops.aten.equal.default:
            return True
        if function is torch.ops.aten.any.default:  # Our checks ask whether anything is wrong.
            return torch.tensor(False)
        self.on_the_card.add(function.overloadpacket.__name__)
        faked, named = tree_map_only(Tensor, self._faked, (arguments, named))
        self._is_inside = True
        try:
            output = super().__torch_dispatch__(function, types, faked, named)
        finally:
            self._is_inside = False
        return arguments[0] if output is faked[0] else tree_map_only(Tensor, _real_on_cpu, output)

    def _faked(self, tensor):
        if isinstance(tensor, FakeTensor):
            return tensor
        meta = torch.empty_strided(tensor.shape, tensor.stride(), dtype=tensor.dtype, device="meta")
        return FakeTensor(self, meta, tensor.device)


def _is_card(value):
    return isinstance(value, torch.device) and value.type == "cuda"


def _real_on_cpu(tensor):
    return (
        torch.ones(tensor.shape, dtype=tensor.dtype) if tensor.fake_device.type == "cpu" else tensor
    )


def _gradients(_loss, parameters):
    """Autograd needs a driver. A gradient lies where its parameter does."""
    return list(map(torch.zeros_like, parameters))


def _backward(loss):
    waiting = [loss.grad_fn]
    while waiting:
        node = waiting.pop()
        waiting += [each for each, _ in node.next_functions if each]
        if hasattr(node, "variable"):
            node.variable.grad = torch.zeros_like(node.variable)


def _converted(model, convert, recurse=True):
    """torch would swap fake tensors in place, which their weak references forbid."""
    for module in model.modules():
        for name, each in list(module.named_parameters(recurse=False)):
            setattr(module, name, nn.Parameter(convert(each.detach()), each.requires_grad))
        for name, each in list(module.named_buffers(recurse=False)):
            setattr(module, name, convert(each))
    return model


def _at_once(_pool, function, *arguments):
    """A mode holds for one thread."""
    (future := Future()).set_result(function(*arguments))
    return future


@contextmanager
def pretended_card():
    """Gives the names of the operators that have run on it."""
    generator = torch.Generator
    card = SimpleNamespace(name="None", total_memory=0, major=0, minor=0)
    driver = {
        "synchronize": lambda: None,
        "reset_peak_memory_stats": lambda: None,
        "memory_allocated": lambda: 0,
        "max_memory_allocated": lambda: 0,
        "get_device_properties": lambda _: card,
        "get_rng_state": lambda _: torch.zeros(1),
    }

    class AnyGenerator(generator):
        def __new__(cls, device="cpu"):
            return generator()

    with ExitStack() as stack:
        stack.enter_context(patch.multiple(torch.cuda, **driver))
        stack.enter_context(patch.object(torch, "Generator", AnyGenerator))
        stack.enter_context(patch.object(torch.Tensor, "pin_memory", lambda tensor: tensor))
        stack.enter_context(
            patch.object(FakeTensor, "tolist", lambda tensor: tensor.cpu().tolist())
        )
        stack.enter_context(patch.object(ThreadPoolExecutor, "submit", _at_once))
        stack.enter_context(patch.multiple(torch.autograd, backward=_backward, grad=_gradients))
        stack.enter_context(patch.object(nn.Module, "_apply", _converted))
        # These kernels ask the driver before any operator runs, or have no pretended form.
        stack.enter_context(torch.backends.cudnn.flags(enabled=False))
        stack.enter_context(patch.object(torch.backends.mha, "_is_fastpath_enabled", False))
        yield stack.enter_context(_OnlyTheCardIsFake()).on_the_card
