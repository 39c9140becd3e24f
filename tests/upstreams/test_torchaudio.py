import dataclasses
import inspect
from copy import deepcopy

import pytest
import torch
import torchaudio

from harness.contract.model import ModelSpec
from harness.errors import InputError
from harness.models.checkpoint_format import family_of
from harness.models.torchaudio_pipelines import pipeline_url
from harness.worker.upstreams import from_torchaudio
from tests.upstreams.checkpoints import PRE_NORM, save_torchaudio, tiny_model, torchaudio_settings
from tests.upstreams.models import assert_close, file_spec, load, noise, unsettle

HEAD_WIDTH = 8
REMAINING_HEADS = [[0, 2, 3], [], [1]]
HIDDEN_UNITS = [7, 20, 0]


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.pth"


def tiny_settings(class_name="Wav2Vec2Model", **changes):
    return torchaudio_settings(tiny_model(class_name, **changes).config)


def test_the_host_knows_the_address_of_every_pipeline():
    pipelines = dict(inspect.getmembers(torchaudio.pipelines))
    speech = {
        n: b for n, b in pipelines.items() if isinstance(b, torchaudio.pipelines.Wav2Vec2Bundle)
    }
    assert len(speech) > 25
    for name, bundle in speech.items():
        assert pipeline_url(name).startswith("https://")
        assert pipeline_url(name).endswith(bundle._path)
    with pytest.raises(InputError, match="HUBERT_BASE"):
        pipeline_url("HUBERT")


def test_a_pipeline_builds_without_its_file():
    loaded = load(ModelSpec(family="torchaudio", architecture={"pipeline": "HUBERT_BASE"}))
    assert (loaded.params, loaded.has_weights, len(loaded.states)) == (94_370_944, False, 13)


def test_an_asr_pipeline_s_file_loads_as_the_pipeline_loads_it(path, monkeypatch):
    settings = {**tiny_settings(**PRE_NORM), "aux_num_out": 29}
    bundle = dataclasses.replace(
        torchaudio.pipelines.HUBERT_ASR_LARGE, _params=settings, _path=path.name
    )
    monkeypatch.setitem(from_torchaudio._PIPELINES, "SMALL", bundle)
    released = unsettle(torchaudio.models.wav2vec2_model(**{**settings, "aux_num_out": 32}))
    torch.save(released.state_dict(), path)
    own = bundle.get_model(dl_kwargs={"model_dir": path.parent})

    loaded = load(file_spec("torchaudio", path, architecture={"pipeline": "SMALL"}))
    assert loaded.normalize
    assert loaded.params == sum(parameter.numel() for parameter in own.parameters())
    with torch.no_grad():
        assert_close(own.model.aux(loaded.states[-1:]), own(noise())[0], 1e-6)


def test_bare_tensors_need_an_architecture(path):
    model = unsettle(torchaudio.models.wav2vec2_model(**tiny_settings()))
    torch.save(model.state_dict(), path)
    with pytest.raises(InputError, match="no `config`"):
        load(file_spec("torchaudio", path))
    architecture = tiny_settings()
    architecture["extractor_conv_layer_config"] = [
        list(layer) for layer in architecture["extractor_conv_layer_config"]
    ]
    loaded = load(file_spec("torchaudio", path, architecture=architecture, normalize=False))
    with torch.no_grad():
        assert torch.equal(loaded.states[-1:], model(noise())[0])


def test_a_pipeline_that_is_not_the_file_s_is_refused(path):
    spec = file_spec("torchaudio", save_torchaudio(tiny_model(), path))
    with pytest.raises(InputError, match="is 12, but the checkpoint has 2"):
        load(spec.model_copy(update={"architecture": {"pipeline": "HUBERT_BASE"}}))


@pytest.mark.parametrize("pre_norm", [False, True])
@pytest.mark.parametrize("class_name", ["Wav2Vec2Model", "WavLMModel"])
def test_a_pruned_model_equals_the_whole_one_with_those_parts_zeroed(class_name, pre_norm, path):
    settings = tiny_settings(class_name, num_hidden_layers=3, **(PRE_NORM if pre_norm else {}))
    is_wavlm = class_name == "WavLMModel"
    factory = torchaudio.models.wavlm_model if is_wavlm else torchaudio.models.wav2vec2_model
    whole = unsettle(factory(**{**settings, "aux_num_out": 5}))
    tensors = prune(whole)
    tensors["feature_extractor.dummy_weight"] = channel_mask = torch.rand(16)
    torch.save({"config": pruned_settings(settings, is_wavlm), "state_dict": tensors}, path)

    assert family_of(path) == "torchaudio"
    loaded = load(file_spec("torchaudio", path))
    assert loaded.params == sum(tensor.numel() for tensor in tensors.values())
    with torch.no_grad():
        expected = whole.encoder(whole.feature_extractor(noise(), None)[0] * channel_mask)
    assert_close(loaded.states[-1:], expected, 1e-5)


def pruned_settings(settings, is_wavlm):
    heads = {"encoder_num_heads": list(map(len, REMAINING_HEADS)), "encoder_head_dim": HEAD_WIDTH}
    if is_wavlm:
        heads = {"encoder_total_num_heads": [4] * 3, "encoder_remaining_heads": REMAINING_HEADS}
    return {
        **{key: value for key, value in settings.items() if key != "encoder_num_heads"},
        **heads,
        "encoder_use_attention": list(map(bool, REMAINING_HEADS)),
        "encoder_use_feed_forward": list(map(bool, HIDDEN_UNITS)),
        "encoder_ff_interm_features": HIDDEN_UNITS,
        "encoder_prune_attention_heads": False,
        "aux_num_out": 5,
        "normalize_waveform": False,
    }


@torch.no_grad()
def prune(whole):
    """The tensors that pruning leaves. What it removes is zeroed in the whole model."""
    pruned = deepcopy(whole)
    blocks = (model.encoder.transformer.layers for model in (whole, pruned))
    for old, new, heads, units in zip(*blocks, REMAINING_HEADS, HIDDEN_UNITS, strict=True):
        if fused := getattr(new.attention, "attention", None):
            parts = zip(
                "qkv", fused.in_proj_weight.chunk(3), fused.in_proj_bias.chunk(3), strict=True
            )
            for letter, weight, bias in parts:
                new.attention.add_module(f"{letter}_proj", linear(weight, bias))
            new.attention.out_proj = fused.out_proj
            del new.attention.attention
        rows = [head * HEAD_WIDTH + row for head in heads for row in range(HEAD_WIDTH)]
        old_output = getattr(old.attention, "attention", old.attention).out_proj
        new.attention = cut(
            new.attention, ["q_proj", "k_proj", "v_proj"], "out_proj", rows, old_output
        )
        new.feed_forward = cut(
            new.feed_forward,
            ["intermediate_dense"],
            "output_dense",
            list(range(units)),
            old.feed_forward.output_dense,
        )
    return pruned.state_dict()


def cut(part, inputs, output, kept, whole_output):
    whole_output.weight[:, [c for c in range(whole_output.in_features) if c not in kept]] = 0
    if not kept:
        whole_output.bias.zero_()
        return None
    for name in inputs:
        layer = getattr(part, name)
        setattr(part, name, linear(layer.weight[kept], layer.bias[kept]))
    setattr(part, output, linear(whole_output.weight[:, kept], whole_output.bias))
    return part


def linear(weight, bias):
    layer = torch.nn.Linear(*reversed(weight.shape))
    layer.load_state_dict({"weight": weight, "bias": bias})
    return layer
