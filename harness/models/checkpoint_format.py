"""Tells which family a checkpoint file belongs to, without torch and without unpickling it."""

import pickletools
import zipfile
from pathlib import Path
from typing import IO
from urllib.parse import urljoin

from harness.errors import InputError

# torch's older container has three small pickles ahead of the one that was saved.
_LEGACY_PICKLES = 4
_NAME_THE_FOLDER = "Name the folder that holds it and its config.json."

_TORCHAUDIO_FILES = "https://download.pytorch.org/torchaudio/models/"
_PIPELINE_FILES = {
    "HUBERT_ASR_LARGE": "hubert_fairseq_large_ll60k_asr_ls960.pth",
    "HUBERT_ASR_XLARGE": "hubert_fairseq_xlarge_ll60k_asr_ls960.pth",
    "HUBERT_BASE": "hubert_fairseq_base_ls960.pth",
    "HUBERT_LARGE": "hubert_fairseq_large_ll60k.pth",
    "HUBERT_XLARGE": "hubert_fairseq_xlarge_ll60k.pth",
    "MMS_FA": "https://dl.fbaipublicfiles.com/mms/torchaudio/ctc_alignment_mling_uroman/model.pt",
    "VOXPOPULI_ASR_BASE_10K_DE": "wav2vec2_voxpopuli_base_10k_asr_de.pt",
    "VOXPOPULI_ASR_BASE_10K_EN": "wav2vec2_voxpopuli_base_10k_asr_en.pt",
    "VOXPOPULI_ASR_BASE_10K_ES": "wav2vec2_voxpopuli_base_10k_asr_es.pt",
    "VOXPOPULI_ASR_BASE_10K_FR": "wav2vec2_voxpopuli_base_10k_asr_fr.pt",
    "VOXPOPULI_ASR_BASE_10K_IT": "wav2vec2_voxpopuli_base_10k_asr_it.pt",
    "WAV2VEC2_ASR_BASE_100H": "wav2vec2_fairseq_base_ls960_asr_ls100.pth",
    "WAV2VEC2_ASR_BASE_10M": "wav2vec2_fairseq_base_ls960_asr_ll10m.pth",
    "WAV2VEC2_ASR_BASE_960H": "wav2vec2_fairseq_base_ls960_asr_ls960.pth",
    "WAV2VEC2_ASR_LARGE_100H": "wav2vec2_fairseq_large_ls960_asr_ls100.pth",
    "WAV2VEC2_ASR_LARGE_10M": "wav2vec2_fairseq_large_ls960_asr_ll10m.pth",
    "WAV2VEC2_ASR_LARGE_960H": "wav2vec2_fairseq_large_ls960_asr_ls960.pth",
    "WAV2VEC2_ASR_LARGE_LV60K_100H": "wav2vec2_fairseq_large_lv60k_asr_ls100.pth",
    "WAV2VEC2_ASR_LARGE_LV60K_10M": "wav2vec2_fairseq_large_lv60k_asr_ll10m.pth",
    "WAV2VEC2_ASR_LARGE_LV60K_960H": "wav2vec2_fairseq_large_lv60k_asr_ls960.pth",
    "WAV2VEC2_BASE": "wav2vec2_fairseq_base_ls960.pth",
    "WAV2VEC2_LARGE": "wav2vec2_fairseq_large_ls960.pth",
    "WAV2VEC2_LARGE_LV60K": "wav2vec2_fairseq_large_lv60k.pth",
    "WAV2VEC2_XLSR53": "wav2vec2_fairseq_large_xlsr53.pth",
    "WAV2VEC2_XLSR_1B": "wav2vec2_xlsr_1b.pth",
    "WAV2VEC2_XLSR_2B": "wav2vec2_xlsr_2b.pth",
    "WAV2VEC2_XLSR_300M": "wav2vec2_xlsr_300m.pth",
    "WAVLM_BASE": "wavlm_base.pth",
    "WAVLM_BASE_PLUS": "wavlm_base_plus.pth",
    "WAVLM_LARGE": "wavlm_large.pth",
}


def family_of(path: Path) -> str:
    if path.suffix.lower() == ".safetensors":
        raise InputError(f"{path} holds weights but no architecture.", _NAME_THE_FOLDER)
    words = _strings_in(path)

    def has_tensor(part: str) -> bool:
        return any(part in word for word in words)

    if words & {"model_weight", "Distiller", "Transformer"} or has_tensor("gEncoder."):
        return "s3prl"
    if has_tensor("encoder.transformer.layers."):
        return "torchaudio"
    if has_tensor("feature_projection.") or has_tensor("encoder.embed_positions."):
        raise InputError(f"{path} is one file of a Hugging Face model.", _NAME_THE_FOLDER)
    has_convolutions = has_tensor("feature_extractor.conv_layers.")
    if has_convolutions and words & {"_name", "arch"} and not has_tensor(".grep_a"):
        return "fairseq"
    if "model" in words and (has_convolutions or has_tensor("post_extract_proj.")):
        return "s3prl"  # WavLM or DeCoAR 2.0
    raise InputError(
        f"{path} is not a speech model of fairseq, s3prl or torchaudio.",
        "Write an adapter for it: `harness init NAME` starts one.",
    )


def pipeline_url(name: str) -> str:
    """Where the weights of one of torchaudio's pipelines are published."""
    if name not in _PIPELINE_FILES:
        raise InputError(
            f"torchaudio has no speech pipeline '{name}'.",
            f"Choose from: {', '.join(_PIPELINE_FILES)}.",
        )
    return urljoin(_TORCHAUDIO_FILES, _PIPELINE_FILES[name])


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
