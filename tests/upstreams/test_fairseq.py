import pytest
import torch

from harness.contract.model import ModelSpec
from harness.errors import InputError
from harness.models.checkpoint_format import family_of
from tests.upstreams import checkpoints
from tests.upstreams.fairseq_files import TINY, write
from tests.upstreams.models import assert_close, file_spec, load


@pytest.fixture
def path(tmp_path):
    return tmp_path / "checkpoint_best.pt"


@pytest.mark.parametrize(
    ("kind", "form"),
    [
        ("wav2vec2", {"config": "args", "zipped": False}),
        ("wav2vec2", {"config": "cfg", "normalize": True}),
        ("wav2vec2", {"config": "omegaconf", "normalize": True}),
        ("wav2vec2", {"config": "args", "fine_tuned": True, "normalize": True}),
        ("hubert", {"config": "cfg"}),
        ("hubert", {"config": "omegaconf", "fine_tuned": True}),
        ("data2vec_audio", {"config": "cfg", "normalize": True}),
        ("data2vec_audio", {"config": "cfg", "fine_tuned": True}),
    ],
    ids=str,
)
def test_a_training_checkpoint_gives_fairseq_s_own_output(kind, form, fairseq, path):
    expected = fairseq(write, path, kind, **form)
    assert family_of(path) == "fairseq"
    loaded = fairseq(load, file_spec("fairseq", path))
    assert (len(loaded.states), loaded.has_weights) == (3, True)
    assert loaded.normalize == form.get("normalize", False)
    assert_close(loaded.states[-1], expected, 1e-5)


@pytest.mark.parametrize("setting", ["conv_feature_layers", "latent_temp"])
def test_a_setting_is_never_run_as_code(setting, fairseq, path, tmp_path):
    mark = tmp_path / "ran"
    fairseq(write, path, "wav2vec2", **{setting: f"open({str(mark)!r}, 'w') and [(16, 10, 5)]"})
    if setting == "latent_temp":
        assert fairseq(load, file_spec("fairseq", path)).has_weights
    else:
        with pytest.raises(InputError, match="which is not run"):
            fairseq(load, file_spec("fairseq", path))
    assert not mark.exists()


@pytest.mark.parametrize("weights", [True, False])
@pytest.mark.parametrize(
    ("name", "tensor", "message"),
    [
        ("encoder.layers.1.fc2.bias", None, "lacks the tensor encoder.layers.1.fc2.bias"),
        ("encoder.extra", torch.ones(1), "unexpected tensor encoder.extra"),
        ("layer_norm.bias", torch.ones(1), r"layer_norm.bias has the shape \[1\]"),
    ],
)
def test_a_wrong_tensor_is_named(name, tensor, message, weights, fairseq, path):
    contents = torch.load(checkpoints.save_fairseq(checkpoints.tiny_model(), path))
    contents["model"][name] = tensor
    torch.save(contents, path)
    with pytest.raises(InputError, match=message):
        fairseq(load, file_spec("fairseq", path), weights=weights)


def test_a_manifest_that_contradicts_the_checkpoint_is_refused(fairseq, path):
    fairseq(write, path, "wav2vec2", normalize=True)
    with pytest.raises(InputError, match=r"`normalize` is false.*trained with waveform"):
        fairseq(load, file_spec("fairseq", path, normalize=False))


def test_another_family_s_file_is_refused(fairseq, path):
    checkpoints.save_s3prl(checkpoints.tiny_model("WavLMModel"), path)
    with pytest.raises(InputError, match="not one of fairseq's"):
        fairseq(load, file_spec("fairseq", path))


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"architecture": {"model": "hubart"}}, "Did you mean 'hubert'"),
        ({"architecture": {"model": "hubert", "encoder_layer": 2}}, "mean 'encoder_layers'"),
        ({"architecture": {"model": "hubert", "encoder_attention_heads": 7}}, "divisible"),
        ({"architecture": {"model": "hubert"}, "options": {"cmvn": True}}, "unknown key 'cmvn'"),
    ],
)
def test_a_wrong_architecture_is_explained(fields, message, fairseq):
    with pytest.raises(InputError, match=message):
        fairseq(load, ModelSpec(family="fairseq", **fields))


def test_random_weights_follow_the_seed(fairseq):
    architecture = {"model": "wav2vec2", **TINY}
    spec = ModelSpec(family="fairseq", architecture=architecture, random_weights=True)
    first, again, other = (fairseq(load, spec, seed=seed) for seed in (1, 1, 2))
    assert first.has_weights
    assert torch.equal(first.states, again.states)
    assert not torch.allclose(first.states, other.states, atol=0.1)
