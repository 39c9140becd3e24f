"""A Hugging Face checkpoint's tensors, under the names that today's classes give them."""

import re
from collections import Counter
from collections.abc import Iterable

import torch
from transformers.conversion_mapping import get_checkpoint_conversion_mapping

from harness.contract.model_folder import Folder
from harness.worker.upstreams.tensors import StoredTensor, Tensors, read_safetensors, tensors_under
from harness.worker.upstreams.torch_file import read_torch_file
from harness.worker.upstreams.upstream import LibraryModel

_MASK_VECTOR = "masked_spec_embed"
# Its name in the first conversions from fairseq.
_OLD_MASK_VECTOR = "mask_time_emb_vector"


def read_tensors(folder: Folder, names: Iterable[str]) -> Tensors:
    stored: dict[str, object] = {}
    for name in names:
        read = read_safetensors if name.endswith(".safetensors") else read_torch_file
        stored |= read(folder[name]())
    return tensors_under("", stored)


def encoder_prefix(held_as: str, names: Iterable[str]) -> str:
    """What the names of the encoder's tensors start with; nothing if it was saved by itself."""
    matches = (re.match(rf"(\w+\.)*?{held_as}\.", name) for name in names)
    prefixes = Counter(match[0] for match in matches if match)
    return max(prefixes, key=prefixes.__getitem__, default="")


def under_current_names(class_name: str, tensors: Tensors) -> Tensors:
    """Files keep the names of a model's first release, which transformers changes on loading."""
    renamings = [
        *(get_checkpoint_conversion_mapping(class_name) or []),
        *get_checkpoint_conversion_mapping("legacy"),
    ]
    renamed = {}
    for name, tensor in tensors.items():
        for renaming in renamings:
            name, _ = renaming.rename_source_key(name)
        renamed[name] = tensor
    return renamed


def with_mask_vector(tensors: Tensors, config: LibraryModel) -> Tensors:
    """Only training uses it, and released files have or lack it whatever their config says."""
    neighbours = (re.match(r"(.*?)feature_(extractor|projection)\.", name) for name in tensors)
    neighbour = next(filter(None, neighbours), None)
    if neighbour is None or not hasattr(config, "mask_time_prob"):
        return tensors
    name = neighbour[1] + _MASK_VECTOR
    names = (name, neighbour[1] + _OLD_MASK_VECTOR)
    others = {key: tensor for key, tensor in tensors.items() if key not in names}
    if not (config.mask_time_prob > 0 or config.mask_feature_prob > 0):
        return others
    zeros = StoredTensor((config.hidden_size,), lambda: torch.zeros(config.hidden_size))
    return {**others, name: tensors.get(name, zeros)}
