"""The model's and the extractor's settings. Each is applied as transformers would, or refused."""

from collections.abc import Mapping

import transformers

from harness.contract.model_folder import CONFIG, EXTRACTOR, PROCESSOR, Folder, read_settings
from harness.errors import InputError
from harness.worker.upstreams.blueprint import USE_AN_ADAPTER, Settings, require_known
from harness.worker.upstreams.huggingface.encoders import AROUND_AN_ENCODER, MODEL_TYPES
from harness.worker.upstreams.huggingface.front_ends import FrontEnd
from harness.worker.upstreams.upstream import LibraryModel

# Settings that change the model outside its class, and what each means.
_NOT_APPLIED = {
    "quantization_config": "its weights are quantised",
    "compression_config": "its weights are compressed",
    "fusion_config": "some of its layers are replaced by fused ones",
    "pruned_heads": "some of its attention heads are removed",
    "configuration_files": "its settings are in another file",
}


def model_config(settings: Settings) -> LibraryModel:
    kind = str(settings.get("model_type"))
    if kind not in MODEL_TYPES:
        raise InputError(
            f"The model type '{kind}' is none of {', '.join(MODEL_TYPES)}.", USE_AN_ADAPTER
        )
    _refuse_own_code(settings, CONFIG)
    for key, meaning in _NOT_APPLIED.items():
        if settings.get(key):
            raise InputError(
                f"The model's configuration has `{key}`: {meaning}, which the harness cannot do.",
                "Load it in an adapter: `harness init NAME` starts one.",
            )
    return transformers.CONFIG_MAPPING[kind](**_without_kernels(settings))


def encoder_config(config: LibraryModel) -> LibraryModel:
    if not (part := AROUND_AN_ENCODER.get(config.model_type)):
        return config
    inner = getattr(config, part)
    if (kind := getattr(inner, "model_type", "missing")) not in MODEL_TYPES:
        raise InputError(
            f"This {config.model_type} has no speech encoder that the harness knows: "
            f"its `{part}` is {kind}.",
            USE_AN_ADAPTER,
        )
    return encoder_config(inner)


def require_known_settings(
    settings: Settings, config: LibraryModel, section: str = "architecture"
) -> None:
    """`config` was made of them."""
    require_known(settings, type(config)().to_dict(), section)
    if (part := AROUND_AN_ENCODER.get(config.model_type)) and settings.get(part):
        require_known_settings(settings[part], getattr(config, part), f"{section}.{part}")


def extractor_settings(folder: Folder) -> Settings:
    # A processor that transformers 5 saved has its feature extractor's settings inside its own.
    processor = read_settings(folder, PROCESSOR)
    _refuse_own_code(processor, PROCESSOR)
    settings: Settings = (
        processor.get("feature_extractor")
        or processor.get("audio_processor")
        or read_settings(folder, EXTRACTOR)
    )
    return settings


def feature_extractor(
    front_end: type[FrontEnd], config: LibraryModel, settings: Settings
) -> LibraryModel:
    _refuse_own_code(settings, EXTRACTOR)
    expected = front_end.extractor_class
    if (named := settings.get("feature_extractor_type") or expected) != expected:
        raise InputError(
            f"The feature extractor is a {named}, but {config.model_type} takes a {expected}.",
            f"Correct {EXTRACTOR}. {USE_AN_ADAPTER}",
        )
    implied = front_end.implied(config)
    for key, needed in implied.items():
        if settings.get(key, needed) != needed:
            raise InputError(
                f"The feature extractor's `{key}` is {settings[key]}, but the model's "
                f"configuration calls for {needed}.",
                "Use the two files that were saved together.",
            )
    return getattr(transformers, expected)(**{**implied, **settings})


def _refuse_own_code(settings: Settings, file: str) -> None:
    """The same weights may do anything under a repository's own classes."""
    classes = settings.get("auto_map")
    if isinstance(classes, Mapping) and (own := set(classes) - {"AutoTokenizer"}):
        raise InputError(
            f"`auto_map` in {file} names the repository's own code for {', '.join(sorted(own))}, "
            "which the harness never runs.",
            "Load it in an adapter: `harness init NAME` starts one. If that code leaves the "
            "encoder as transformers has it, delete `auto_map` from a copy of the folder.",
        )


def _without_kernels(settings: Settings) -> Settings:
    """An `attn_implementation` can name a kernel on the Hub, which transformers would import."""
    return {
        key: _without_kernels(value) if isinstance(value, Mapping) else value
        for key, value in settings.items()
        if "_implementation" not in str(key)
    }
