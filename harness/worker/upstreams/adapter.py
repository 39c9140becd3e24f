"""Builds a model with a function of the user's."""

import inspect
import os
import pickle
import sys
import traceback
from collections.abc import Callable, Iterator
from contextlib import chdir, contextmanager
from importlib.machinery import SourceFileLoader
from importlib.util import module_from_spec, spec_from_loader
from pathlib import Path
from tempfile import TemporaryDirectory

from torch import Tensor, nn

from harness.contract.model import Adapter, Checkpoint, ModelSpec
from harness.errors import InputError, suggest
from harness.worker.upstreams.importing import hashable_dataclasses, supply_removed_torchaudio_names
from harness.worker.upstreams.upstream import Upstream, is_explained

_MODULE_NAME = "harness_adapter"
_REMEDIES: dict[type[Exception], str] = {
    pickle.UnpicklingError: "torch.load reads only tensors and plain data, so that a checkpoint "
    "cannot run code. Save a state_dict() and load that.",
    ModuleNotFoundError: "Choose a family that has the module, or name a requirements file of "
    "your own under `family`.",
    FileNotFoundError: "List each file that the adapter reads under `files` in the manifest.",
}


def load_adapter(spec: ModelSpec, adapter: Adapter) -> Upstream:
    # With this set, a plain torch.load would run whatever a checkpoint names.
    os.environ.pop("TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD", None)
    if spec.family == "s3prl":
        supply_removed_torchaudio_names()
    sys.path.insert(0, str(adapter.folder.path))
    with (
        hashable_dataclasses(),
        chdir(adapter.folder.path),
        _checkpoint_argument(spec.checkpoint) as checkpoint,
        _blaming(adapter),
    ):
        build = _find_function(adapter)
        arguments = {**spec.options, **checkpoint}
        _require_fit(adapter, build, arguments)
        model = build(**arguments)
    if not isinstance(model, nn.Module):
        raise InputError(
            f"{adapter.file}:{adapter.function} returned a {type(model).__name__}.",
            "It must return a torch.nn.Module.",
        )

    def read_states(module: nn.Module, waveform: Tensor) -> object:
        with _blaming(adapter):
            return module(waveform)

    return Upstream(
        model,
        read_states,
        normalize=bool(spec.normalize),
        has_weights=spec.checkpoint is None or spec.checkpoint.has_weights,
    )


def _find_function(adapter: Adapter) -> Callable[..., object]:
    loader = SourceFileLoader(_MODULE_NAME, str(adapter.folder.path / adapter.file))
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
def _checkpoint_argument(checkpoint: Checkpoint | None) -> Iterator[dict[str, object]]:
    if checkpoint and checkpoint.file:
        yield {"checkpoint": checkpoint.file.path}
    elif checkpoint and checkpoint.folder:
        with TemporaryDirectory() as folder:
            for name, file in checkpoint.folder.items():
                link = Path(folder, name)
                link.parent.mkdir(parents=True, exist_ok=True)
                link.symlink_to(file.path)
            yield {"checkpoint": Path(folder)}
    else:
        yield {}


@contextmanager
def _blaming(adapter: Adapter) -> Iterator[None]:
    """Report a failure in the user's code by its file and line."""
    try:
        yield
    except Exception as error:
        if is_explained(error):
            raise
        place = adapter.file
        for frame in traceback.extract_tb(error.__traceback__):
            if Path(frame.filename).is_relative_to(adapter.folder.path):
                place = f"{Path(frame.filename).relative_to(adapter.folder.path)}:{frame.lineno}"
        # torch's own text goes on to advise turning its safety off.
        detail = str(error).partition("\n")[0].partition(". ")[0]
        raise InputError(
            f"The adapter failed at {place} ({type(error).__name__}: "
            f"{detail if isinstance(error, pickle.UnpicklingError) else error}).",
            _REMEDIES.get(type(error), "Correct it; the job's log has the whole trace."),
        ) from error
