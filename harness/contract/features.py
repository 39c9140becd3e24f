"""The extraction job, and the folder of features that it fills.

Utterance i of the audio set has its states in `frames_file(i)`, a .npy array of shape
[layers, frames, width]. POOLED_FILE holds every utterance's time average of the states, each
divided by its scale: float32 [utterances, layers, width].
"""

from typing import Literal

from harness.contract.base import Input, Job, Record
from harness.contract.model import Loading, ModelSpec

POOLED_FILE = "pooled.npy"

# "raw": float32, as the model gives them.
# "normalised": float16, layer-normalised as the probes need. A single state is only divided by its
#   scale, and is float32, unless it is FBANK's.
# "pooled": no frame files.
Form = Literal["raw", "normalised", "pooled"]
BYTES_PER_VALUE: dict[Form, int] = {"raw": 4, "normalised": 2, "pooled": 0}
# Of the model's large matrix products. All else is float32 either way.
Precision = Literal["float32", "bfloat16"]


def frames_file(index: int) -> str:
    return f"frames/{index:06d}.npy"


class ExtractJob(Job):
    stage: Literal["extract"] = "extract"
    model: ModelSpec
    audio: Input
    form: Form
    # If counting has measured it, which spares three passes.
    stride: int | None = None
    # False runs the model on torch's own kernels alone.
    tuned_kernels: bool = True
    # With the tuned kernels: try it, and keep it if it hardly moves this model's states.
    bfloat16: bool = False


class UtteranceFeatures(Record):
    id: str
    frames: int
    # Of its frames file, if there is one, followed by its row of POOLED_FILE.
    sha256: str


class ExtractResult(Record):
    form: Form
    layers: int
    width: int
    stride: int
    normalize: bool
    loading: Loading = Loading()
    precision: Precision = "float32"
    # Each state's size, so that no probe depends on it. 1 for FBANK, and in the raw form.
    scales: list[float] = []
    utterances: list[UtteranceFeatures]
    # SHA-256 of the utterances' hex digests, joined in order with nothing between.
    sha256: str
