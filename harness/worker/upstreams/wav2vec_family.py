"""wav2vec 2.0, HuBERT and data2vec, whose classes have the same interface in fairseq and s3prl."""

from dataclasses import dataclass, fields
from types import ModuleType, SimpleNamespace
from typing import Self

from torch import Tensor, nn

from harness.contract.audio import SAMPLE_RATE
from harness.errors import InputError
from harness.worker.upstreams.blueprint import (
    USE_AN_ADAPTER,
    Blueprint,
    Settings,
    require_16_khz,
    require_known,
)
from harness.worker.upstreams.conflicts import passed_over
from harness.worker.upstreams.conv_layers import literal_conv_layers
from harness.worker.upstreams.tensors import Tensors, left_out, unwrap
from harness.worker.upstreams.upstream import LibraryModel, tap_encoder

# What the names of each kind's classes start with.
KINDS = {"wav2vec2": "Wav2Vec2", "hubert": "Hubert", "data2vec": "Data2VecAudio"}
_KINDS_BY_FAIRSEQ_NAME = {"wav2vec2": "wav2vec2", "hubert": "hubert", "data2vec_audio": "data2vec"}

BLOCKS = "encoder.layers"
# Batch norm ahead of the positional convolution, in place of its weight norm. It is newer than the
# pinned classes.
_BATCH_NORM = "conv_pos_batch_norm"

_FOR_INFERENCE = {
    # The default pads an odd frame count, which the published figures do not include.
    "required_seq_len_multiple": 1,
    "checkpoint_activations": False,
    "fp16": False,
    # Used only in training, and a file may hold them as code or as a reference to another setting.
    "latent_temp": (2, 0.5, 0.999995),
    "label_rate": 50,
}


@dataclass(frozen=True)
class Classes:
    kind: str
    config: type
    model: type

    @classmethod
    def of(cls, kind: str, module: ModuleType) -> Self:
        stem = KINDS[kind]
        return cls(kind, getattr(module, f"{stem}Config"), getattr(module, f"{stem}Model"))


def kind_of(fairseq_name: object) -> str:
    if fairseq_name not in _KINDS_BY_FAIRSEQ_NAME:
        raise InputError(
            f"The checkpoint holds fairseq's model '{fairseq_name}', "
            "not wav2vec 2.0, HuBERT or data2vec.",
            USE_AN_ADAPTER,
        )
    return _KINDS_BY_FAIRSEQ_NAME[str(fairseq_name)]


def from_architecture(classes: Classes, settings: Settings) -> Blueprint:
    """HuBERT's `labels` is the number of its label embeddings."""
    known = _defaults(classes)
    require_known(settings, [*known, "labels"] if classes.kind == "hubert" else known)
    if settings.get("required_seq_len_multiple", 1) != 1:
        raise InputError(
            "`architecture.required_seq_len_multiple` would pad the frames, which is never done.",
            "Remove it.",
        )
    labels = [settings["labels"]] if "labels" in settings else []
    return Blueprint(lambda: _build(classes, settings, labels), read_states, blocks=BLOCKS)


def from_checkpoint(
    classes: Classes,
    settings: Settings,
    sections: list[Settings],
    tensors: Tensors,
    *,
    fine_tuned: bool = False,
) -> Blueprint:
    """A fine-tuned model has its output layer, `proj`, in place of the pre-training modules.

    `sections` are where the file may describe the model's input, the deciding one first.
    """
    require_16_khz(sections[0].get("sample_rate"))
    tensors, dropped = unwrap(tensors, ["feature_extractor.conv_layers.0.0.weight"])
    if classes.kind == "data2vec":
        dropped += [name for name in tensors if name.startswith("final_proj.")]
        tensors = {name: each for name, each in tensors.items() if name not in dropped}
    labels = _label_sets(settings, tensors)

    def build() -> LibraryModel:
        model = _build(classes, settings, labels)
        if fine_tuned:
            model.remove_pretraining_modules()
            if "proj.weight" in tensors:
                outputs, inputs = tensors["proj.weight"].shape
                model.proj = nn.Linear(inputs, outputs)
        return model

    normalize, remarks = recorded_normalisation(sections)
    defaults = _defaults(classes)
    if "arch" not in settings:  # Otherwise they lie among all the other options of the training.
        remarks += passed_over(settings, [*defaults, "_name", "normalize"])
    given = {key: value for key, value in settings.items() if value is not None}
    return Blueprint(
        build,
        read_states,
        tensors,
        normalize,
        remarks=remarks + left_out(dropped),
        settings={**defaults, **given, "model": classes.kind, "labels": sum(labels)},
        blocks=BLOCKS,
    )


def recorded_normalisation(sections: list[Settings]) -> tuple[bool | None, list[str]]:
    """None if the file has only a reference to a setting that it lacks."""
    recorded = [each["normalize"] for each in sections if each.get("normalize") is not None]
    if not recorded:
        return False, [
            "The checkpoint has no `normalize` setting, which its library takes to mean false."
        ]
    return next((bool(each) for each in recorded if isinstance(each, int)), None), []


def read_states(model: LibraryModel, waveform: Tensor) -> list[Tensor]:
    with tap_encoder(model.encoder, time_first=True) as states:
        model(waveform, mask=False, features_only=True)
    return states


def _label_sets(settings: Settings, tensors: Tensors) -> list[int]:
    """Sizes that give HuBERT's head the stored shapes, in place of the label folder's files."""
    if "label_embs_concat" not in tensors:
        return []
    labels, width = tensors["label_embs_concat"].shape
    untied = settings.get("untie_final_proj") and "final_proj.weight" in tensors
    count = tensors["final_proj.weight"].shape[0] // width if untied else 1
    return [labels] + [0] * (count - 1)


def _defaults(classes: Classes) -> Settings:
    """Every setting that can be applied."""
    return {**{each.name: each.default for each in fields(classes.config)}, _BATCH_NORM: False}


def _build(classes: Classes, settings: Settings, label_sets: list[int]) -> LibraryModel:
    given = {**settings, **_FOR_INFERENCE}
    known = [field.name for field in fields(classes.config)]
    config = classes.config(**{key: given[key] for key in known if given.get(key) is not None})
    config.conv_feature_layers = literal_conv_layers(config.conv_feature_layers)
    if classes.kind == "hubert":
        dictionaries: list[range | None] = [range(size) for size in label_sets]
        task = SimpleNamespace(sample_rate=SAMPLE_RATE)
        model = classes.model(config, task, dictionaries or [None])
    else:
        model = classes.model(config)
    if classes.kind == "data2vec":
        model.remove_pretraining_modules()  # As s3prl does, so that the counts agree with it.
    if settings.get(_BATCH_NORM):
        convolution, *after = model.encoder.pos_conv
        model.encoder.pos_conv = nn.Sequential(
            nn.BatchNorm1d(config.encoder_embed_dim),
            nn.utils.remove_weight_norm(convolution),
            *after,
        )
    return model
