"""Turns a ModelSpec into an Upstream."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from importlib import import_module
from operator import attrgetter

import torch
from torch import nn
from torch.overrides import TorchFunctionMode

from harness.contract.base import Device
from harness.contract.model import Loading, ModelSpec
from harness.contract.pinning import Unchanged
from harness.errors import HarnessError, InputError
from harness.worker.upstreams.adapter import load_adapter
from harness.worker.upstreams.blueprint import USE_AN_ADAPTER, Blueprint, require_known
from harness.worker.upstreams.conflicts import compare_architecture, settle_normalisation
from harness.worker.upstreams.lone_weights import read_with_weights
from harness.worker.upstreams.tensors import Tensors, match_tensors
from harness.worker.upstreams.upstream import Upstream, is_explained, keep_first

# Not zero, which weight norm would divide by.
_STAND_IN_VALUE = 1e-3


def load_upstream(spec: ModelSpec, *, weights: bool, device: Device = "cpu") -> Upstream:
    """Without `weights`, the quickest build that can be counted, though not timed."""
    with Unchanged(spec.checkpoint.files if spec.checkpoint else []) as unchanged:
        if spec.adapter is not None:
            return load_adapter(spec, spec.adapter, unchanged, device)
        return _load_from_library(spec, weights).to(device)


def _load_from_library(spec: ModelSpec, weights: bool) -> Upstream:
    """Every weight is copied into memory, so the files may go once this returns."""
    drawn = weights and spec.random_weights
    with _building(spec):
        blueprint = _read_blueprint(spec)
        remarks = [*blueprint.remarks, *compare_architecture(spec.architecture, blueprint.settings)]
        # Importing a library may have drawn numbers, and only the first time.
        torch.manual_seed(torch.initial_seed())
        with nullcontext() if drawn else WithoutInitialisation():
            model = blueprint.build()
    tensors = None
    if blueprint.tensors is not None and not spec.random_weights:
        tensors, on_the_rest = match_tensors(model, blueprint.tensors)
        remarks += on_the_rest
    if spec.depth is not None:
        _cut(model, blueprint, spec.depth)
    normalize, on_normalisation = settle_normalisation(spec, blueprint.normalize)
    return Upstream(
        model,
        blueprint.read_states,
        normalize=normalize,
        has_weights=drawn or _fill(model, tensors, weights),
        front_end=blueprint.front_end,
        epsilon=blueprint.epsilon,
        is_from_library=True,
        loading=Loading(
            untrained=spec.random_weights,
            remarks=remarks + on_normalisation,
            is_prefix=spec.depth is not None,
            padded_to=blueprint.padded_to,
        ),
    )


def _read_blueprint(spec: ModelSpec) -> Blueprint:
    require_known(spec.options, ["cmvn"] if spec.is_fbank else [], "options")
    # Each environment has only its own library.
    loader = import_module(f"harness.worker.upstreams.from_{spec.family}")
    return read_with_weights(spec, loader.read_blueprint)


@contextmanager
def _building(spec: ModelSpec) -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        raise HarnessError(
            f"This environment lacks the module {error.name}, which {spec.family} models need.",
            "Use a pinned environment, such as --runtime venv.",
        ) from error
    except Exception as error:  # The libraries check no settings; a wrong one raises anything.
        if is_explained(error):
            raise
        source = "manifest's architecture" if spec.checkpoint is None else "checkpoint's settings"
        raise InputError(
            f"{spec.family} cannot build a model from the {source} "
            f"({type(error).__name__}: {error}).",
            f"Correct the setting. {USE_AN_ADAPTER}",
        ) from error


def _cut(model: nn.Module, blueprint: Blueprint, depth: int) -> None:
    if blueprint.blocks is None:
        raise InputError(
            "This model is not a stack of blocks, so it cannot be cut to a depth.",
            "Run it without `depth` or --depth.",
        )
    keep_first(attrgetter(blueprint.blocks)(model), depth)
    if blueprint.trim:
        blueprint.trim(model)


@torch.no_grad()
def _fill(model: nn.Module, tensors: Tensors | None, weights: bool) -> bool:
    """Give an uninitialised model its values, and say whether they are the real ones."""
    if tensors is not None and weights:
        for name, target in model.state_dict().items():
            target.copy_(tensors[name].read())
        return True
    parameters = list(model.parameters())
    if weights:
        for parameter in parameters:
            parameter.fill_(_STAND_IN_VALUE)
    elif parameters:
        # Touching a Large model's memory takes as long as counting it, so all share one block.
        block = torch.full([max(each.numel() for each in parameters)], _STAND_IN_VALUE)
        for parameter in parameters:
            parameter.data = block[: parameter.numel()].view_as(parameter).to(parameter.dtype)
    return not parameters


class WithoutInitialisation(TorchFunctionMode):
    """Skips random fills: the libraries draw each weight up to three times, for seconds."""

    def __torch_function__(
        self,
        func: Callable[..., object],
        types: object,
        args: Sequence[object] = (),
        kwargs: Mapping[str, object] | None = None,
    ) -> object:
        kwargs = kwargs or {}
        if getattr(func, "__name__", "") in ("normal_", "uniform_", "kaiming_uniform_"):
            return args[0] if args else kwargs["tensor"]
        return func(*args, **kwargs)
