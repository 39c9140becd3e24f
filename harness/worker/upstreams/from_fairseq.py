"""fairseq's wav2vec 2.0, HuBERT and data2vec, pre-trained or fine-tuned."""

from importlib import import_module

from harness.contract.model import ModelSpec
from harness.errors import InputError
from harness.worker.upstreams import wav2vec_family
from harness.worker.upstreams.blueprint import (
    Blueprint,
    Settings,
    checkpoint_contents,
    split_architecture,
)
from harness.worker.upstreams.importing import hashable_dataclasses, without_deepspeed
from harness.worker.upstreams.tensors import tensors_under

_MODULES = {
    "wav2vec2": "fairseq.models.wav2vec.wav2vec2",
    "hubert": "fairseq.models.hubert.hubert",
    "data2vec": "fairseq.examples.data2vec.models.data2vec_audio",
}
# In a fine-tuned model.
_ENCODER, _OUTPUT_LAYER = "w2v_encoder.w2v_model.", "w2v_encoder.proj."


def import_library() -> None:
    _classes("wav2vec2")


def read_blueprint(spec: ModelSpec) -> Blueprint:
    contents = checkpoint_contents(spec)
    if contents is None:
        kind, settings = split_architecture(spec, "model", wav2vec_family.KINDS)
        return wav2vec_family.from_architecture(_classes(kind), settings)
    config = contents.get("cfg") or contents.get("args") or {}
    settings, task = _model_and_task(config)
    sections = [task, settings, config]
    if "model" not in contents or not _name(settings):
        raise InputError(
            "The checkpoint is not one of fairseq's: it lacks `model`, or both `cfg` and `args`.",
            "Give the file itself as the target, and its family is detected.",
        )
    tensors = tensors_under("", contents["model"])
    fine_tuned = any(_ENCODER in name for name in tensors)
    if fine_tuned:
        settings, task = _pre_training_settings(settings)
        sections = [task, settings, *sections]
        tensors = {
            name.replace(_ENCODER, "").replace(_OUTPUT_LAYER, "proj."): each
            for name, each in tensors.items()
        }
    classes = _classes(wav2vec_family.kind_of(_name(settings)))
    return wav2vec_family.from_checkpoint(
        classes, settings, sections, tensors, fine_tuned=fine_tuned
    )


def _model_and_task(config: Settings) -> tuple[Settings, Settings]:
    """`cfg` has a section for each; the older `args` holds everything side by side."""
    if isinstance(config.get("model"), dict):
        return config["model"], config.get("task") or {}
    return config, config


def _name(settings: Settings) -> object:
    return settings.get("_name") or settings.get("arch")


def _pre_training_settings(fine_tuning: Settings) -> tuple[Settings, Settings]:
    if not fine_tuning.get("w2v_args"):
        raise InputError(
            "The fine-tuned checkpoint does not record its encoder's architecture (`w2v_args`).",
            "Load it in fairseq beside its pre-trained checkpoint, and save it again.",
        )
    return _model_and_task(fine_tuning["w2v_args"])


def _classes(kind: str) -> wav2vec_family.Classes:
    with hashable_dataclasses(), without_deepspeed():
        return wav2vec_family.Classes.of(kind, import_module(_MODULES[kind]))
