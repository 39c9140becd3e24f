"""The first count: DeepSpeed's flops profiler, which keeps a total for every module.

Left to itself the profiler learns of calls by replacing names in torch. That misses aliases,
several methods and all recurrent layers. Here it is told of every call instead. Its timers go.
"""

import builtins
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from importlib.util import find_spec, module_from_spec, spec_from_file_location
from pathlib import Path
from types import ModuleType, SimpleNamespace
from typing import Any

from torch import nn

from harness.worker.cost.torchscript import python_modules

# The profiler's imports from the rest of DeepSpeed, which takes seconds to load and looks for a
# CUDA toolkit. They serve only its timings and its printed report.
_REST_OF_DEEPSPEED = {
    "deepspeed.accelerator": SimpleNamespace(
        get_accelerator=lambda: SimpleNamespace(synchronize=lambda: None)
    ),
    "deepspeed.utils": SimpleNamespace(logger=SimpleNamespace(info=lambda _: None)),
    "deepspeed.moe.layer": SimpleNamespace(MoE=None),
    "deepspeed.utils.timer": SimpleNamespace(
        FORWARD_GLOBAL_TIMER=None, BACKWARD_GLOBAL_TIMER=None, STEP_GLOBAL_TIMER=None
    ),
    "deepspeed.utils.torch": SimpleNamespace(required_torch_version=None),
}


@cache
def flops_profiler() -> ModuleType:
    """A private instance of the installed deepspeed.profiling.flops_profiler.profiler."""
    package = find_spec("deepspeed")
    if package is None or package.origin is None:
        raise ModuleNotFoundError("No module named 'deepspeed'", name="deepspeed")
    source = Path(package.origin).parent / "profiling" / "flops_profiler" / "profiler.py"
    spec = spec_from_file_location("deepspeed_flops_profiler", source)
    assert spec is not None
    assert spec.loader is not None
    profiler = module_from_spec(spec)
    vars(profiler)["__builtins__"] = vars(builtins) | {"__import__": _import}
    spec.loader.exec_module(profiler)
    for names in ("functionals", "tensor_methods", "miscellaneous_operations"):
        setattr(profiler, f"_patch_{names}", lambda: None)
        setattr(profiler, f"_reload_{names}", lambda: None)
    # Its hooks for recurrent layers give no MACs and fail on packed sequences.
    profiler.MODULE_HOOK_MAPPING.clear()
    return profiler


def _import(name: str, *where: Any) -> object:
    return _REST_OF_DEEPSPEED.get(name) or __import__(name, *where)


class DeepSpeedCount:
    def __init__(self, model: nn.Module) -> None:
        # torch.compile's wrapper has no attributes of its own, only those of the module inside.
        self._modules = [module for module in python_modules(model) if "__macs__" in vars(module)]
        self._profiler = flops_profiler()

    def add(self, macs: int) -> None:
        """Charge them to the module that is running."""
        self._profiler.module_mac_count[-1].append(("", macs))

    def take(self) -> dict[nn.Module, int]:
        """Each module's own MACs since the last time, which are then forgotten."""
        counted = {module: vars(module)["__macs__"] for module in self._modules}
        for module in self._modules:
            vars(module)["__macs__"] = 0
        # A pass that failed leaves entries here.
        self._profiler.module_mac_count.clear()
        self._profiler.module_flop_count.clear()
        return {module: macs for module, macs in counted.items() if macs}


@contextmanager
def deepspeed_count(model: nn.Module) -> Iterator[DeepSpeedCount]:
    def apply(function: Callable[[nn.Module], None]) -> None:
        for module in reversed(python_modules(model)):
            function(module)

    profiler = flops_profiler().FlopsProfiler(SimpleNamespace(apply=apply))
    profiler.start_profile()
    for module in python_modules(model):
        for timer in ("__start_time_hook_handle__", "__end_time_hook_handle__"):
            if timer in vars(module):
                vars(module)[timer].remove()
    try:
        yield DeepSpeedCount(model)
    finally:
        profiler.end_profile()
