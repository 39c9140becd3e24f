"""What TorchScript hides: a frozen module's weights, and lists made of tensors."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache
from threading import get_ident
from typing import Any
from unittest.mock import patch

import torch
from torch import Tensor, nn


def python_modules(model: nn.Module) -> list[nn.Module]:
    """Those that take hooks. A scripted module's work falls to the module that calls it."""
    return [each for each in model.modules() if not isinstance(each, torch.jit.ScriptModule)]


def is_frozen(script: Any) -> bool:
    return not script._c.hasattr("training")


def constants(module: Any) -> list[Tensor]:
    """Freezing turns parameters into constants of the graph, and tracing any other tensor."""
    scripted = isinstance(module, torch.jit.ScriptModule)
    if not scripted or not module._c._has_method("forward"):
        return []
    values = (node.output().toIValue() for node in module.graph.findAllNodes("prim::Constant"))
    lists = (each if isinstance(each, list) else [each] for each in values)
    return [each for values in lists for each in values if isinstance(each, Tensor)]


@contextmanager
def noticing_lists(notice: Callable[[list[object]], None]) -> Iterator[None]:
    """Gives `notice` the arguments of any script that calls `tolist`, which is no operator."""
    thread = get_ident()

    @lru_cache
    def makes_lists(script: Any) -> bool:
        with suppress(RuntimeError):  # A method that is written in C++ has no graph.
            return bool(script.inlined_graph.findAllNodes("prim::tolist"))
        return False

    def watched(kind: type) -> Any:
        def call(script: object, /, *arguments: object, **named: object) -> object:
            if get_ident() == thread and makes_lists(script):
                notice([*arguments, *named.values()])
            return original(script, *arguments, **named)

        original = kind.__call__
        return patch.object(kind, "__call__", call)

    with watched(torch._C.ScriptFunction), watched(torch._C.ScriptMethod):
        yield
