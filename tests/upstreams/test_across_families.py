"""The same weights give the same states in every library, each loading its own format."""

import numpy as np
import pytest
import torch
import transformers

from harness.contract.features import ExtractJob, ExtractResult, frames_file
from harness.environments.families import Family
from harness.models.checkpoint_format import family_of
from harness.worker.upstreams.load import load_upstream
from tests.upstreams import checkpoints
from tests.upstreams.models import assert_close, audio_set, file_spec, folder_spec, load, noise


@pytest.fixture(scope="module")
def load_as(fairseq, s3prl, tmp_path_factory):
    """Save a model in a family's format, and load it with that family's library."""

    def convert(family, model, waveforms, normalize):
        path = tmp_path_factory.mktemp(family) / "model.pt"
        getattr(checkpoints, f"save_{family}")(model, path, normalize)
        assert family_of(path) == family
        call = {"fairseq": fairseq, "s3prl": s3prl}.get(family, lambda run, *given: run(*given))
        loaded = call(load, file_spec(family, path), *waveforms)
        path.unlink()
        return loaded

    return convert


@pytest.fixture(scope="module")
def real_model(wav2vec2_960h):
    return transformers.Wav2Vec2Model.from_pretrained(wav2vec2_960h).eval()


@pytest.fixture(scope="module")
def real_states(wav2vec2_960h, speech):
    return load(folder_spec(wav2vec2_960h), *speech).states


@pytest.mark.parametrize("family", ["fairseq", "s3prl", "torchaudio"])
def test_real_weights_give_the_same_13_states(family, load_as, real_model, real_states, speech):
    loaded = load_as(family, real_model, speech, normalize=True)
    assert loaded.states.shape[::2] == (13, 768)
    assert_close(loaded.states, real_states)


def test_real_states_are_those_of_the_library_itself(real_model, real_states, speech):
    with torch.no_grad():
        waveform = torch.nn.functional.layer_norm(speech[0], speech[0].shape)
        own = torch.cat(real_model(waveform, output_hidden_states=True).hidden_states)
    assert_close(real_states[:, : own.shape[1]], own)


def test_stored_real_features_are_the_plain_code_s(
    executor, real_model, real_states, wav2vec2_960h, speech, tmp_path
):
    file = checkpoints.save_fairseq(real_model, tmp_path / "model.pt", normalize=True)
    audio = audio_set(tmp_path / "audio", dict(zip("ab", speech, strict=True)))
    job = ExtractJob(model=file_spec("fairseq", file), audio=audio, form="raw")
    finished = executor.run(job, Family.bundled("fairseq"), model="real", label="extract")
    file.unlink()

    result = finished.result(ExtractResult)
    assert (result.layers, result.width, result.stride, result.normalize) == (13, 768, 320, True)
    files = [finished.folder / frames_file(index) for index in range(2)]
    stored = torch.from_numpy(np.concatenate([np.load(file) for file in files], axis=1))
    assert_close(stored[:6], real_states[:6])
    # Later blocks magnify rounding to 1e-4 or more in the plain code too, so float64 judges.
    upstream = load_upstream(folder_spec(wav2vec2_960h), weights=True).double()
    with torch.no_grad():
        exact = torch.cat([torch.cat(upstream(each.double())) for each in speech], dim=1)
    ours, plain = ((states - exact).flatten(1) for states in (stored, real_states))
    assert (ours.norm(dim=1) < 2 * plain.norm(dim=1)).all()
    assert_close(stored[6:], real_states[6:], 2e-3)


@pytest.mark.parametrize("pre_norm", [False, True])
@pytest.mark.parametrize(
    ("class_name", "families"),
    [
        ("Wav2Vec2Model", ["fairseq", "s3prl", "torchaudio"]),
        ("WavLMModel", ["s3prl", "torchaudio"]),
    ],
)
def test_small_models_give_the_same_states(class_name, families, pre_norm, load_as, tmp_path):
    model = checkpoints.tiny_model(class_name, **(checkpoints.PRE_NORM if pre_norm else {}))
    # 101 frames: an odd count, and far enough for WavLM's logarithmic buckets.
    waveform = noise(32_400)
    folder = checkpoints.save_transformers(model, tmp_path, normalize=pre_norm)
    expected = load(folder_spec(folder), waveform).states
    assert expected.shape == (3, 101, 32)
    with torch.no_grad():
        heard = torch.nn.functional.layer_norm(waveform, waveform.shape) if pre_norm else waveform
        assert_close(expected[-1:], model(heard).last_hidden_state)

    for family in families:
        loaded = load_as(family, model, [waveform], normalize=pre_norm)
        assert loaded.normalize == pre_norm
        assert_close(loaded.states, expected)
