"""Which files of a Hugging Face folder make the model: the ones that transformers would read."""

import json
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, TypeAlias

from harness.errors import InputError

# Files by name. Asking for one's path may download it.
Folder: TypeAlias = Mapping[str, Callable[[], Path]]

CONFIG = "config.json"
PROCESSOR, EXTRACTOR = "processor_config.json", "preprocessor_config.json"
PEFT_CONFIG = "adapter_config.json"
# In each of these, the first that a folder has is the one used.
PEFT_WEIGHTS = ("adapter_model.safetensors", "adapter_model.bin")
_INDEX = ".index.json"
WEIGHTS = (
    "model.safetensors",
    f"model.safetensors{_INDEX}",
    "pytorch_model.bin",
    f"pytorch_model.bin{_INDEX}",
)
# Encoders that share a checkpoint with gigabytes of language model.
_TOWERS = {"audio_tower", "speech_encoder"}


def read_settings(folder: Folder, name: str) -> dict[str, Any]:
    """A JSON file's contents; nothing if the folder lacks it."""
    if name not in folder:
        return {}
    path = folder[name]()
    try:
        return {**json.loads(path.read_bytes())}
    except (ValueError, TypeError) as error:
        raise InputError(
            f"The checkpoint's {name} is not a JSON object ({error}).",
            "Correct it, or fetch it again.",
        ) from error


def weights_entry(folder: Folder) -> str | None:
    """The file that holds the weights, or lists their shards."""
    if named := read_settings(folder, CONFIG).get("transformers_weights"):
        return str(named) if str(named) in folder else None
    return next((name for name in WEIGHTS if name in folder), None)


def weight_files(folder: Folder, entry: str, *, encoder_only: bool = True) -> list[str]:
    if not entry.endswith(_INDEX):
        return [entry]
    shards = read_settings(folder, entry).get("weight_map")
    if not shards or not isinstance(shards, dict):
        raise InputError(f"The checkpoint's {entry} lists no shards.", "Copy or fetch it again.")
    tower = [file for name, file in shards.items() if _TOWERS & set(name.split("."))]
    names = sorted(set(map(str, tower if tower and encoder_only else shards.values())))
    if missing := [name for name in names if name not in folder]:
        raise InputError(
            f"The checkpoint's folder lacks {', '.join(missing)}.", "Copy or fetch it again."
        )
    return names


def peft_weights(folder: Folder) -> str | None:
    """The weights of the folder's PEFT adapter, if it has one."""
    found = next((name for name in PEFT_WEIGHTS if name in folder), None)
    if (found is None) == (PEFT_CONFIG in folder):
        has, lacks = (found, PEFT_CONFIG) if found else (PEFT_CONFIG, PEFT_WEIGHTS[0])
        raise InputError(
            f"The checkpoint's folder has {has} but no {lacks}.",
            "Copy that too or, to measure the model without its PEFT adapter, remove the other.",
        )
    return found
