"""s3prl's models. Its own loaders are bypassed: they unpickle freely, and two are not strict."""

from dataclasses import replace
from importlib import import_module

from harness.contract.model import ModelSpec
from harness.errors import InputError
from harness.worker.upstreams import s3prl_spectral, s3prl_waveform, wav2vec_family
from harness.worker.upstreams.blueprint import (
    USE_AN_ADAPTER,
    Blueprint,
    Settings,
    checkpoint_contents,
    require_known,
    split_architecture,
)
from harness.worker.upstreams.tensors import tensors_under

_OWN = {
    "cpc": s3prl_waveform.cpc,
    "distiller": s3prl_waveform.distiller,
    "wavlm": s3prl_waveform.wavlm,
    "decoar2": s3prl_spectral.decoar2,
    "tera": s3prl_spectral.tera,
}


def import_library() -> None:
    _classes("wav2vec2")


def read_blueprint(spec: ModelSpec) -> Blueprint:
    contents = checkpoint_contents(spec)
    if contents is not None:
        return _from_checkpoint(contents)
    kind, settings = split_architecture(spec, "model", [*wav2vec_family.KINDS, *_OWN, "fbank"])
    if kind == "fbank":
        require_known(settings, [])
        return s3prl_spectral.fbank(spec.options.get("cmvn", True))
    if kind in wav2vec_family.KINDS:
        return wav2vec_family.from_architecture(_classes(kind), settings)
    return replace(_OWN[kind](settings, None), settings=None)


def _from_checkpoint(contents: Settings) -> Blueprint:
    match contents:
        case {"model_cfg": settings, "task_cfg": task, "model_weight": stored}:
            classes = _classes(wav2vec_family.kind_of(settings.get("_name")))
            tensors = tensors_under("", stored)
            return wav2vec_family.from_checkpoint(classes, settings, [task, settings], tensors)
        case {"Distiller": stored, "Config": {"distiller": settings}}:
            return _own("distiller", settings, stored)
        case {"Transformer": stored}:
            return _own("tera", _tera_settings(contents), stored)
        case {"config": settings, "weights": stored}:
            return _own("cpc", settings, stored)
        case {"cfg": {"conv_feature_layers": _} as settings, "model": stored}:
            return _own("wavlm", settings, stored)
        case {"model": dict(stored)} if _is_decoar2(stored):
            return _own("decoar2", {}, stored)
    raise InputError(
        "The checkpoint is not s3prl's wav2vec 2.0, HuBERT, data2vec, WavLM, DistilHuBERT, "
        "DeCoAR 2.0, TERA or CPC.",
        f"Give the file itself as the target, and its family is detected. {USE_AN_ADAPTER}",
    )


def _own(kind: str, settings: Settings, stored: Settings) -> Blueprint:
    blueprint = _OWN[kind](settings, tensors_under("", stored))
    return replace(blueprint, settings={**(blueprint.settings or settings), "model": kind})


def _is_decoar2(stored: Settings) -> bool:
    parts = {part for name in stored for part in name.split(".")}
    return "post_extract_proj" in parts and "feature_extractor" not in parts


def _tera_settings(contents: Settings) -> Settings:
    older: Settings = contents.get("Config", {})
    return older if "transformer" in older else contents["Upstream_Config"]


def _classes(kind: str) -> wav2vec_family.Classes:
    return wav2vec_family.Classes.of(kind, import_module(f"s3prl.upstream.{kind}.{kind}_model"))
