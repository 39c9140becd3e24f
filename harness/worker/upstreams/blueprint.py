"""What a family's loader makes of a checkpoint or of a manifest's architecture."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

from torch import nn

from harness.contract.audio import SAMPLE_RATE
from harness.contract.model import ModelSpec
from harness.errors import InputError, suggest
from harness.worker.upstreams.tensors import Tensors
from harness.worker.upstreams.torch_file import read_torch_file
from harness.worker.upstreams.upstream import LibraryModel, StateReader

# A library's configuration, as a file gives it. Only that library knows the types.
Settings: TypeAlias = Mapping[str, Any]

USE_AN_ADAPTER = "For any other model, write an adapter: `harness init NAME` starts one."


@dataclass(frozen=True)
class Blueprint:
    build: Callable[[], nn.Module]
    read_states: StateReader
    # Under the names that the built model gives them. None if there are no weights to load.
    tensors: Tensors | None = None
    # Waveform normalisation. None if the source does not say.
    normalize: bool | None = None
    # Fixed signal processing ahead of the model.
    front_end: nn.Module | None = None
    # Of the waveform normalisation.
    epsilon: float = 1e-5
    # For the report: what was assumed, or left out.
    remarks: Sequence[str] = ()
    # A checkpoint's own, with the library's defaults, under the keys that `architecture` has.
    settings: Settings | None = None
    # Makes the tensors of a file that holds only weights into `tensors`.
    fit: Callable[[Tensors], Tensors] = dict
    # The path of the built model's list of blocks. None if it is not a stack of blocks.
    blocks: str | None = None
    # Each clip is padded to a multiple of so many samples.
    padded_to: int | None = None
    # Removes what else a model that is cut to a depth must lose.
    trim: Callable[[LibraryModel], None] | None = None


def checkpoint_contents(spec: ModelSpec) -> Settings | None:
    """What the checkpoint file holds, if there is one."""
    if spec.checkpoint is None:
        return None
    if spec.checkpoint.file is None:
        raise InputError(
            f"The family {spec.family} takes a checkpoint file, not a folder.",
            "Name the file, or set `family: transformers` for a Hugging Face folder.",
        )
    return read_torch_file(spec.checkpoint.file.path)


def split_architecture(spec: ModelSpec, key: str, kinds: Collection[str]) -> tuple[str, Settings]:
    """The kind of model that the architecture names under `key`, and its other settings."""
    settings = dict(spec.architecture or {})
    kind = str(settings.pop(key, ""))
    if kind not in kinds:
        raise InputError(
            f"`architecture.{key}` is '{kind}', which the family {spec.family} does not know.",
            suggest(kind, kinds),
        )
    return kind, settings


def require_known(
    settings: Settings, known: Collection[str], section: str = "architecture"
) -> None:
    """The libraries ignore a misspelt key, and would build another model without a word."""
    for key in settings:
        if key not in known:
            remedy = suggest(key, known) if known else "This model takes none; remove it."
            raise InputError(f"`{section}` has the unknown key '{key}'.", remedy)


def require_16_khz(rate: object) -> None:
    if isinstance(rate, int | float) and rate != SAMPLE_RATE:
        raise InputError(
            f"The checkpoint was trained on {rate} Hz audio; the benchmark is {SAMPLE_RATE} Hz.",
            "Write an adapter that resamples: `harness init NAME` starts one.",
        )
