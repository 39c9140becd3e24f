"""What happens where a manifest and its checkpoint both have something to say."""

import re
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from textwrap import shorten

from harness.contract.model import ModelSpec
from harness.errors import InputError
from harness.worker.upstreams.blueprint import Settings, require_known
from harness.worker.upstreams.conv_layers import literal_conv_layers

# Settings of training, and of heads that are never run. No state depends on them.
_BESIDE_THE_STATES = re.compile(
    r".*(dropout|layerdrop|layer_drop).*|mask_.*|latent_.*|initializer_range|pred_layer_id"
    r"|architectures|aux_num_out|final_dim|labels|quantize_targets|vocab_size"
)
_NOT_RECORDED = object()


def compare_architecture(architecture: Settings | None, recorded: Settings | None) -> list[str]:
    """Refuse an `architecture` that would give other states. Remark on any other difference."""
    if recorded is None or architecture is None:
        return []
    require_known(architecture, recorded)
    conflicts, remarks = [], []
    for key, stated, found in _differences(architecture, recorded):
        says = f"`architecture.{key}` is {stated!r}, but the checkpoint"
        if found is _NOT_RECORDED:
            remarks.append(f"{says} does not record it, so the library's default was used.")
        elif _BESIDE_THE_STATES.fullmatch(key.rpartition(".")[2]) and (
            # DistilHuBERT's heads are run, and this is their width.
            (key, recorded.get("model")) != ("final_dim", "distiller")
        ):
            remarks.append(f"{says} has {found!r}, which was used. No state depends on it.")
        else:
            conflicts.append(f"{says} has {found!r}.")
    if conflicts:
        raise InputError(
            " ".join(conflicts),
            "The checkpoint decides the architecture: correct or remove the setting, or give the "
            "checkpoint itself as the target. To keep only its first N blocks, set `depth: N`.",
        )
    return remarks


def passed_over(settings: Settings, known: Collection[str]) -> list[str]:
    """The remark on what a fork or a later release recorded, and the pinned classes do not have."""
    unknown = [
        f"{key}={value!r}"
        for key, value in settings.items()
        if key not in known
        and isinstance(value, int | float | str | list | tuple)
        and value
        and not _BESIDE_THE_STATES.fullmatch(key)
    ]
    remark = "The pinned library lacks these settings of the checkpoint, so they had no effect: "
    return [f"{remark}{shorten(', '.join(unknown), 400, placeholder=' ...')}."] if unknown else []


def settle_normalisation(spec: ModelSpec, stated: bool | None) -> tuple[bool | None, list[str]]:
    """The user's word wins over the checkpoint's. None if neither has spoken."""
    if spec.normalize is None:
        if stated is None and spec.checkpoint is not None:
            return None, ["The checkpoint does not say whether waveforms are to be normalised."]
        return bool(stated), []
    if stated in (None, spec.normalize):
        return spec.normalize, []
    asked, own = ("on", "off") if spec.normalize else ("off", "on")
    return spec.normalize, [
        f"Waveform normalisation is {asked}, as was asked, although the "
        f"{'checkpoint' if spec.checkpoint else 'architecture'} has it {own}."
    ]


def _differences(stated: Settings, recorded: Settings) -> Iterator[tuple[str, object, object]]:
    for key, value in stated.items():
        found = recorded.get(key, _NOT_RECORDED)
        if isinstance(value, Mapping) and isinstance(found, Mapping):
            for inner, ours, theirs in _differences(value, found):
                yield f"{key}.{inner}", ours, theirs
        elif _comparable(key, value) != _comparable(key, found):
            yield key, value, found


def _comparable(key: str, value: object) -> object:
    """Files hold tuples for lists, text for small numbers, and convolution stacks as Python."""
    if key.endswith("conv_feature_layers"):
        return literal_conv_layers(value)
    if isinstance(value, list | tuple):
        return [_comparable("", item) for item in value]
    if isinstance(value, str):
        with suppress(ValueError):
            return float(value)
    return value
