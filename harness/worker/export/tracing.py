"""torch's exporter, for a module whose one input may have any length along its second axis."""

import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import onnx_ir as ir
import torch
from torch import Tensor, nn
from torch.export import Dim, ExportedProgram
from torch.fx.experimental.symbolic_shapes import GuardOnDataDependentSymNode

from harness.contract.audio import SAMPLE_RATE
from harness.errors import HarnessError
from harness.worker.export.gaps import keeping_lengths_free, translations

# From 0.1 s to 5 minutes, with every kind of remainder, and some whole seconds.
_LENGTHS = sorted(
    {round(1600 * 1.05**step) for step in range(165)} | {SAMPLE_RATE * n for n in range(1, 33)}
)
_WELL_PAST = 1.5
# Folders whose code is not the model's.
_MACHINERY = {"torch", "onnxscript", "export", "contextlib.py"}
_REMEDY = (
    "A model can be exported if it uses torch alone, and takes the same steps for every "
    "recording. Change it, or run without it."
)


def trace(module: nn.Module, example: Tensor) -> ExportedProgram:
    with _refusing(), keeping_lengths_free():
        return torch.export.export(module.eval(), (example,), dynamic_shapes=[{1: Dim.DYNAMIC}])


def as_onnx(traced: ExportedProgram) -> ir.Model:
    traced.graph.eliminate_dead_code()
    traced.graph_module.recompile()
    with _refusing():
        program = torch.onnx.export(traced, custom_translation_table=translations(), verbose=False)
    assert program is not None
    return program.model


def lengths_on_other_paths(traced: ExportedProgram) -> list[int]:
    """For each condition on the length that the trace took for granted, some that break it.

    ONNX keeps none of them. Most only choose between kernels, but some change the result.
    """
    (name,) = traced.graph_signature.user_inputs
    (given,) = traced.graph.find_nodes(op="placeholder", target=name)
    length = given.meta["val"].shape[1].node
    found: set[int] = set()
    for guard in length.shape_env.guards:
        breaking = [n for n in _LENGTHS if not guard.expr.xreplace({length.expr: n})]
        longer = [n for n in breaking if n > length.hint]
        # Just past a limit, a model that crops its audio there would hardly differ.
        well_past = [n for n in longer if n <= _WELL_PAST * longer[0]][-1:]
        found.update([n for n in breaking if n < length.hint][:1], well_past)
    return sorted(found)


@contextmanager
def _refusing() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        raise HarnessError(f"torch's exporter {_obstacle(error)}.", _REMEDY) from error


def _obstacle(error: BaseException) -> str:
    while error.__cause__:
        error = error.__cause__
    files = [(Path(f.filename), f.lineno) for f in traceback.extract_tb(error.__traceback__)]
    places = [f"{file.name}:{line}" for file, line in files if not _MACHINERY & set(file.parts)]
    place = f" at {places[-1]}" if places else ""
    if isinstance(error, GuardOnDataDependentSymNode):
        return f"cannot follow the model{place}, where the next step depends on a tensor's values"
    if "specialized it to be a constant" in str(error):
        return "finds that the model's code turns the audio's length into a fixed number"
    first_line = str(error).strip().partition("\n")[0].rstrip(".")
    return f"cannot follow the model{place} ({type(error).__name__}: {first_line})"
