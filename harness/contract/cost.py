"""The profiling job."""

from typing import Literal

from harness.contract.audio import Length
from harness.contract.base import Input, Job, Record
from harness.contract.model import Loading, ModelSpec

# Beside the result, if the job has tasks.
TASK_COSTS_FILE = "tasks.json"


class TaskClips(Record):
    """Those of an audio set on which a task is tested."""

    audio: Input
    ids: list[str]


def clip_of_task(task: str, clip: str) -> str:
    """As a count's messages name it."""
    return f"{task}/{clip}"


class TaskCost(Record):
    # For each state, the MACs up to it on all the tested clips.
    state_macs: list[int]
    # With `latency`.
    real_time_factors: list[float] = []


class TaskCosts(Record):
    tasks: dict[str, TaskCost]


class ProfileJob(Job):
    stage: Literal["profile"] = "profile"
    model: ModelSpec
    lengths: list[Length]
    # The audio set with these utterances, if at hand. Needed only where work depends on values.
    audio: Input | None = None
    tasks: dict[str, TaskClips] = {}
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
