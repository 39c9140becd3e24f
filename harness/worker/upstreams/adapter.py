"""Builds a model with a function of the user's."""

import inspect
import os
import pickle
import sys
import traceback
from collections.abc import Callable, Iterator
from contextlib import chdir, contextmanager
from functools import partial
from importlib.machinery import SourceFileLoader
from importlib.util import module_from_spec, spec_from_loader
from pathlib import Path

import torch
from torch import Tensor, nn

from harness.contract.base import Device
from harness.contract.model import Adapter, Loading, ModelSpec
from harness.contract.pinning import Unchanged
from harness.errors import InputError, suggest
from harness.worker.upstreams.file_hooks import watching
from harness.worker.upstreams.importing import hashable_dataclasses, supply_removed_torchaudio_names
from harness.worker.upstreams.random_weights import RandomWeightTracker
from harness.worker.upstreams.upstream import Upstream, is_explained, keep_first, noise
from harness.worker.upstreams.workspace import Workspace, workspace_for

_MODULE_NAME = "harness_adapter"
_REMEDIES: dict[type[Exception], str] = {
    pickle.UnpicklingError: "torch.load reads only tensors and plain data, so that a checkpoint "
    "cannot run code. Save a state_dict() and load that.",
    ModuleNotFoundError: "If the module is yours, list it under `files`. Otherwise choose a "
    "family that has it, or name a requirements file of your own under `family`.",
}


def load_adapter(
    spec: ModelSpec, adapter: Adapter, unchanged: Unchanged, device: Device
) -> Upstream:
    workspace, tracker = workspace_for(adapter, spec.checkpoint), RandomWeightTracker()
    build = partial(_build, spec, adapter, workspace, device)
    model = build() if spec.random_weights else tracker.follow(build)

    def read_states(module: nn.Module, waveform: Tensor) -> object:
        # Its weights may be mapped from their file, or read only now.
        with unchanged, _running(adapter, workspace):
            states = module(waveform)
        # A forward may look for files too.
        not_found = workspace.watch.still_not_found()
        upstream.loading = upstream.loading.model_copy(update={"not_found": not_found})
        return states

    upstream = Upstream(
        model,
        read_states,
        normalize=bool(spec.normalize),
        has_weights=spec.checkpoint is None or spec.checkpoint.has_weights,
    )
    trial = partial(upstream, noise().to(device))
    is_prefix = spec.depth is not None and _cut(model, trial, spec.depth)
    why_untrained = None
    if not spec.random_weights:
        why_untrained = tracker.why_untrained(model, trial, has_read=bool(workspace.watch.read))
    remarks = [why_untrained] if why_untrained else []
    if tracker.gave_up and not why_untrained:
        remarks.append("Whether the adapter loads all of its weights could not be checked.")
    is_unread = workspace.watch.read.isdisjoint(map(str, workspace.checkpoint_files))
    if workspace.checkpoint and is_unread:
        remarks.append("The adapter was given a checkpoint, and was not seen to open it.")
    upstream.loading = Loading(
        untrained=spec.random_weights or bool(why_untrained),
        remarks=remarks,
        is_prefix=is_prefix,
        not_found=workspace.watch.still_not_found(),
    )
    return upstream


def _build(spec: ModelSpec, adapter: Adapter, workspace: Workspace, device: Device) -> nn.Module:
    # With this set, a plain torch.load would run whatever a checkpoint names.
    os.environ.pop("TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD", None)
    if spec.family == "s3prl":
        supply_removed_torchaudio_names()
    sys.path.insert(0, str(workspace.folder))
    arguments: dict[str, object] = dict(spec.options)
    if workspace.checkpoint:
        arguments["checkpoint"] = workspace.checkpoint
    with hashable_dataclasses(), _running(adapter, workspace):
        build = _find_function(adapter, workspace.folder)
        _require_fit(adapter, build, arguments)
        model = build(**arguments)
        # A builder may pick a device itself, and a first pass may cache tensors that `to` skips.
        if isinstance(model, nn.Module):
            model.to(device)
            return model
    raise InputError(
        f"{adapter.file}:{adapter.function} returned a {type(model).__name__}.",
        "It must return a torch.nn.Module.",
    )


@torch.no_grad()
def _cut(model: nn.Module, trial: Callable[[], list[Tensor]], depth: int) -> bool:
    """Whether the states are a prefix of the whole model's, which only a trial can tell."""
    blocks = getattr(model, "blocks", None)
    if not isinstance(blocks, nn.ModuleList):
        raise InputError(
            "The adapter's model does not show its blocks, so it cannot be cut to a depth.",
            "Keep them in an nn.ModuleList named `blocks`, as `harness init` does.",
        )
    whole, is_shorter = trial(), depth < len(blocks)
    keep_first(blocks, depth)
    cut = trial()
    agrees = all(map(torch.equal, cut, whole))
    if is_shorter and agrees and len(cut) == len(whole):
        raise InputError(
            f"Cutting the model's `blocks` to {depth} changed none of its states.",
            "Have its forward run that very list, not a copy of it.",
        )
    return agrees and len(cut) == depth + 1


def _find_function(adapter: Adapter, folder: Path) -> Callable[..., object]:
    loader = SourceFileLoader(_MODULE_NAME, str(folder / adapter.file))
    module_spec = spec_from_loader(_MODULE_NAME, loader)
    assert module_spec is not None
    module = sys.modules[_MODULE_NAME] = module_from_spec(module_spec)
    loader.exec_module(module)
    functions: dict[str, Callable[..., object]] = dict(inspect.getmembers(module, callable))
    if adapter.function not in functions:
        raise InputError(
            f"{adapter.file} has no function '{adapter.function}'.",
            suggest(adapter.function, functions) if functions else "Define it.",
        )
    return functions[adapter.function]


def _require_fit(
    adapter: Adapter, build: Callable[..., object], arguments: dict[str, object]
) -> None:
    signature = inspect.signature(build)
    try:
        signature.bind(**arguments)
    except TypeError as error:
        raise InputError(
            f"{adapter.file}:{adapter.function}{signature} does not fit the manifest: {error}.",
            "Each of `options` arrives as a keyword argument, and so does `checkpoint` when its "
            "file is at hand.",
        ) from error


@contextmanager
def _running(adapter: Adapter, workspace: Workspace) -> Iterator[None]:
    """Run the user's code in its workspace, and report a failure by its file and line."""
    try:
        with chdir(workspace.folder), watching(workspace.watch):
            yield
    except Exception as error:
        if is_explained(error):
            raise
        raise _failure(error, adapter, workspace) from error


def _failure(error: Exception, adapter: Adapter, workspace: Workspace) -> InputError:
    place = adapter.file
    for frame in traceback.extract_tb(error.__traceback__):
        if Path(frame.filename).is_relative_to(workspace.folder):
            place = f"{Path(frame.filename).relative_to(workspace.folder)}:{frame.lineno}"
    detail = str(error)
    if isinstance(error, pickle.UnpicklingError):  # torch goes on to advise turning its safety off.
        detail = detail.partition("\n")[0].partition(". ")[0]
    for folder in (workspace.folder, workspace.checkpoint_folder):
        detail = detail.replace(f"{folder}/", "").replace(str(folder), ".")
    remedy = _REMEDIES.get(type(error), "Correct it; the job's log has the whole trace.")
    not_found = [each for each in workspace.watch.not_found if each.pattern is None]
    named = [each for each in not_found if Path(each.path).name in detail]
    if type(error) not in _REMEDIES and (named or (not_found and isinstance(error, OSError))):
        lookup = (named or not_found)[-1]
        remedy = f"It looked for {lookup.path}, which is not among its inputs. {lookup.remedy}"
    return InputError(f"The adapter failed at {place} ({type(error).__name__}: {detail}).", remedy)
