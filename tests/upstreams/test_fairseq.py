import pytest
import torch

from harness.contract.model import ModelSpec
from harness.errors import InputError
from harness.models.checkpoint_format import family_of
from tests.upstreams import checkpoints
from tests.upstreams.fairseq_files import TINY, write
from tests.upstreams.models import assert_close, file_spec, load, noise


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


def edited(path, edit, model=None):
    """A tiny wav2vec 2.0 file, after `edit` has had its contents."""
    contents = torch.load(checkpoints.save_fairseq(model or checkpoints.tiny_model(), path))
    edit(contents)
    torch.save(contents, path)
    assert family_of(path) == "fairseq"
    return path


@pytest.mark.parametrize(
    ("task", "model", "top", "expected"),
    [
        (None, None, None, False),
        (None, True, None, True),
        (None, None, True, True),
        (False, True, True, False),
        ("${model.normalize}", True, None, True),
    ],
)
def test_normalisation_is_found_wherever_it_is_recorded(task, model, top, expected, fairseq, path):
    def record(contents):
        config = contents["cfg"]
        del config["task"]["normalize"]
        for section, value in [(config["task"], task), (config["model"], model), (config, top)]:
            section |= {} if value is None else {"normalize": value}

    loaded = fairseq(load, file_spec("fairseq", edited(path, record)))
    assert loaded.normalize == expected
    is_assumed = (task, model, top) == (None, None, None)
    assert ["no `normalize`" in each for each in loaded.loading.remarks] == [True] * is_assumed


@pytest.mark.parametrize("recorded", [True, False])
def test_an_explicit_normalisation_wins_and_is_reported(recorded, fairseq, path):
    model = checkpoints.tiny_model()
    expected = fairseq(
        load, file_spec("fairseq", checkpoints.save_fairseq(model, path, not recorded))
    )
    checkpoints.save_fairseq(model, path, recorded)
    loaded = fairseq(load, file_spec("fairseq", path, normalize=not recorded))
    assert torch.equal(loaded.states, expected.states)
    assert f"the checkpoint has it {'on' if recorded else 'off'}" in loaded.loading.remarks[0]


@pytest.mark.parametrize("prefix", ["_orig_mod.", "module._orig_mod.", "student.model."])
def test_a_wrapper_s_prefix_changes_nothing(prefix, fairseq, path):
    def wrap(contents):
        contents["model"] = {prefix + name: each for name, each in contents["model"].items()}

    model = checkpoints.tiny_model()
    plain = fairseq(load, file_spec("fairseq", edited(path, id, model)))
    loaded = fairseq(load, file_spec("fairseq", edited(path, wrap, model)))
    assert (loaded.params, loaded.loading.remarks) == (plain.params, [])
    assert torch.equal(loaded.states, plain.states)


def test_a_fork_s_head_and_setting_are_named(fairseq, path):
    def fork(contents):
        contents["model"]["speaker_head.0.weight"] = torch.ones(3, 32)
        contents["cfg"]["model"] |= {"speaker_loss": 0.5, "unused": False}

    on_setting, on_head = fairseq(load, file_spec("fairseq", edited(path, fork))).loading.remarks
    assert on_setting.endswith("no effect: speaker_loss=0.5.")
    assert on_head.endswith("left out: speaker_head.")


def test_batch_norm_ahead_of_the_positions_gives_transformers_states(fairseq, path):
    model = checkpoints.tiny_model("HubertModel", conv_pos_batch_norm=True)
    model.encoder.pos_conv_embed.batch_norm.running_mean.normal_()

    def rename(contents):
        contents["cfg"]["model"]["conv_pos_batch_norm"] = True
        contents["model"] = {
            name.replace("pos_conv.0", "pos_conv.1").replace("_embed.batch_norm", ".0"): each
            for name, each in contents["model"].items()
        }

    loaded = fairseq(load, file_spec("fairseq", edited(path, rename, model)))
    with torch.no_grad():
        assert_close(loaded.states[-1:], model(noise()).last_hidden_state)


def test_an_architecture_must_agree_with_its_checkpoint(fairseq, path):
    fairseq(write, path, "hubert")

    def beside(**architecture):
        return fairseq(load, file_spec("fairseq", path, architecture=architecture)).loading.remarks

    convolutions = "[(16,10,5)] + [(12,3,2)] * 4 + [(16,2,2)] * 2"
    assert beside(model="hubert", conv_feature_layers=convolutions, conv_bias=False) == []
    assert "is 0.5, but the checkpoint has 0.1, which was used" in beside(dropout=0.5)[0]
    for architecture, message in [
        ({"encoder_layers": 4}, "`architecture.encoder_layers` is 4, but the checkpoint has 2"),
        ({"encoder_attention_heads": 8}, "is 8, but the checkpoint has 4"),
        ({"model": "wav2vec2"}, "is 'wav2vec2', but the checkpoint has 'hubert'"),
        ({"num_hidden_layers": 2}, "unknown key 'num_hidden_layers'"),
    ]:
        with pytest.raises(InputError, match=message):
            beside(**architecture)


def test_a_lightning_file_loads_into_a_manifest_s_architecture(fairseq, path):
    expected = fairseq(load, file_spec("fairseq", edited(path, id)))
    contents = torch.load(path)
    checkpoints.save_lightning(contents["model"], path)
    with pytest.raises(InputError, match=r"Lightning checkpoint of a fairseq.*`architecture`"):
        family_of(path)
    architecture = {**contents["cfg"]["model"], "model": "wav2vec2"}
    del architecture["_name"], architecture["required_seq_len_multiple"]
    loaded = fairseq(load, file_spec("fairseq", path, architecture=architecture, normalize=False))
    assert torch.equal(loaded.states, expected.states)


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
        ({"architecture": {"model": "hubert", "required_seq_len_multiple": 2}}, "would pad"),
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
    assert first.loading.untrained
    assert torch.equal(first.states, again.states)
    assert not torch.allclose(first.states, other.states, atol=0.1)
