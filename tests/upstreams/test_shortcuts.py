"""Every library model gives the same counts and states when its utterances share work."""

import pytest
import torch

from harness.contract.model import ModelSpec
from tests.upstreams import checkpoints, fairseq_files, s3prl_files
from tests.upstreams.encoders import CASES
from tests.upstreams.models import assert_close, file_spec, folder_spec, noise
from tests.upstreams.shortcuts import counted_both_ways, extracted_three_ways

RELATIVES = {
    "hubert": ("HubertModel", checkpoints.PRE_NORM),
    "wavlm": ("WavLMModel", {}),
    "data2vec-audio": ("Data2VecAudioModel", {}),
    "unispeech": ("UniSpeechModel", {}),
    "unispeech-sat": ("UniSpeechSatModel", {}),
    "relative-conformer": ("Wav2Vec2ConformerModel", {"position_embeddings_type": "relative"}),
    "rotary-conformer": ("Wav2Vec2ConformerModel", {"position_embeddings_type": "rotary"}),
}
MODELS = [
    *(("transformers", kind) for kind in (*CASES, *RELATIVES)),
    *(("fairseq", kind) for kind in ("wav2vec2", "hubert", "data2vec_audio")),
    *(("s3prl", kind) for kind in ("hubert", "data2vec", "distiller", "cpc", "mockingjay")),
    *(("s3prl", kind) for kind in ("decoar2", "WavLMModel", "fbank")),
    *(("torchaudio", kind) for kind in ("Wav2Vec2Model", "WavLMModel")),
]
# Two have no stack of layers. The others' layers read a padding, a length or a mask from tensors.
NOTHING_TO_REMEMBER = {"cpc", "fbank", "encodec", "gemma4"} | {
    kind for kind in CASES if kind.startswith(("qwen2_5", "qwen3"))
}


@pytest.fixture(scope="module", params=MODELS, ids="-".join)
def model(request, tmp_path_factory):
    """Its kind, its spec, and the means to call a function in its interpreter."""
    (family, kind), path = request.param, tmp_path_factory.mktemp("model") / "model.pt"
    is_remote = family in ("fairseq", "s3prl")
    call = request.getfixturevalue(family) if is_remote else lambda run, *given: run(*given)
    if kind == "fbank":
        return kind, ModelSpec(family=family, architecture={"model": kind}), call
    if family == "transformers" and kind in CASES:
        return kind, folder_spec(CASES[kind].save(path)), call
    if family == "transformers":
        made = checkpoints.tiny_model(RELATIVES[kind][0], **RELATIVES[kind][1])
        return kind, folder_spec(checkpoints.save_transformers(made, path)), call
    if kind.endswith("Model"):
        getattr(checkpoints, f"save_{family}")(checkpoints.tiny_model(kind), path)
    else:
        call((fairseq_files if family == "fairseq" else s3prl_files).write, path, kind)
    return kind, file_spec(family, path), call


def test_remembered_layers_change_no_count(model):
    kind, spec, call = model
    sizes = [9000, 20_001, 9001, 9170, 20_002, 9003, 9000, 9340, 20_500]
    plain, quick, repeats = call(counted_both_ways, spec, sizes)
    assert quick == plain
    assert (repeats > 0) == (kind not in NOTHING_TO_REMEMBER)


def test_no_bit_of_a_state_depends_on_the_other_utterances(model):
    _, spec, call = model
    clips = [noise(samples, seed) for seed, samples in enumerate((9000, 4100, 14_000, 9000))]
    for plain, alone, among in zip(*call(extracted_three_ways, spec, clips), strict=True):
        assert torch.equal(among, alone)
        assert_close(alone, plain)
