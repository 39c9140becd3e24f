"""Tells whether an adapter's weights are still the random numbers that they were drawn as."""

import random
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import Any
from unittest.mock import patch
from weakref import WeakKeyDictionary

import numpy as np
import torch
from torch import Tensor, UntypedStorage, nn
from torch.utils._python_dispatch import TorchDispatchMode

from harness.worker.upstreams.tensors import some_of
from harness.worker.upstreams.watch import Watch

_OVERWRITING = ("copy_", "fill_", "zero_")


class Draws(TorchDispatchMode):
    """Follows random values through every operator, by the storage that holds them."""

    supports_higher_order_operators = True

    def __init__(self) -> None:
        super().__init__()
        # How many of its bytes are yet to be overwritten.
        self._drawn: WeakKeyDictionary[UntypedStorage, int] = WeakKeyDictionary()
        self._is_building = True
        # Numbers were drawn outside torch, or packed where they cannot be followed.
        self._lost_track = False

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # Otherwise the first operator imports it, which takes seconds.

    @contextmanager
    def following(self) -> Iterator[None]:
        before = _other_generators()
        with self, patch.object(np.random, "default_rng", wraps=np.random.default_rng) as made:
            yield
        self._lost_track |= made.called or _other_generators() != before

    def why_untrained(
        self, model: nn.Module, run: Callable[[], Sequence[Tensor]], watch: Watch
    ) -> str | None:
        """`run` gives the model's states. A random head that no state depends on does no harm."""
        parameters = dict(model.named_parameters())
        drawn = [name for name, each in parameters.items() if self._holds(each)]
        if not watch.read:
            may_be_drawn = (self._lost_track or watch.read_back) and model.state_dict()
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
        draws = self._is_building and torch.Tag.nondeterministic_seeded in getattr(func, "tags", ())
        if draws or self._holds(sources):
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


def _storages(value: object) -> Iterator[UntypedStorage]:
    if isinstance(value, list | tuple):
        for item in value:
            yield from _storages(item)
    elif isinstance(value, Tensor) and hasattr(value, "__tensor_flatten__"):
        yield from _storages([getattr(value, name) for name in value.__tensor_flatten__()[0]])
    elif isinstance(value, Tensor):
        with suppress(RuntimeError, ValueError):  # Sparse and lazy tensors have none.
            yield value.untyped_storage()


def _other_generators() -> object:
    return random.getstate(), repr(np.random.get_state())
