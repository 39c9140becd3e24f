"""Files with weights but no library's settings: a state_dict, or a Lightning file around one."""

import json
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from harness.contract.base import Input
from harness.contract.model import Checkpoint, ModelSpec
from harness.contract.model_folder import CONFIG
from harness.errors import InputError
from harness.worker.upstreams.blueprint import Blueprint, Settings
from harness.worker.upstreams.tensors import Tensors, read_safetensors, tensors_under
from harness.worker.upstreams.torch_file import read_torch_file
from harness.worker.upstreams.unpickle import StandIn

_REMEDIES = {
    "torchaudio": "Write a manifest with `architecture: {pipeline: NAME}`, or with the arguments "
    "of torchaudio's wav2vec2_model under `architecture`.",
    "transformers": "Put the model's config.json beside the file, as "
    "model.config.save_pretrained(FOLDER) does.",
}


def read_with_weights(spec: ModelSpec, read: Callable[[ModelSpec], Blueprint]) -> Blueprint:
    """`read` is the family's loader. It gets such a file's architecture from elsewhere."""
    checkpoint = spec.checkpoint
    if checkpoint is None or checkpoint.file is None:
        return read(spec)

    def from_files(configuration: Input) -> Blueprint:
        files = Checkpoint(folder={**checkpoint.beside, CONFIG: configuration}, has_weights=False)
        return read(spec.model_copy(update={"checkpoint": files}))

    if spec.family == "transformers" and not checkpoint.has_weights:
        return from_files(checkpoint.file)
    tensors, hyperparameters = _lone_weights(checkpoint.file.path, spec)
    if not tensors:
        return read(spec)
    recorded = list(_configurations(hyperparameters, spec.family))
    if CONFIG in checkpoint.beside:
        blueprint = from_files(checkpoint.beside[CONFIG])
    elif len(recorded) == 1 and spec.family == "transformers":
        with TemporaryDirectory() as folder:
            file = Path(folder, CONFIG)
            file.write_text(json.dumps(recorded[0], default=lambda _: None), encoding="utf-8")
            blueprint = from_files(Input(path=file, sha256=""))
    elif len(recorded) == 1:
        own = spec.model_copy(update={"checkpoint": None, "architecture": recorded[0]})
        blueprint = replace(read(own), settings=recorded[0])
    elif spec.architecture is not None:
        blueprint = read(spec.model_copy(update={"checkpoint": None}))
    else:
        raise InputError(
            "The checkpoint holds tensors but no `config`, and tensors do not tell the head count.",
            _REMEDIES.get(spec.family, "Give the model's `architecture` in a manifest."),
        )
    return replace(blueprint, tensors=blueprint.fit(tensors))


def _lone_weights(path: Path, spec: ModelSpec) -> tuple[Tensors, object]:
    """No tensors if the file is in a library's own format. Then Lightning's hyperparameters."""
    with path.open("rb") as file:
        start = file.read(9)
    # By content: a Hub cache keeps files under their digests.
    if start[8:] == b"{" and not start[4:8].strip(b"\0"):
        return tensors_under("", read_safetensors(path)), None
    contents = read_torch_file(path)
    is_own_format = {
        "fairseq": contents.get("cfg") or contents.get("args"),
        "s3prl": "state_dict" not in contents and not tensors_under("", contents),
        "torchaudio": "config" in contents,
    }
    if is_own_format.get(spec.family) and "pytorch-lightning_version" not in contents:
        return {}, None
    holders = (contents.get(key) for key in ("state_dict", "model_state_dict", "model"))
    stored = next((each for each in holders if isinstance(each, dict)), contents)
    return tensors_under("", stored), contents.get("hyper_parameters")


def _configurations(value: object, family: str) -> Iterator[Settings]:
    """The family's configurations, wherever they lie among the hyperparameters."""
    key = {"transformers": "model_type", "torchaudio": "extractor_conv_layer_config"}.get(family)
    if isinstance(value, dict):
        if key in value and (family == "torchaudio" or "transformers_version" in value):
            yield value
        else:
            for item in value.values():
                yield from _configurations(item, family)
    elif isinstance(value, StandIn) and isinstance(value.state, dict) and family == "transformers":
        import transformers

        package, name = value.origin.partition(".")[0], value.origin.rpartition(".")[2]
        if package == family and name.endswith("Config") and hasattr(transformers, name):
            yield {**value.state, "model_type": getattr(transformers, name).model_type}
