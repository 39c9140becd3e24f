"""Fills the gaps in torch's exporter that speech models meet."""

import builtins
from collections.abc import Callable, Iterator, Sized
from contextlib import ExitStack, contextmanager
from typing import Any
from unittest.mock import patch

import torch
from onnx.numpy_helper import from_array
from onnxscript import opset18 as op
from onnxscript.function_libs.torch_lib.ops.core import aten_gru, aten_lstm
from torch import Tensor

_RECURRENT = {"gru": aten_gru, "lstm": aten_lstm}
_TAPERS = (torch.ops.aten.hann_window, torch.ops.aten.hamming_window)


@contextmanager
def keeping_lengths_free() -> Iterator[None]:
    """`len` of a tensor would fix its length, and so would a recurrent layer, which is unrolled."""
    plain = builtins.len

    def symbolic(sized: Sized) -> int:
        return sized.shape[0] if isinstance(sized, Tensor) else plain(sized)

    with ExitStack() as patches:
        for name in _RECURRENT:
            patches.enter_context(patch(f"torch._VF.{name}", getattr(torch.ops.harness, name)))
        patches.enter_context(patch("builtins.len", symbolic))
        yield


def translations() -> dict[Any, Any]:
    """From torch's operators to ONNX. The spectra's tapers are constants."""
    tapers = [getattr(taper, form) for taper in _TAPERS for form in taper.overloads()]
    recurrent = {getattr(torch.ops.harness, name).default: to for name, to in _RECURRENT.items()}
    return {taper: _as_constant(taper) for taper in tapers} | recurrent


def _as_constant(make: Callable[..., Tensor]) -> Callable[..., object]:
    def translate(*arguments: object, **named: object) -> object:
        return op.Constant(value=from_array(make(*arguments).numpy()))

    return translate


def _recurrent_shapes(rows: Tensor, initial: Any, *settings: Any) -> tuple[Tensor, ...]:
    states = [initial] if isinstance(initial, Tensor) else initial
    *_, bidirectional, _batch_first = settings
    width = states[0].shape[2] * (1 + bidirectional)
    return rows.new_empty(*rows.shape[:2], width), *map(torch.empty_like, states)


for _name in _RECURRENT:
    _schema = str(getattr(torch.ops.aten, _name).input._schema)
    torch.library.define(f"harness::{_name}", _schema[_schema.index("(") :])
    torch.library.register_fake(f"harness::{_name}", _recurrent_shapes)
