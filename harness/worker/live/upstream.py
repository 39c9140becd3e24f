"""A live module's copy, as an upstream."""

from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, nullcontext
from itertools import chain

import torch
from torch import Tensor, nn
from torch.jit._fuser import optimized_execution
from torch.nn.parameter import is_lazy

from harness.errors import InputError, lack_of_memory
from harness.worker.cost.counter import uncompiled
from harness.worker.live.copy import ModuleCopy
from harness.worker.live.isolation import Generators, Guard, no_warnings_in_this_thread, own_caches
from harness.worker.upstreams.upstream import Upstream, is_explained, noise

_SHARDING = ("torch.distributed.fsdp", "torch.distributed.tensor", "torch.distributed._composable")


class LiveUpstream(Upstream):
    """It hears audio on the device and in the precision that the module takes."""

    def __init__(self, copy: ModuleCopy, generators: Generators, *, normalize: bool) -> None:
        super().__init__(copy.module, self._states, normalize=normalize, has_weights=True)
        self.generators, self.guard = generators, Guard(copy, generators)
        tensors = [each for each in _tensors(copy.module) if each.is_floating_point()]
        self.device = tensors[0].device if tensors else torch.device("cpu")
        self.types = list(dict.fromkeys(each.dtype for each in tensors))
        self._input_type = torch.float32

    def try_out(self) -> None:
        """Audio keeps its precision if the module takes that, as one with a spectrum must."""
        failures = {}
        for dtype in dict.fromkeys([torch.float32, *self.types]):
            self._input_type = dtype
            try:
                with torch.no_grad(), self.guard:
                    self(noise())
                return
            except InputError as error:
                failures[dtype] = error
        raise failures[self.types[0] if self.types else torch.float32]

    def _states(self, module: nn.Module, waveform: Tensor) -> object:
        of_transformers = hasattr(module, "main_input_name")
        options = {"output_hidden_states": True, "return_dict": True} if of_transformers else {}
        with _blaming(module):
            output = module(waveform.to(self.device, self._input_type, copy=True), **options)
        for name in ("hidden_states", "last_hidden_state"):
            found = output.get(name) if isinstance(output, dict) else getattr(output, name, None)
            if found is not None:
                output = found
                break
        return [output] if isinstance(output, Tensor) else output


@contextmanager
def live_upstream(
    module: nn.Module, seed: int, *, normalize: bool, device: torch.device | None = None
) -> Iterator[LiveUpstream]:
    """Within this, passes in this thread change nothing of the module's owner."""
    _require_whole(module)
    generators = Generators(seed)
    on_cpu = nullcontext() if torch.get_default_device().type == "cpu" else torch.device("cpu")
    with ExitStack() as stack:
        stack.enter_context(generators.in_this_thread(module))
        stack.enter_context(no_warnings_in_this_thread())
        stack.enter_context(on_cpu)
        try:
            copy = stack.enter_context(closing(ModuleCopy(module, device)))
        except (RuntimeError, MemoryError) as error:
            raise lack_of_memory(error, " for a copy of the weights") or error from None
        stack.enter_context(own_caches(module))
        stack.enter_context(uncompiled())
        stack.enter_context(optimized_execution(False))
        yield LiveUpstream(copy, generators, normalize=normalize)


def _tensors(module: nn.Module) -> Iterator[Tensor]:
    return chain(module.parameters(), module.buffers())


def _require_whole(module: nn.Module) -> None:
    kinds = {type(each) for each in chain(module.modules(), _tensors(module))}
    if any(base.__module__.startswith(_SHARDING) for kind in kinds for base in kind.__mro__):
        raise InputError(
            "The module is spread over several processes, so one of them cannot run it alone.",
            "Load its full state_dict() into a plain module, and pass that.",
        )
    if any(is_lazy(each) or each.is_meta for each in _tensors(module)):
        raise InputError(
            "The module has tensors with no values: lazy ones, or on the meta device.",
            "Build it on a real device, and run a lazy one once.",
        )


@contextmanager
def _blaming(module: nn.Module) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        if is_explained(error) or lack_of_memory(error):
            raise
        raise InputError(
            f"{type(module).__name__} failed on a waveform ({type(error).__name__}: {error}).",
            "Its forward must take [1, samples] at 16 kHz. Wrap it in a module that does.",
        ) from error
