"""The profiling job."""

from typing import Literal

from harness.contract.audio import Length
from harness.contract.base import Input, Job, Record
from harness.contract.model import Loading, ModelSpec


class ProfileJob(Job):
    stage: Literal["profile"] = "profile"
    model: ModelSpec
    lengths: list[Length]
    # The audio set with these utterances, if at hand. Needed only where work depends on values.
    audio: Input | None = None
    latency: bool = False


class UtteranceCost(Length):
    frames: int
    upstream_macs: int
    modules: dict[str, int]
    # For each state, the MACs that the pass had done when it was there. Empty in older runs.
    state_macs: list[int] = []
    downstream_macs: dict[str, int]
    # The same for full SUPERB's larger heads, for the cost of the evaluation itself.
    full_downstream_macs: dict[str, int]
    mix_macs: int
    # What the leaderboard's convention adds for fused attention.
    attention_extra: int
    # The part of upstream_macs done by recurrent layers, and the 2022 profiler's operation count
    # for each call of each recurrent layer, from which its faulty figure follows.
    recurrent_macs: int
    recurrent_operations_2022: dict[str, list[int]]


class ParameterCount(Record):
    total: int
    # In tensors that some pass read.
    used: int
    # None without real weights.
    nonzero: int | None


class Latency(Record):
    real_time_factor: float
    peak_memory_bytes: int


class ProfileResult(Record):
    params: int
    used_params: int
    # None without real weights.
    nonzero_params: int | None
    # The parameters as they are held, with a quantised type's scales. None in older runs.
    weight_bytes: int | None = None
    # Parameters by the type in which they are held, such as "float32", "int8" or "nf4".
    weight_types: dict[str, int] = {}
    # Total, used and non-zero parameters by module, named as in UtteranceCost.modules.
    module_params: dict[str, ParameterCount]
    head_params: dict[str, int]
    layers: int
    width: int
    stride: int
    normalize: bool
    loading: Loading = Loading()
    # "shapes": counted without doing the arithmetic. "values": real passes on weights and audio.
    method: Literal["shapes", "values"]
    # Operators that do arithmetic with no formula. If there are any, the counts are lower bounds.
    unknown_operators: list[str]
    utterances: list[UtteranceCost]
    latency: dict[str, Latency] | None = None
