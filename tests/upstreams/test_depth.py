"""A model cut to N blocks gives the first N + 1 states of the whole, at the cost of N blocks."""

import pytest
import torch

from harness.contract.audio import Length
from harness.contract.cost import ProfileJob
from harness.contract.model import ModelSpec
from harness.errors import InputError
from harness.worker.cost.stage import profile
from tests.support import ROOT
from tests.upstreams import checkpoints, s3prl_files
from tests.upstreams.models import adapter_spec, file_spec, load

STARTER = (ROOT / "harness/models/starter/adapter.py.txt").read_text()


def here(function, *arguments):
    return function(*arguments)


def cut(spec, depth):
    return spec.model_copy(update={"depth": depth})


def assert_every_cut_is_a_prefix(call, spec, blocks):
    whole, sizes = call(load, spec), []
    for depth in range(1, blocks + 1):
        loaded = call(load, cut(spec, depth))
        assert loaded.loading.is_prefix
        assert torch.equal(loaded.states, whole.states[: depth + 1])
        sizes.append(loaded.params)
    assert sizes == sorted(set(sizes))
    with pytest.raises(InputError, match=f"past the model's {blocks} blocks"):
        call(load, cut(spec, blocks + 1))


@pytest.mark.parametrize("pre_norm", [False, True])
@pytest.mark.parametrize(
    ("family", "class_name"),
    [
        ("fairseq", "Wav2Vec2Model"),
        ("s3prl", "Wav2Vec2Model"),
        ("s3prl", "WavLMModel"),
        ("torchaudio", "Wav2Vec2Model"),
        ("torchaudio", "WavLMModel"),
    ],
)
def test_a_checkpoint_in_each_family(family, class_name, pre_norm, request, tmp_path):
    settings = checkpoints.PRE_NORM if pre_norm else {}
    model = checkpoints.tiny_model(class_name, num_hidden_layers=3, **settings)
    path = getattr(checkpoints, f"save_{family}")(model, tmp_path / "model.pt")
    call = here if family == "torchaudio" else request.getfixturevalue(family)
    assert_every_cut_is_a_prefix(call, file_spec(family, path), 3)


def test_distilhubert_loses_its_prediction_heads(s3prl, tmp_path):
    s3prl(s3prl_files.write, tmp_path / "model.ckpt", "distiller")
    assert_every_cut_is_a_prefix(s3prl, file_spec("s3prl", tmp_path / "model.ckpt"), 2)


@pytest.mark.parametrize("pre_norm", [False, True])
def test_tera_keeps_each_state_s_own_norm(pre_norm, s3prl, tmp_path):
    s3prl(s3prl_files.write, tmp_path / "model.ckpt", "mockingjay", pre_layer_norm=pre_norm)
    assert_every_cut_is_a_prefix(s3prl, file_spec("s3prl", tmp_path / "model.ckpt"), 2)


@pytest.mark.parametrize("kind", ["cpc", "fbank"])
def test_a_model_without_blocks_is_refused(kind, s3prl):
    with pytest.raises(InputError, match="not a stack of blocks"):
        s3prl(load, ModelSpec(family="s3prl", architecture={"model": kind}, depth=1))


@pytest.mark.parametrize("pre_norm", [False, True])
def test_the_cost_is_that_of_the_architecture_with_so_many_blocks(pre_norm, tmp_path):
    def cost(blocks, depth):
        settings = checkpoints.PRE_NORM if pre_norm else {}
        model = checkpoints.tiny_model(num_hidden_layers=blocks, **settings)
        spec = file_spec("torchaudio", checkpoints.save_torchaudio(model, tmp_path / "model.pt"))
        lengths = [Length(id="a", samples=8000, bucket="short")]
        result = profile(ProfileJob(model=cut(spec, depth), lengths=lengths))
        return result.params, result.layers, result.utterances[0].upstream_macs

    assert cost(4, 2) == cost(2, None)


def test_an_adapter_s_blocks(tmp_path):
    spec = adapter_spec(tmp_path, STARTER, options={"width": 8, "layers": 3}, random_weights=True)
    assert_every_cut_is_a_prefix(here, spec, 3)


def test_an_adapter_with_a_final_norm_is_cut_but_is_no_prefix(tmp_path):
    source = STARTER.replace("return states", "return [*states[:-1], states[-1].tanh()]")
    loaded = load(adapter_spec(tmp_path, source, options={"width": 8}, depth=1))
    assert (len(loaded.states), loaded.loading.is_prefix) == (2, False)


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (STARTER.replace("blocks", "stack"), "named `blocks`"),
        (
            STARTER.replace("in self.blocks", "in self.copy").replace(
                "return model", "model.copy = list(model.blocks); return model"
            ),
            "changed none of its states",
        ),
    ],
    ids=["unnamed", "copied"],
)
def test_an_adapter_that_cannot_be_cut_is_refused(source, message, tmp_path):
    with pytest.raises(InputError, match=message):
        load(adapter_spec(tmp_path, source, options={"width": 8}, depth=1))
