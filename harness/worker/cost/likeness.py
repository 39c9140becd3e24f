"""Describes all that a module's work can follow from, but for its tensors' values."""

import re
from collections.abc import Collection, Hashable
from contextlib import suppress
from functools import partial
from itertools import chain
from types import CellType, FunctionType, MethodType, SimpleNamespace
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

# So many plain objects away from a module, an object is only like itself.
_DEPTH = 3
_PLAIN_CONSTRUCTORS: tuple[object, ...] = (object.__new__, SimpleNamespace.__new__)
# Drawn at random to name a layer, as fairseq does for each attention. No work follows from it.
_UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")


class Layout(NamedTuple):
    shape: torch.Size
    strides: tuple[int, ...]
    dtype: torch.dtype


def layout(tensor: Tensor) -> Layout:
    is_dense = tensor.layout is torch.strided
    return Layout(tensor.shape, tensor.stride() if is_dense else (), tensor.dtype)


def plain(value: object) -> tuple[object, ...] | None:
    """With its type, since True equals 1. None if it is no plain value."""
    return (type(value), value) if isinstance(value, int | float | str | None) else None


def attributes(module: nn.Module) -> dict[str, object]:
    """Without DeepSpeed's totals."""
    return {name: value for name, value in vars(module).copy().items() if not name.endswith("__")}


def likeness(module: nn.Module, ignored: Collection[str] = ()) -> tuple[object, ...]:
    """Equal for modules with like classes, attributes, hooks, closures and tensors' layouts.

    `ignored` names attributes of the module itself, not of its parts. Modes are left out, since
    an upstream is always in eval mode.
    """
    parts = {id(part): path for path, part in module.named_modules()}
    # The values are held so that no id is used twice.
    met: dict[int, tuple[int, object]] = {}

    def described(value: Any, depth: int) -> Hashable:
        if isinstance(value, str) and _UUID.fullmatch(value):
            return _UUID
        if simple := plain(value):
            return simple
        if isinstance(value, nn.Module):
            return "module", parts.get(id(value), id(value))
        if isinstance(value, Tensor):
            return layout(value)
        if isinstance(value, dict | list | set | tuple) and not value:
            return type(value)
        if not isinstance(value, tuple):
            if id(value) in met:
                return "again", met[id(value)][0]
            met[id(value)] = len(met), value
        depth += hasattr(value, "__dict__") and not isinstance(value, dict)
        if depth > _DEPTH or (inside := _contents(value)) is None:
            return id(value)
        return type(value), *(described(each, depth) for each in inside)

    with torch._C.DisableTorchFunction():
        return tuple(
            (path, type(part), name, described(_without_hook_numbers(name, value), 0))
            for path, part in module.named_modules()
            for name, value in attributes(part).items()
            if name != "training" and (path or name not in ignored)
        )


def _without_hook_numbers(name: str, value: Any) -> object:
    return list(value.values()) if "_hooks" in name and isinstance(value, dict) else value


def _contents(value: Any) -> list[object] | None:
    """None for what is only like itself."""
    match value:
        case dict():
            return list(chain.from_iterable(list(value.items())))
        case list() | tuple() | set() | frozenset():
            return list(value)
        case FunctionType():
            return [value.__code__, value.__defaults__, value.__kwdefaults__, value.__closure__]
        case CellType():
            with suppress(ValueError):  # It is empty.
                return [value.cell_contents]
        case MethodType():
            return [value.__func__, value.__self__]
        case partial():
            return [value.func, value.args, value.keywords]
        case _ if type(value).__module__.startswith(__package__):  # The count's own hooks.
            return None
        case np.ndarray():
            return [value.shape, hash(value.tobytes())]
    keeps_all_in_attributes = type(value).__new__ in _PLAIN_CONSTRUCTORS
    if keeps_all_in_attributes and not getattr(type(value), "__slots__", None):
        with suppress(TypeError):
            return [vars(value)]
    return None
