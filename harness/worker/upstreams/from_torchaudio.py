"""torchaudio's pipelines, and files of its wav2vec 2.0 and WavLM classes."""

import inspect
from dataclasses import replace
from functools import partial

import torchaudio
from torch import Tensor

from harness.contract.model import ModelSpec
from harness.worker.upstreams.blueprint import (
    Blueprint,
    Settings,
    checkpoint_contents,
    require_known,
    split_architecture,
)
from harness.worker.upstreams.conflicts import compare_architecture
from harness.worker.upstreams.pruned import build_pruned, is_pruned
from harness.worker.upstreams.tensors import StoredTensor, Tensors, tensors_under
from harness.worker.upstreams.upstream import LibraryModel, tap_encoder

_PIPELINES = {
    name: bundle
    for name, bundle in vars(torchaudio.pipelines).items()
    if isinstance(bundle, torchaudio.pipelines.Wav2Vec2Bundle)
}


def import_library() -> None:
    """This module has done so."""


def read_blueprint(spec: ModelSpec) -> Blueprint:
    contents = checkpoint_contents(spec)
    if contents is None:
        return _from_architecture(spec)
    settings = dict(contents["config"])
    recorded = {"aux_num_out": None, **settings}
    if "pipeline" in (spec.architecture or {}):
        name, _ = split_architecture(spec, "pipeline", _PIPELINES)
        compare_architecture(_PIPELINES[name]._params, recorded)
        recorded["pipeline"] = name
    return replace(
        _blueprint(settings, settings.get("normalize_waveform")),
        tensors=tensors_under("", contents.get("state_dict", contents)),
        settings=recorded,
    )


def _from_architecture(spec: ModelSpec) -> Blueprint:
    settings = spec.architecture or {}
    if "pipeline" not in settings:
        require_known(settings, inspect.signature(torchaudio.models.wavlm_model).parameters)
        return _blueprint(settings, None)
    name, others = split_architecture(spec, "pipeline", _PIPELINES)
    require_known(others, [])
    bundle = _PIPELINES[name]
    blueprint = _blueprint(bundle._params, bundle._normalize_waveform)
    if labels := bundle._params["aux_num_out"]:
        fit = partial(_without_spare_labels, labels=labels, spare=bundle._remove_aux_axis)
        return replace(blueprint, fit=fit)
    return blueprint


def _blueprint(settings: Settings, normalize: bool | None) -> Blueprint:
    def build() -> LibraryModel:
        if is_pruned(settings):
            return build_pruned(settings)
        is_wavlm = "encoder_num_buckets" in settings
        factory = torchaudio.models.wavlm_model if is_wavlm else torchaudio.models.wav2vec2_model
        return factory(**{k: v for k, v in settings.items() if k != "normalize_waveform"})

    return Blueprint(build, _read_states, normalize=normalize, blocks="encoder.transformer.layers")


def _without_spare_labels(tensors: Tensors, labels: int, spare: tuple[int, ...]) -> Tensors:
    """A released ASR file has rows for fairseq's special symbols, which its pipeline drops."""
    rows = [row for row in range(labels + len(spare)) if row not in spare]

    def trimmed(name: str, tensor: StoredTensor) -> StoredTensor:
        if not name.startswith("aux.") or tensor.shape[0] != labels + len(spare):
            return tensor
        return StoredTensor((labels, *tensor.shape[1:]), lambda: tensor.read()[rows])

    return {name: trimmed(name, tensor) for name, tensor in tensors.items()}


def _read_states(model: LibraryModel, waveform: Tensor) -> list[Tensor]:
    features, _ = model.feature_extractor(waveform, None)
    with tap_encoder(model.encoder.transformer) as states:
        model.encoder(features)
    return states
