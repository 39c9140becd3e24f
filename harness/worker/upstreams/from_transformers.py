"""Hugging Face folders. Only transformers' own classes are built, never a repository's code."""

from dataclasses import replace
from functools import partial
from importlib import import_module
from pathlib import Path
from types import MethodType

import torch
from torch import Tensor, nn

from harness.contract.audio import SAMPLE_RATE
from harness.contract.model import MAY_BE_UNPADDED, Checkpoint, ModelSpec
from harness.contract.model_folder import (
    CONFIG,
    EXTRACTOR,
    Folder,
    read_settings,
    weight_files,
    weights_entry,
)
from harness.errors import InputError
from harness.worker.upstreams.blueprint import (
    Blueprint,
    Settings,
    require_known,
    split_architecture,
)
from harness.worker.upstreams.huggingface.encoders import ENCODERS, MODEL_TYPES, Encoder
from harness.worker.upstreams.huggingface.peft_adapter import PeftAdapter, read_peft_adapter
from harness.worker.upstreams.huggingface.settings import (
    encoder_config,
    extractor_settings,
    feature_extractor,
    model_config,
    require_known_settings,
)
from harness.worker.upstreams.huggingface.spectral import UnpaddedWhisper
from harness.worker.upstreams.huggingface.weights import (
    encoder_prefix,
    read_tensors,
    under_current_names,
    with_mask_vector,
)
from harness.worker.upstreams.tensors import Tensors
from harness.worker.upstreams.upstream import LibraryModel, tap_blocks

# These count among the parameters, as they do in the other families' checkpoints.
_HEADS = ("ForCTC", "ForPreTraining")
_DEFAULT_EXTRACTOR = (
    f"The checkpoint has no {EXTRACTOR}, so the feature extractor has transformers' defaults."
)
_LANGUAGE_ADAPTERS = (
    "The model has adapters for one language: those in its main weights, which in mms-1b-all are "
    "for English. For another, load it with `target_lang` and write it with save_pretrained."
)
_UNPADDED = (
    "The encoder was run on each clip's own frames, without the padding that it was trained "
    "with, so it is not the model as published."
)


def import_library() -> None:
    """Any one model brings nearly all that the others need."""
    import_module("transformers.models.wav2vec2.modeling_wav2vec2")


def read_blueprint(spec: ModelSpec) -> Blueprint:
    if spec.checkpoint is None:
        return _from_architecture(spec)
    folder = _folder(spec.checkpoint)
    config = model_config(read_settings(folder, CONFIG))
    tensors = None
    if spec.checkpoint.has_weights and (entry := weights_entry(folder)):
        tensors = read_tensors(folder, weight_files(folder, entry))
    adapter = read_peft_adapter(folder, ENCODERS[encoder_config(config).model_type])
    for_extractor = extractor_settings(folder)
    blueprint = _blueprint(config, for_extractor, tensors, adapter, spec.unpadded)
    assumed = [] if for_extractor else [_DEFAULT_EXTRACTOR]
    return replace(blueprint, remarks=[*assumed, *blueprint.remarks])


def _from_architecture(spec: ModelSpec) -> Blueprint:
    kind, given = split_architecture(spec, "model_type", MODEL_TYPES)
    settings = {"model_type": kind, **given}
    for_extractor = settings.pop("feature_extractor", {})
    config = model_config(settings)
    require_known_settings(settings, config)
    inner = encoder_config(config)
    defaults = feature_extractor(ENCODERS[inner.model_type].front_end, inner, {})
    require_known(for_extractor, defaults.to_dict(), "architecture.feature_extractor")
    return replace(_blueprint(config, for_extractor, None, None, spec.unpadded), settings=None)


def _folder(checkpoint: Checkpoint) -> Folder:
    files = checkpoint.folder
    if CONFIG not in files:
        raise InputError(
            f"The checkpoint is not a folder with a {CONFIG}, which transformers needs.",
            "Name the folder that save_pretrained wrote.",
        )
    return {name: partial(Path, file.path) for name, file in files.items()}


def _blueprint(
    whole: LibraryModel,
    for_extractor: Settings,
    stored: Tensors | None,
    adapter: PeftAdapter | None,
    unpadded: bool,
) -> Blueprint:
    config = encoder_config(whole)
    encoder = _encoder(config.model_type, unpadded)
    extractor = feature_extractor(encoder.front_end, config, for_extractor)
    front_end = encoder.front_end(extractor, config)
    classes = vars(import_module(type(config).__module__.replace("configuration_", "modeling_")))
    declared = (whole.architectures or [""])[0]
    heads = {encoder.class_name.removesuffix("Model") + head for head in _HEADS} & set(classes)
    with_head = declared in heads and (stored is None or encoder_prefix(encoder.held_as, stored))
    # Where the encoder is in the model that is built.
    path = encoder.held_as if with_head else ""

    def build() -> nn.Module:
        model: nn.Module = classes[declared if with_head else encoder.class_name](config)
        if adapter:
            adapter.inject(model.get_submodule(path))
        if unpadded:
            model.forward = MethodType(UnpaddedWhisper.encode, model)
        model.front_end = front_end
        return model

    def fit(tensors: Tensors) -> Tensors:
        tensors = with_mask_vector(under_current_names(encoder.class_name, tensors), config)
        if adapter is None:
            return tensors
        return adapter.over(tensors, encoder_prefix(encoder.held_as, tensors))

    remarks = adapter.remarks if adapter else []
    if getattr(config, "adapter_attn_dim", None):
        remarks.append(_LANGUAGE_ADAPTERS)
    if unpadded:
        remarks.append(_UNPADDED)
    if extractor.sampling_rate != SAMPLE_RATE:
        remarks.append(
            f"The 16 kHz audio was resampled to the model's {extractor.sampling_rate:,} Hz, "
            "which is counted with its front end."
        )
    return Blueprint(
        build,
        partial(_read_states, encoder, path),
        None if stored is None else fit(stored),
        _normalisation(encoder, extractor, for_extractor),
        epsilon=encoder.epsilon,
        remarks=remarks,
        settings={**whole.to_dict(), "feature_extractor": extractor.to_dict()},
        fit=fit,
        blocks=encoder.blocks and f"{path}.{encoder.blocks}".lstrip("."),
        padded_to=front_end.padded_to,
    )


def _encoder(model_type: str, unpadded: bool) -> Encoder:
    if not unpadded:
        return ENCODERS[model_type]
    if model_type not in MAY_BE_UNPADDED:
        raise InputError(
            f"`unpadded` is for Whisper's encoder and those like it, not for {model_type}.",
            "Remove it from the manifest.",
        )
    return replace(ENCODERS[model_type], front_end=UnpaddedWhisper)


def _normalisation(encoder: Encoder, extractor: LibraryModel, settings: Settings) -> bool | None:
    if not encoder.front_end.may_normalize:
        return False
    return extractor.do_normalize if settings and isinstance(extractor.do_normalize, bool) else None


def _read_states(
    encoder: Encoder, path: str, model: LibraryModel, waveform: Tensor
) -> list[Tensor]:
    module, front_end = model.get_submodule(path), model.front_end
    windows = []
    for window in front_end(waveform):
        if encoder.blocks is None:
            states = [module(window.features).mT]
        else:
            blocks = module.get_submodule(encoder.blocks)
            holder = module.get_submodule(encoder.blocks.rpartition(".")[0])
            with tap_blocks(blocks, blocks[-1] if encoder.ends_at_last_block else holder) as states:
                module(window.features, **window.arguments)
        windows.append([front_end.as_frames(state)[:, : window.frames] for state in states])
    return [torch.cat(pieces, dim=1) for pieces in zip(*windows, strict=True)]
