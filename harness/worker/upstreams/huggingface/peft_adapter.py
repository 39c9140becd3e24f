"""A PEFT adapter, applied unmerged as transformers does, so that its weights and work count."""

import re
from dataclasses import dataclass

from torch import nn

from harness.contract.model_folder import PEFT_CONFIG, Folder, peft_weights, read_settings
from harness.errors import InputError
from harness.worker.upstreams.blueprint import Settings
from harness.worker.upstreams.huggingface.encoders import Encoder
from harness.worker.upstreams.huggingface.weights import (
    encoder_prefix,
    read_tensors,
    under_current_names,
)
from harness.worker.upstreams.tensors import Tensors, tensors_under
from harness.worker.upstreams.upstream import LibraryModel

_METHODS = ("LORA", "IA3")
_OWN_TENSOR = re.compile(r"(.+)\.(lora_A|lora_B|lora_magnitude_vector|ia3_l)(\.\w+)?")
_APPLIED = frozenset(
    """
    peft_type r lora_alpha lora_bias use_rslora use_dora rank_pattern alpha_pattern bias
    target_modules exclude_modules feedforward_modules layers_to_transform layers_pattern
    fan_in_fan_out modules_to_save
    """.split()  # noqa: SIM905
)
_WITHOUT_EFFECT = frozenset(
    """
    base_model_name_or_path revision task_type auto_mapping peft_version inference_mode
    lora_dropout megatron_core qalora_group_size eva_config init_ia3_weights ensure_weight_tying
    """.split()  # noqa: SIM905
)
# The others, such as PiSSA and OLoRA, also change the base's weights.
_PLAIN_INITIALISATIONS = (True, "gaussian", "eva", "orthogonal")
# An adapter of these alone has no name that shows where the encoder was.
_BESIDE_THE_ENCODER = frozenset(
    "decoder text_decoder text_encoder language_model multi_modal_projector lm_head".split()  # noqa: SIM905
)
_MERGE_IT = "Merge it with peft's merge_and_unload(), and write the result with save_pretrained."


@dataclass(frozen=True)
class PeftAdapter:
    settings: Settings
    # The encoder's path in the model that was trained, which the settings' patterns refer to.
    prefix: str
    # Those of the encoder, by their names in it.
    tensors: Tensors
    reaches_outside: bool

    @property
    def remarks(self) -> list[str]:
        method = "A LoRA" if self.settings["peft_type"] == "LORA" else "An IA3"
        effect = (
            "was applied unmerged, so its parameters and MACs are counted"
            if self.tensors
            else "came with the model, but it changes nothing in the encoder"
        )
        rest = ["Its parts outside the encoder were left out."] if self.reaches_outside else []
        return [" ".join([f"{method} adapter {effect}.", *rest])]

    def inject(self, encoder: LibraryModel) -> None:
        if not self._adapted():
            return
        import peft  # slow to import

        holder = encoder
        for name in reversed(self.prefix.split(".")[:-1]):
            holder = nn.ModuleDict({name: holder})
        peft.inject_adapter_in_model(peft.PeftConfig.from_peft_type(**self.settings), holder)
        # A retrained module replaces the base's, and peft would keep both.
        for path, module in list(encoder.named_modules()):
            if isinstance(module, peft.utils.ModulesToSaveWrapper):
                encoder.set_submodule(path, module.original_module)

    def over(self, base: Tensors, prefix: str) -> Tensors:
        """All tensors, named as after `inject`. The base has the encoder under `prefix`."""
        adapted = {prefix + module for module in self._adapted()}
        own = {prefix + name.replace(".base_layer.", "."): t for name, t in self.tensors.items()}
        named = {}
        for name, tensor in {**base, **own}.items():
            module, _, last = name.rpartition(".")
            if match := _OWN_TENSOR.fullmatch(name):
                ending = ".weight" if match[2] == "lora_magnitude_vector" else match[3] or ""
                name = f"{match[1]}.{match[2]}.default{ending}"
            elif module in adapted:
                name = f"{module}.base_layer.{last}"
            named[name] = tensor
        return named

    def _adapted(self) -> set[str]:
        return {match[1] for match in map(_OWN_TENSOR.fullmatch, self.tensors) if match}


def read_peft_adapter(folder: Folder, encoder: Encoder) -> PeftAdapter | None:
    if (file := peft_weights(folder)) is None:
        return None
    settings = read_settings(folder, PEFT_CONFIG)
    if (method := settings.get("peft_type")) not in _METHODS:
        raise InputError(f"The PEFT adapter's method, {method}, is not LoRA or IA3.", _MERGE_IT)
    for key, value in settings.items():
        is_plain = key == "init_lora_weights" and value in _PLAIN_INITIALISATIONS
        if value and not is_plain and key not in _APPLIED | _WITHOUT_EFFECT:
            raise InputError(
                f"The harness cannot apply `{key}: {value}` of {PEFT_CONFIG}.", _MERGE_IT
            )
    stored = {
        name.removeprefix("base_model.model."): tensor
        for name, tensor in read_tensors(folder, [file]).items()
    }
    prefix = encoder_prefix(encoder.held_as, stored)
    inside = {
        name: tensor
        for name, tensor in stored.items()
        if name.startswith(prefix) and (prefix or not _BESIDE_THE_ENCODER & set(name.split(".")))
    }
    tensors = under_current_names(encoder.class_name, tensors_under(prefix, inside))
    return PeftAdapter(settings, prefix, tensors, len(inside) < len(stored))
