"""How a worker gets the upstream model."""

from typing import Literal

from pydantic import AliasChoices, Field, JsonValue

from harness.contract.base import Input, Record

# How far above its checkpoint's folder a file of an adapter's may lie.
MOST_FOLDERS_UP = 4
# transformers' types that fill each clip up to Whisper's window, and can do without.
MAY_BE_UNPADDED = ("whisper", "qwen2_audio", "qwen2_audio_encoder", "voxtral", "voxtral_encoder")

Start = Literal["adapter", "checkpoint", "root"]
_REMEDIES: dict[Start, str] = {
    "adapter": "List it under `files` in the manifest, which also puts it into the run folder.",
    "checkpoint": "List it under `checkpoint_files` in the manifest.",
    "root": "Make it the `checkpoint`; or link it into the adapter's folder, list it under "
    "`files`, and open it by its name there.",
}


class Checkpoint(Record):
    """One file, or the files of a Hugging Face folder by their names in it."""

    file: Input | None = None
    folder: dict[str, Input] = {}
    # False for a folder of which only the configuration was fetched.
    has_weights: bool = True
    # Other files that belong to it, by their paths from the folder in which it lies.
    beside: dict[str, Input] = {}
    # Its own name, where an adapter may go by that.
    name: str | None = None

    @property
    def files(self) -> list[Input]:
        return [*filter(None, [self.file]), *self.folder.values(), *self.beside.values()]


class Adapter(Record):
    """A function of the user's, in a snapshot of its file and the files that it uses."""

    folder: Input
    file: str
    function: str


class Lookup(Record):
    """A path, or a pattern of paths, that is absolute or starts from one of the user's folders."""

    start: Start
    path: str
    pattern: str | None = None

    @property
    def remedy(self) -> str:
        return _REMEDIES[self.start]


class Loading(Record):
    """What building a model showed that a reader of its figures must know."""

    # Its weights are as they were drawn, whether or not the manifest declares that.
    untrained: bool = False
    # Whole sentences: a setting that was overridden or assumed, tensors that were left out.
    remarks: list[str] = []
    # It was cut to a depth N, and its states are the first N + 1 of any deeper cut's.
    is_prefix: bool = False
    # It pads each clip to a multiple of so many samples, and pays for them all.
    padded_to: int | None = None
    # What an adapter looked for and was not given. For the host alone: paths may be private.
    # Schema 2 has it under the second name.
    not_found: list[Lookup] = Field(
        default=[], validation_alias=AliasChoices("not_found", "missed")
    )


class ModelSpec(Record):
    """An adapter builds the model if there is one. Otherwise the family's loader does, from the
    checkpoint if there is one, and else from `architecture` alone."""

    family: str
    architecture: dict[str, JsonValue] | None = None
    checkpoint: Checkpoint | None = None
    adapter: Adapter | None = None
    options: dict[str, JsonValue] = {}
    # Waveform normalisation. None: read it from the checkpoint.
    normalize: bool | None = None
    # A declared control: the architecture with weights drawn from the job's seed.
    random_weights: bool = False
    # Keep only the first so many blocks.
    depth: int | None = None
    # Run on each clip's own frames, where the model as published pads it to a window.
    unpadded: bool = False

    @property
    def is_fbank(self) -> bool:
        return self.checkpoint is None and (self.architecture or {}).get("model") == "fbank"
