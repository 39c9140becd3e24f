"""The job that writes one state of a model, with a probe fitted on all the data, as ONNX."""

from typing import Literal

from harness.contract.base import Job, Record
from harness.contract.linear import LinearJob
from harness.contract.model import ModelSpec

# Weights of over 2 GB lie beside it, in a file whose name starts with this one.
ONNX_FILE = "model.onnx"
# The package that torch's exporter needs.
EXPORTER = "onnxscript"
INPUT, OUTPUT = "waveform", "scores"


def check_file(number: int) -> str:
    """An .npz file of an INPUT, and the OUTPUT that the probe itself gives for it."""
    return f"check-{number}.npz"


class ExportJob(Job):
    stage: Literal["export"] = "export"
    # The one that the probe's features came from.
    model: ModelSpec
    probe: LinearJob
    state: int


class ExportResult(Record):
    classes: list[str]
    checks: int
