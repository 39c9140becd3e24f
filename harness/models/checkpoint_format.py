"""Tells which family a checkpoint file belongs to, without torch and without unpickling it."""

import pickletools
import re
import zipfile
from pathlib import Path
from typing import IO

from harness.errors import InputError
from harness.models.series import HUGGING_FACE_WEIGHTS

# torch's older container has three small pickles ahead of the one that was saved.
_LEGACY_PICKLES = 4
_NAME_THE_FOLDER = "Name the folder that holds it and its config.json."
_WRITE_AN_ADAPTER = "Write an adapter for it: `harness init NAME` starts one."
_NAME_THE_ORIGINAL = (
    "Only PyTorch models can be counted. Name the checkpoint or the Hugging Face model that it "
    "was made from."
)
# By the file's suffix: what it is, and the remedy.
_OTHER_FORMATS = {
    ".onnx": ("an ONNX graph", _NAME_THE_ORIGINAL),
    ".ort": ("an ONNX Runtime graph", _NAME_THE_ORIGINAL),
    ".gguf": ("a GGUF file", _NAME_THE_ORIGINAL),
    ".tflite": ("a TensorFlow Lite model", _NAME_THE_ORIGINAL),
    ".h5": ("an HDF5 file, as Keras writes them", _NAME_THE_ORIGINAL),
    ".msgpack": ("a Flax checkpoint", _NAME_THE_ORIGINAL),
    ".nemo": (
        "a NeMo archive, whose classes only NeMo has",
        "Name the model's Hugging Face version if it has one, as Parakeet's CTC models do. "
        "Otherwise restore it in an adapter (`harness init NAME` starts one), with a requirements "
        "file that lists nemo_toolkit[asr] under `family`.",
    ),
}


def refuse_other_formats(path: Path) -> None:
    if known := _OTHER_FORMATS.get(path.suffix.lower()):
        raise InputError(f"{path} is {known[0]}.", known[1])


def family_of(path: Path) -> str:
    refuse_other_formats(path)
    if HUGGING_FACE_WEIGHTS.fullmatch(path.name) and path.with_name("config.json").is_file():
        raise InputError(f"{path} is one file of a Hugging Face model.", _NAME_THE_FOLDER)
    words = set() if path.suffix.lower() == ".safetensors" else _strings_in(path)

    def has(pattern: str) -> bool:
        return any(re.search(pattern, word) for word in words)

    if has(r"^__torch__[. ]"):
        raise InputError(
            f"{path} is a TorchScript module.",
            "Load it with torch.jit.load in an adapter: `harness init NAME` starts one.",
        )
    is_lightning = "pytorch-lightning_version" in words
    is_s3prl = words & {"model_weight", "Distiller", "Transformer"} or has(r"gEncoder\.")
    if is_s3prl and not is_lightning:
        return "s3prl"
    if has(r"encoder\.transformer\.layers\."):
        return "torchaudio"
    # fairseq's convolutions are numbered where Hugging Face's are named.
    has_convolutions = has(r"feature_extractor\.conv_layers\.\d+\.0\.")
    if "model" in words and not is_lightning:
        if has_convolutions and words & {"_name", "arch"} and not has(r"\.grep_a"):
            return "fairseq"
        if has_convolutions or has(r"post_extract_proj\."):
            return "s3prl"  # WavLM or DeCoAR 2.0
    what = (
        f"{path} is a Lightning checkpoint of" if is_lightning else f"{path} holds the weights of"
    )
    if has_convolutions:
        raise InputError(
            f"{what} a fairseq or WavLM model, without its settings.",
            "Name the bundled model that has its architecture and pass the file with --checkpoint, "
            "or write a manifest with `family`, `architecture` and `checkpoint`.",
        )
    is_configured = "model_type" in words or has(r"^transformers\.models\.\w+\.configuration_")
    if is_configured or path.with_name("config.json").is_file():
        return "transformers"
    if not words or has(r"feature_projection\.|encoder\.embed_positions\."):
        raise InputError(
            f"{what} a model, but no architecture.",
            "For a Hugging Face model, put its config.json beside the file, as "
            "model.config.save_pretrained(FOLDER) does. Any other needs an adapter: "
            "`harness init NAME` starts one.",
        )
    raise InputError(
        f"{what} a model that is not fairseq's, s3prl's, torchaudio's or Hugging Face's."
        if is_lightning
        else f"{path} is not a speech model of fairseq, s3prl or torchaudio.",
        _WRITE_AN_ADAPTER,
    )


def _strings_in(path: Path) -> set[str]:
    """Every string in the file's pickle: keys, tensor names and settings."""
    try:
        with path.open("rb") as file:
            if file.peek().startswith(b"PK"):
                archive = zipfile.ZipFile(file)
                root = archive.namelist()[0].partition("/")[0]
                return _strings_in_pickle(archive.open(f"{root}/data.pkl"))
            return {word for _ in range(_LEGACY_PICKLES) for word in _strings_in_pickle(file)}
    except OSError as error:
        raise InputError(f"{path} cannot be read ({error.strerror}).", "Check the path.") from error
    except (ValueError, LookupError, OverflowError, MemoryError, zipfile.BadZipFile) as error:
        raise InputError(
            f"{path} is damaged, or was not written by torch.save.",
            "Download or copy it again. A clone made without Git LFS holds only a pointer to it.",
        ) from error


def _strings_in_pickle(file: IO[bytes]) -> set[str]:
    return {value for _, value, _ in pickletools.genops(file) if isinstance(value, str)}
