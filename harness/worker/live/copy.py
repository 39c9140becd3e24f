"""A copy of a module that shares nothing with it that a pass can write to.

`copy.deepcopy` fails on a lock or a process group, and leaves hooks and closures pointing at the
original. Nothing here writes to the original, so its owner's other threads may go on using it.
"""

import copy
import dis
import random
import weakref
from collections import OrderedDict, deque
from collections.abc import Iterator
from contextlib import suppress
from functools import _lru_cache_wrapper, cache, lru_cache, partial
from queue import Queue
from types import (
    BuiltinMethodType,
    CellType,
    CodeType,
    FunctionType,
    MemberDescriptorType,
    MethodType,
    SimpleNamespace,
)
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from harness.worker.cost.weights import is_wrapper

# How many plain objects away from a module its state is followed.
_DEPTH = 8
# A subclass comes before its base.
_CONTAINERS: tuple[Any, ...] = (OrderedDict, dict, list, set, deque, SimpleNamespace)
_COPY_THEMSELVES = (torch.Generator, np.random.Generator, np.random.RandomState, random.Random)
# Objects that a copy cannot stand for, and the large ones that a trainer holds and no pass writes.
_SHARED_PACKAGES = (
    *("asyncio", "concurrent", "enum", "logging", "multiprocessing", "threading", "typing"),
    *("torch.distributed.device_mesh", "torch.optim", "torch.utils.data"),
)


def unwrapped(module: nn.Module) -> nn.Module:
    """Without the wrappers of data parallelism and of torch.compile."""
    if isinstance(module, nn.parallel.DistributedDataParallel | nn.DataParallel):
        return unwrapped(module.module)
    inner = dict(module.named_children()).get("_orig_mod")
    return module if inner is None else unwrapped(inner)


class ModuleCopy:
    def __init__(self, original: nn.Module, device: torch.device | None = None) -> None:
        """Without `device`, each tensor's copy lies where the tensor does."""
        self.device = device
        # By the original's id. The original is held too, so that no other object gets that id.
        self._copies: dict[int, tuple[object, Any]] = {}
        self._namespaces: dict[int, dict[str, Any]] = {}
        for kind in {type(each) for each in original.modules()}:
            self._copies |= {id(each): (each, each) for each in _named_by_methods(kind)}
        with torch.inference_mode(False), torch.no_grad():
            self.module: nn.Module = self._of(original, 0)
            for each in self.module.modules():
                if isinstance(each, nn.RNNBase):
                    each.flatten_parameters()

    def was_copied(self, tensor: Tensor) -> bool:
        return id(tensor) in self._copies

    def close(self) -> None:
        """Frees its memory now. Hooks make cycles, which would wait for the garbage collector."""
        for original, made in self._copies.values():
            if isinstance(made, nn.Module) and made is not original:
                vars(made).clear()
        self._copies.clear()
        self._namespaces.clear()

    def _of(self, value: Any, depth: int) -> Any:
        if type(value) in (str, int, float, bool, type(None)):
            return value
        if id(value) not in self._copies:
            self._keep(value, self._made(value, depth))
        return self._copies[id(value)][1]

    def _keep(self, original: object, made: Any) -> Any:
        """Done before an object is filled, since its contents may lead back to it."""
        return self._copies.setdefault(id(original), (original, made))[1]

    def _made(self, value: Any, depth: int) -> Any:
        of, kind = partial(self._of, depth=depth), type(value)
        if issubclass(kind, Tensor):
            return self._tensor(value, depth)
        if issubclass(kind, nn.Module):
            return self._module(value)
        if issubclass(kind, _COPY_THEMSELVES) or kind in (np.ndarray, bytearray):
            return copy.deepcopy(value)
        if issubclass(kind, tuple):
            with suppress(TypeError):  # It is torch.Size or the like.
                return tuple.__new__(kind, list(map(of, value)))
        elif kind is FunctionType:
            return self._function(value, depth)
        elif kind is MethodType:
            owner, function = value.__self__, value.__func__
            is_its_class_s = (
                getattr(type(owner), getattr(function, "__name__", ""), None) is function
            )
            return MethodType(function if is_its_class_s else of(function), of(owner))
        elif kind is BuiltinMethodType and (owner := of(value.__self__)) is not value.__self__:
            return getattr(owner, value.__name__)
        elif kind is partial:
            return partial(of(value.func), *of(value.args), **of(value.keywords))
        elif kind is _lru_cache_wrapper:
            return lru_cache(**value.cache_parameters())(of(value.__wrapped__))
        elif kind is weakref.ref and isinstance(value(), nn.Module | Tensor):
            return weakref.ref(of(value()))
        elif kind is CellType:
            cell = self._keep(value, CellType())
            with suppress(ValueError):  # It is empty.
                cell.cell_contents = of(value.cell_contents)
            return cell
        elif kind is torch.device:
            return self.device or value
        elif depth < _DEPTH and not _is_shared(kind):
            return self._object(value, depth + (not issubclass(kind, _CONTAINERS)))
        return value

    def _tensor(self, tensor: Tensor, depth: int) -> Tensor:
        if is_wrapper(tensor):
            made = tensor.detach().clone().to(self.device or tensor.device)
            is_parameter = isinstance(tensor, nn.Parameter)
            return nn.Parameter(made, tensor.requires_grad) if is_parameter else made
        made = tensor.data.to(self.device, copy=True)
        if type(tensor) is not Tensor:
            made = Tensor._make_subclass(type(tensor), made, tensor.requires_grad)
        vars(self._keep(tensor, made)).update(self._of(vars(tensor), depth))
        return made

    def _module(self, module: nn.Module) -> Any:
        if (inner := unwrapped(module)) is not module:
            return self._of(inner, 0)
        if isinstance(module, torch.jit.ScriptModule):
            return copy.deepcopy(module).to(self.device)
        made = self._object(module, 0)
        for kind in type(module).__mro__:  # A cache may be the class's.
            for name, value in list(vars(kind).items()):
                is_in_use = type(value) in (dict, list, set) and getattr(made, name) is value
                if is_in_use and not name.endswith("__"):
                    vars(made)[name] = self._of(value, 0)
        return made

    def _object(self, value: Any, depth: int) -> Any:
        of = partial(self._of, depth=depth)
        kind: type = type(value)
        base: Any = next((each for each in _CONTAINERS if issubclass(kind, each)), object)
        try:
            made = self._keep(value, base.__new__(kind))
        except TypeError:  # It keeps its state in C.
            return value
        if kind.__dictoffset__:
            vars(made).update({name: of(each) for name, each in list(vars(value).items())})
        for slot in _slots(kind):
            with suppress(AttributeError):
                slot.__set__(made, of(slot.__get__(value)))
        # Each is read in one call, in which no other thread can change it.
        if base in (dict, OrderedDict):
            for key, each in list(base.items(value)):
                base.__setitem__(made, of(key) if _is_torch_s(key) else key, of(each))
        elif base in (list, set, deque):
            limit = [value.maxlen] if base is deque else []
            base.__init__(made, list(map(of, list(base.__iter__(value)))), *limit)
        elif issubclass(kind, Queue):
            made.maxsize = 0  # Nobody empties the copy.
        return made

    def _function(self, function: Any, depth: int) -> Any:
        """A hook, or a module's own `forward`, with copies of the variables that it names."""
        names, code = function.__globals__, function.__code__
        if str(names.get("__name__")).startswith("torch._dynamo"):
            inner = vars(function).get("_torchdynamo_orig_callable")
            return self._of(inner, depth) if inner else function
        namespace = self._namespaces.setdefault(id(names), names.copy())
        closure = self._of(function.__closure__, depth)
        made = self._keep(function, FunctionType(code, namespace, function.__name__, None, closure))
        made.__defaults__ = self._of(function.__defaults__, depth)
        made.__kwdefaults__ = self._of(function.__kwdefaults__, depth)
        vars(made).update(vars(function))
        for name in _global_names(code) & names.keys():
            value = names[name]
            if type(value) is not FunctionType or value.__globals__ is names:
                namespace[name] = self._of(value, depth)
        return made


def _is_torch_s(value: object) -> bool:
    return issubclass(type(value), nn.Module | Tensor)


def _is_shared(kind: type) -> bool:
    """Also what ends something when it goes, as a data loader's iterator ends its workers."""
    is_listed = any(str(each.__module__).startswith(_SHARED_PACKAGES) for each in kind.__mro__)
    return kind is object or hasattr(kind, "__del__") or is_listed


@cache
def _slots(kind: type) -> list[MemberDescriptorType]:
    members = (each for base in kind.__mro__ for each in vars(base).values())
    return [each for each in members if type(each) is MemberDescriptorType]


def _named_by_methods(kind: type) -> Iterator[object]:
    """The copy has the same methods, so a hook that fills such a list must still reach it."""
    own = (each for each in kind.__mro__ if not each.__module__.startswith("torch."))
    for method in (m for each in own for m in list(vars(each).values()) if type(m) is FunctionType):
        named = [method.__globals__.get(name) for name in _global_names(method.__code__)]
        for cell in method.__closure__ or ():
            with suppress(ValueError):
                named.append(cell.cell_contents)
        yield from (each for each in named if not _is_torch_s(each))


@cache
def _global_names(code: CodeType) -> frozenset[str]:
    inner = (_global_names(each) for each in code.co_consts if isinstance(each, CodeType))
    own = (each.argval for each in dis.get_instructions(code) if each.opname == "LOAD_GLOBAL")
    return frozenset(own).union(*inner)
