"""Puts back whatever a pass changes in a module that its owner goes on using.

A deep copy would not do: hooks and closures would still point at the original.
"""

import random
from collections import deque
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from types import FunctionType, ModuleType
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.autograd.grad_mode import _unsafe_preserve_version_counter

from harness.worker.cost.weights import is_wrapper

# How many plain objects deep a module's state is followed: far enough for a cache object and its
# entries, and not into the whole of a trainer that the module happens to point at.
_DEPTH = 2


@contextmanager
def borrowed(module: nn.Module) -> Iterator[None]:
    """Meanwhile its tensors hold copies of their values, on the CPU."""
    with ExitStack() as stack:
        stack.enter_context(torch.random.fork_rng(devices=[]))
        stack.callback(random.setstate, random.getstate())
        stack.callback(np.random.set_state, np.random.get_state())
        for each in _reachable(module):
            if isinstance(each, Tensor) and not is_wrapper(each):
                if not each.is_inference():
                    # Writes go to the copy, so a backward pass that is pending stays valid.
                    stack.enter_context(_unsafe_preserve_version_counter(each))
                with torch.inference_mode(each.is_inference()):
                    stack.callback(setattr, each, "data", each.data)
                    each.data = each.data.to("cpu", copy=True)
            elif isinstance(each, torch.jit.ScriptModule) and hasattr(each, "training"):
                stack.callback(setattr, each, "training", each.training)
            elif isinstance(each, dict | list | set | deque):
                stack.callback(_refill, each, _contents(each))
        yield


def _reachable(module: nn.Module) -> list[object]:
    found: dict[int, object] = {}
    waiting: deque[tuple[object, int]] = deque([(module, 0)])
    while waiting:
        value, depth = waiting.popleft()
        if id(value) in found or isinstance(value, type | ModuleType | FunctionType):
            continue
        found[id(value)] = value
        inside: list[object] = []
        if isinstance(value, dict | list | set | deque | tuple):
            inside = _contents(value)
        elif isinstance(value, nn.Module):
            # TorchScript keeps these outside its attributes.
            tensors = *value.parameters(recurse=False), *value.buffers(recurse=False)
            inside, depth = [vars(value), *value.children(), *tensors], 0
        elif depth < _DEPTH and hasattr(value, "__dict__"):
            inside, depth = [vars(value)], depth + 1
        waiting.extend((each, depth) for each in inside)
    return list(found.values())


def _contents(container: Any) -> list[object]:
    return [*container, *container.values()] if isinstance(container, dict) else list(container)


def _refill(container: Any, contents: list[object]) -> None:
    if list(map(id, _contents(container))) == list(map(id, contents)):
        return
    container.clear()
    if isinstance(container, dict):
        half = len(contents) // 2
        for key, value in zip(contents[:half], contents[half:], strict=True):
            container[key] = value
    elif isinstance(container, set):
        container.update(contents)
    else:
        container.extend(contents)
