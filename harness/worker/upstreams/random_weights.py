"""Tells whether an adapter's weights are still the random numbers that they were drawn as."""

import traceback
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext, suppress
from typing import Any
from weakref import WeakKeyDictionary

import torch
from torch import Tensor, UntypedStorage, nn
from torch.utils._python_dispatch import TorchDispatchMode

from harness.errors import InputError
from harness.worker.upstreams.tensors import some_of

_OVERWRITING = ("copy_", "fill_", "zero_")


class RandomWeightTracker(TorchDispatchMode):
    """Follows random values through every operator, by the storage that holds them."""

    supports_higher_order_operators = True

    def __init__(self) -> None:
        super().__init__()
        # How many of its bytes are yet to be overwritten.
        self._drawn: WeakKeyDictionary[UntypedStorage, int] = WeakKeyDictionary()
        self._is_building = True
        # Drawn numbers were packed where they cannot be followed.
        self._lost_track = False
        self.gave_up = False

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # Otherwise the first operator imports it, which takes seconds.

    def follow(self, build: Callable[[], nn.Module]) -> nn.Module:
        seeded = torch.get_rng_state()
        try:
            with self:
                return build()
        except InputError as error:
            frames = traceback.extract_tb(getattr(error.__cause__, "__traceback__", None))
            if all(frame.filename != __file__ for frame in frames):
                raise
            # The mode may be the cause: some of TorchScript's passes cannot run under one.
            self.gave_up = self._lost_track = True
            torch.set_rng_state(seeded)
            return build()

    def why_untrained(
        self, model: nn.Module, run: Callable[[], Sequence[Tensor]], *, has_read: bool
    ) -> str | None:
        """`run` gives the model's states. A random head that no state depends on does no harm."""
        parameters = dict(model.named_parameters())
        drawn = [name for name, each in parameters.items() if self._holds(each)]
        if not has_read:
            # A frozen module keeps its weights in its graph.
            is_frozen = isinstance(model, torch.jit.ScriptModule) and not model.state_dict()
            lost_track = self._lost_track or (is_frozen and self._drawn)
            may_be_drawn = lost_track and (is_frozen or model.state_dict())
            if drawn or self._holds(list(model.buffers())) or may_be_drawn:
                return "The adapter loads no weights, so they are the random ones that it drew."
            return None
        if not drawn:
            return None
        self._is_building = False
        self._drawn = WeakKeyDictionary(
            {each: 1 for name in drawn for each in _storages(parameters[name])}
        )
        # A model that cannot be followed gets no benefit of the doubt.
        with suppress(Exception), torch.no_grad(), self:
            if not self._holds(run()):
                return None
        share = sum(parameters[name].numel() for name in drawn)
        return (
            f"The adapter left {share:,} of {sum(map(Tensor.numel, parameters.values())):,} "
            f"parameters as they were drawn at random ({some_of(drawn)})."
        )

    def __torch_dispatch__(
        self,
        func: Any,
        types: object,
        args: Sequence[object] = (),
        kwargs: Mapping[str, object] | None = None,
    ) -> object:
        with _in_sight_of_the_tracer():
            output = func(*args, **(kwargs or {}))
        name: str = func.__name__.partition(".")[0]
        sources = [*args, *(kwargs or {}).values()]
        if name in _OVERWRITING:
            sources = sources[1:]
        elif name == "empty_like" and getattr(args[0], "is_meta", False):
            pass  # Module.to_empty gives drawn weights their memory, not their values.
        elif name.endswith("_like") or name.startswith("new_") or name in ("set_", "resize_"):
            sources = []
        elif name.endswith("_as") or name == "to":
            sources = sources[:1]
        is_random = self._is_building and torch.Tag.nondeterministic_seeded in getattr(
            func, "tags", ()
        )
        if is_random or self._holds(sources):
            self._lost_track |= isinstance(output, torch.ScriptObject)
            for storage in _storages(output):
                self._drawn.setdefault(storage, storage.nbytes())
        elif name in _OVERWRITING and isinstance(output, Tensor):
            for storage in filter(self._drawn.__contains__, _storages(output)):
                self._drawn[storage] -= output.numel() * output.element_size()
                if self._drawn[storage] <= 0:
                    del self._drawn[storage]
        return output

    def _holds(self, value: object) -> bool:
        return any(storage in self._drawn for storage in _storages(value))


def _in_sight_of_the_tracer() -> AbstractContextManager[object]:
    """A mode switches torch.jit.trace off below itself, which is where it records a convolution."""
    if torch._C._get_tracing_state() is None:
        return nullcontext()
    return torch._C._SetExcludeDispatchKeyGuard(torch._C._dispatch_key_parse("Tracer"), False)


def _storages(value: object) -> Iterator[UntypedStorage]:
    if isinstance(value, list | tuple):
        for item in value:
            yield from _storages(item)
    elif isinstance(value, Tensor) and hasattr(value, "__tensor_flatten__"):
        yield from _storages([getattr(value, name) for name in value.__tensor_flatten__()[0]])
    elif isinstance(value, Tensor):
        with suppress(RuntimeError, ValueError):  # Sparse and lazy tensors have none.
            yield value.untyped_storage()
