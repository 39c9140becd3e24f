"""An unpadded encoder is transformers' own, were its window as long as the clip."""

import math
from dataclasses import replace

import pytest
import torch

from harness.contract.audio import Length
from harness.contract.cost import ProfileJob
from harness.contract.model import MAY_BE_UNPADDED
from harness.errors import InputError
from harness.worker.cost.stage import profile
from harness.worker.extract.kernels import fast_kernels
from harness.worker.upstreams.huggingface.encoders import AROUND_AN_ENCODER, ENCODERS, MODEL_TYPES
from harness.worker.upstreams.huggingface.spectral import Whisper
from harness.worker.upstreams.load import load_upstream
from tests.cost.support import real_count
from tests.upstreams.encoders import CASES, tower_states
from tests.upstreams.models import assert_close, folder_spec, load

# Their encoders, and the samples of a frame and of a window.
KINDS = {
    "qwen2_audio": ("model.audio_tower", 320, 64_000),
    "voxtral": ("model.audio_tower", 320, 64_000),
    "whisper": ("model.encoder", 160, 32_000),
}


def test_the_host_knows_which_types_are_like_whisper():
    rows = {kind: ENCODERS.get(kind) or ENCODERS[f"{kind}_encoder"] for kind in MAY_BE_UNPADDED}
    like = {kind for kind, row in ENCODERS.items() if issubclass(row.front_end, Whisper)}
    assert like == set(rows) - set(AROUND_AN_ENCODER)
    assert set(rows) <= set(MODEL_TYPES)


@pytest.mark.parametrize("kind", KINDS)
def test_states_and_counts(kind, tmp_path, speech):
    path, stride, window = KINDS[kind]
    call = {"padding": "longest", "pad_to_multiple_of": stride}
    case = replace(CASES[kind], encoder=path, read=tower_states, call=call)
    spec = folder_spec(case.save(tmp_path), unpadded=True)
    clip = speech[1][:, :20_500]
    model, frames = case.load(tmp_path), math.ceil(20_500 / stride)
    encoder = model.get_submodule(path)
    encoder.config.max_source_positions = frames
    first = encoder.embed_positions.weight[:frames]
    encoder.embed_positions = torch.nn.Embedding.from_pretrained(first)
    if kind == "qwen2_audio":  # Its last state is read before the pooling and the norm.
        encoder.avg_pooler = encoder.layer_norm = torch.nn.Identity()
    expected = case.states(tmp_path, clip, model)

    upstream = load_upstream(spec, weights=True)
    with fast_kernels(upstream, keep_layout=False), torch.inference_mode():
        assert_close(torch.cat(upstream(clip)), expected)
    cut = load(spec.model_copy(update={"depth": 1}), clip)
    assert_close(cut.states, expected[:2])
    assert cut.loading.padded_to is None
    assert load(folder_spec(tmp_path), weights=False).loading.padded_to == window

    clips = [clip, torch.cat(speech * 3, dim=1)[:, : window + 500]]
    lengths = [Length(id=str(i), samples=c.shape[1], bucket="short") for i, c in enumerate(clips)]
    result = profile(ProfileJob(model=spec, lengths=lengths))
    for each, counted in zip(clips, result.utterances, strict=True):
        assert counted.upstream_macs == real_count(upstream, each).macs
        assert counted.frames == math.ceil(each.shape[1] / stride)


def test_another_encoder_is_refused(tmp_path):
    with pytest.raises(InputError, match="not for sew-d"):
        load(folder_spec(CASES["sew-d"].save(tmp_path), unpadded=True))
