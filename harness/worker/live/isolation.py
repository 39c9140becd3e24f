"""Keeps this thread's passes from what the process shares, while its other threads run on.

Nothing is saved and put back, since that would also undo what those threads did meanwhile.
"""

import random
import sys
import threading
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from functools import _lru_cache_wrapper, cache, lru_cache, partial
from types import BuiltinMethodType, MethodType, ModuleType
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch._ops import OpOverload
from torch.nn import Module, Parameter
from torch.utils._python_dispatch import TorchDispatchMode

from harness.errors import InputError
from harness.worker.cost.operators import COMPOSITE, tensors_in
from harness.worker.live.copy import ModuleCopy

_SHARED_GENERATORS = [id(vars(random)["_inst"]), id(vars(np.random.mtrand)["_rand"])]
# The stand-in functions, like DeepSpeed's totals, are the whole process's.
_ONE_THREAD_AT_A_TIME = threading.RLock()

# A library, the name of one of its functions, and what to call in its place.
_StandIn = tuple[ModuleType, str, Callable[..., Any]]


class Generators:
    """Random numbers of the harness's own. torch's are those that a seeded worker draws."""

    def __init__(self, seed: int) -> None:
        self._python, self._numpy = random.Random(seed), np.random.RandomState(seed)
        self._seed = seed
        self._by_device: dict[torch.device, torch.Generator] = {}

    def seed_torch(self, seed: int) -> None:
        self._seed = int(seed)
        self._by_device.clear()

    def on(self, device: torch.device) -> torch.Generator:
        if device not in self._by_device:
            self._by_device[device] = torch.Generator(device).manual_seed(self._seed)
        return self._by_device[device]

    def in_this_thread(self, module: Module) -> AbstractContextManager[None]:
        """For `random` and `numpy.random`, from which fairseq draws even in eval mode."""
        return _for_this_thread(self._stand_ins(module))

    def for_torch_s_functions(self) -> AbstractContextManager[None]:
        """Spares most models the guard's cost: transformers draws too, at every layer."""
        return _for_this_thread(
            (torch, name, partial(self._draw, getattr(torch, name)))
            for name in ("rand", "randn", "rand_like", "randn_like")
        )

    def _draw(self, function: Callable[..., Any], *given: Any, **named: Any) -> Any:
        like = given[0] if given and isinstance(given[0], Tensor) else None
        device = named.get("device") or ("cpu" if like is None else like.device)
        generator = named.pop("generator", None) or self.on(torch.device(device))
        return function(*given, **named, generator=generator)

    def _stand_ins(self, module: Module) -> Iterator[_StandIn]:
        yield torch, "manual_seed", self.seed_torch
        yield np.random, "seed", self._numpy.seed
        ours = dict(zip(_SHARED_GENERATORS, (self._python, self._numpy), strict=True))
        # The module's own files may have imported the functions by name.
        for file in {random, np.random, *_files_of(module)}:
            for name, value in list(vars(file).items()):
                if type(value) in (MethodType, BuiltinMethodType) and id(value.__self__) in ours:
                    yield file, name, getattr(ours[id(value.__self__)], value.__name__)


def own_caches(module: Module) -> AbstractContextManager[None]:
    """A table that a count left in one would be on the CPU, and of no use to a backward pass."""
    return _for_this_thread(
        (file, name, lru_cache(**value.cache_parameters())(value.__wrapped__))
        for file in _files_of(module)
        for name, value in list(vars(file).items())
        if type(value) is _lru_cache_wrapper
    )


def _files_of(module: Module) -> set[ModuleType]:
    names = {type(each).__module__ for each in module.modules()}
    return {sys.modules[name] for name in names if name in sys.modules}


@contextmanager
def _for_this_thread(stand_ins: Iterable[_StandIn]) -> Iterator[None]:
    with _ONE_THREAD_AT_A_TIME, ExitStack() as stack:
        for library, name, ours in stand_ins:
            theirs = getattr(library, name)
            setattr(library, name, _by_thread(ours, theirs, stack))
            stack.callback(setattr, library, name, theirs)
        yield


def _by_thread(ours: Callable[..., Any], theirs: Callable[..., Any], stack: ExitStack) -> object:
    """Whoever keeps the result beyond the stack's end has `theirs`."""
    here = threading.local()
    here.function = ours
    stack.callback(delattr, here, "function")
    return lambda *given, **named: getattr(here, "function", theirs)(*given, **named)


class Guard(TorchDispatchMode):
    """Hands torch our generators, and stops an operator that would reach the caller's own."""

    supports_higher_order_operators = True

    def __init__(self, copy: ModuleCopy, generators: Generators) -> None:
        super().__init__()
        self._copy, self._generators = copy, generators
        # Whether an operator would have drawn from a generator of the caller's.
        self.has_diverted = False

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False

    def __torch_dispatch__(
        self,
        function: Any,
        types: object,
        arguments: Sequence[Any] = (),
        named: Mapping[str, Any] | None = None,
    ) -> object:
        named = dict(named or {})
        if self._copy.device and getattr(named.get("device"), "type", None) == "cuda":
            named["device"] = self._copy.device  # Its forward names the card that it was on.
        if "c10d" in function.namespace:
            raise InputError(
                f"The module talks to other processes in eval mode ({function}), and they would "
                "not answer.",
                "Have its forward do that only if self.training is set.",
            )
        tensors = tensors_in((*arguments, *named.values()))
        writes = isinstance(function, OpOverload) and function._schema.is_mutable
        at_risk = (
            t for i, t in enumerate(tensors) if isinstance(t, Parameter) or (writes and not i)
        )
        if any(map(self._copy.was_copied, at_risk)):
            raise InputError(
                "The module's forward reaches its weights through a variable outside it, so "
                "running it could change them.",
                "Have it reach all of its parts through `self`.",
            )
        if torch.Tag.nondeterministic_seeded not in getattr(function, "tags", ()):
            return function(*arguments, **named)
        device = torch.device(named.get("device") or (tensors[0].device if tensors else "cpu"))
        if seeded := _with_generator(function):
            given = (*arguments, *named.values())
            if not any(isinstance(each, torch.Generator) for each in given):
                self.has_diverted = True
                named["generator"] = self._generators.on(device)
            return seeded(*arguments, **named)
        if torch._C._dispatch_has_kernel_for_dispatch_key(function.name(), COMPOSITE):
            with self:
                return function._op_dk(COMPOSITE, *arguments, **named)
        with self._keeping_state_of(device):
            return function(*arguments, **named)

    @contextmanager
    def _keeping_state_of(self, device: torch.device) -> Iterator[None]:
        """A card's fused dropout and attention take no generator."""
        if device.type == "cpu":
            yield
            return
        card = torch.get_device_module(device)
        state = card.get_rng_state(device)
        try:
            yield
        finally:
            if not torch.equal(card.get_rng_state(device), state):
                self.has_diverted = True
                card.set_rng_state(state, device)


@cache
def _with_generator(operator: OpOverload) -> OpOverload | None:
    def arguments(overload: OpOverload) -> set[tuple[str, str]]:
        return {(each.name, str(each.type)) for each in overload._schema.arguments}

    wanted = arguments(operator) | {("generator", "Optional[Generator]")}
    packet = operator.overloadpacket
    overloads = (getattr(packet, name) for name in packet.overloads())
    return next((each for each in overloads if arguments(each) == wanted), None)


class _InThread:
    """Stands where a warnings filter has its message's pattern."""

    def __init__(self) -> None:
        self._thread = threading.get_ident()

    def match(self, _message: str) -> bool:
        return threading.get_ident() == self._thread


@contextmanager
def no_warnings_in_this_thread() -> Iterator[None]:
    filters: Any = warnings.filters
    filters.insert(0, own := ("ignore", _InThread(), Warning, None, 0))
    try:
        yield
    finally:
        with suppress(ValueError):  # Another thread has reset them.
            filters.remove(own)
