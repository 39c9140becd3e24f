"""A checkpoint's tensors, read one at a time and loaded strictly."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TypeAlias

from safetensors import SafetensorError, safe_open
from torch import Tensor, nn

from harness.errors import InputError

# torch has had two names for each half of a weight-normalised tensor.
_WEIGHT_NORM_NAMES = {
    "weight_g": "parametrizations.weight.original0",
    "weight_v": "parametrizations.weight.original1",
    "parametrizations.weight.original0": "weight_g",
    "parametrizations.weight.original1": "weight_v",
}
# What torch.compile, the parallel wrappers and activation checkpointing add to a name.
_WRAPPERS = re.compile(r"^(_orig_mod\.|module\.)+|(?<![^.])(_orig_mod|_\w+_wrapped_module)\.")
# No encoder needs these, so leaving them out is no news.
_DECODING = {"decoder", "language_model", "lm_head", "proj_out"}
_MOST_LISTED = 12
_WRONG_MODEL = (
    "Check that the file is whole and that it is the model its configuration describes. "
    "A modified architecture needs an adapter."
)


@dataclass(frozen=True)
class StoredTensor:
    shape: tuple[int, ...]
    read: Callable[[], Tensor]


Tensors: TypeAlias = Mapping[str, StoredTensor]


def tensors_under(prefix: str, stored: Mapping[str, object]) -> dict[str, StoredTensor]:
    """The tensors whose names start with the prefix, without it and without torch's wrappers."""
    return {
        plain.removeprefix(prefix): tensor
        for name, tensor in stored.items()
        if isinstance(tensor, StoredTensor)
        and (plain := _WRAPPERS.sub("", name)).startswith(prefix)
    }


def read_safetensors(path: Path) -> dict[str, StoredTensor]:
    def read(name: str) -> Tensor:
        # Opened anew each time, so that the file's pages do not pile up in memory.
        with safe_open(path, "pt") as file:
            tensor: Tensor = file.get_tensor(name)
            return tensor

    try:
        with safe_open(path, "pt") as file:
            names = file.keys()
            shapes = {name: tuple(file.get_slice(name).get_shape()) for name in names}
    except SafetensorError as error:
        raise InputError(
            f"The weights file {path} is damaged ({error}).", "Download or copy it again."
        ) from error
    return {name: StoredTensor(shape, partial(read, name)) for name, shape in shapes.items()}


def match_tensors(model: nn.Module, tensors: Tensors) -> tuple[Tensors, list[str]]:
    """A stored tensor of the right shape for each of the model's, and remarks on the rest.

    Only a head may be left over: a tensor within one of the model's parts would change its states.
    """
    targets = model.state_dict()
    inner, outside = unwrap(tensors, targets)
    stored = {_as_named_in(targets, name): tensor for name, tensor in inner.items()}
    if missing := [name for name in targets if name not in stored]:
        raise InputError(f"The checkpoint lacks the tensor {some_of(missing)}.", _WRONG_MODEL)
    computed = dict(model.named_buffers())
    spare = [name for name in stored if name not in targets and name not in computed]
    if extra := [name for name in spare if hasattr(model, name.partition(".")[0])]:
        raise InputError(
            f"The checkpoint has the unexpected tensor {some_of(extra)}.", _WRONG_MODEL
        )
    for name, target in targets.items():
        if stored[name].shape != target.shape:
            raise InputError(
                f"The checkpoint's tensor {name} has the shape {list(stored[name].shape)}, "
                f"but its configuration calls for {list(target.shape)}.",
                _WRONG_MODEL,
            )
    return stored, left_out([*spare, *outside])


def unwrap(tensors: Tensors, wanted: Collection[str]) -> tuple[Tensors, list[str]]:
    """The tensors under the prefix that has most of the wanted names, and the others' names."""
    found = Counter(
        name[:start]
        for name in tensors
        for start in [0, *(dot.end() for dot in re.finditer(r"\.", name))]
        if name[start:] in wanted
    )
    best = [prefix for prefix, count in found.items() if count == max(found.values())]
    if not best or "" in best:
        return tensors, []
    if len(best) > 1:
        raise InputError(
            f"The checkpoint holds the model more than once, under {' and '.join(sorted(best))}",
            "Save the state_dict() of the one that you mean, or choose it in an adapter.",
        )
    return tensors_under(best[0], tensors), [n for n in tensors if not n.startswith(best[0])]


def left_out(names: Iterable[str]) -> list[str]:
    """The remark that lists these tensors by their modules, if there are any."""
    notable = (name for name in names if _DECODING.isdisjoint(name.split(".")))
    modules = sorted({re.sub(r"\.(\d+\..*|[^.]*)$", "", name) for name in notable})
    if len(modules) > _MOST_LISTED:
        modules[_MOST_LISTED:] = [f"and {len(modules) - _MOST_LISTED} more"]
    listed = ", ".join(modules)
    return [f"These parts of the checkpoint were left out: {listed}."] if modules else []


def _as_named_in(names: Collection[str], name: str) -> str:
    for suffix, other in _WEIGHT_NORM_NAMES.items():
        if name.endswith(suffix) and (renamed := name.removesuffix(suffix) + other) in names:
            return renamed
    return name


def some_of(names: list[str]) -> str:
    return names[0] if len(names) == 1 else f"{names[0]} and {len(names) - 1} more"
