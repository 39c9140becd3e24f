"""PEFT adapters, against the model that peft itself had when it saved them."""

import shutil

import peft
import pytest
import torch

from harness.contract.model import ModelSpec
from harness.errors import InputError
from harness.models.checkpoints import local_checkpoint
from harness.worker.extract.kernels import fast_kernels
from harness.worker.upstreams.load import load_upstream
from tests.cost.support import fast_count, real_count
from tests.upstreams.encoders import CASES, as_given, edit
from tests.upstreams.models import assert_close, load

WHISPER, SETTINGS = CASES["whisper"], "adapter_config.json"


def lora(*targets, **settings):
    settings.setdefault("target_modules", list(targets or ("q_proj", "v_proj")))
    return peft.LoraConfig(r=4, lora_alpha=16, **settings)


def train(case, base, config, folder):
    """Saves an adapter whose every trainable tensor has moved, and returns its model."""
    model = peft.get_peft_model(case.load(base), config).eval()
    with torch.no_grad():
        for parameter in model.parameters():
            parameter += 0.05 * torch.randn_like(parameter) * parameter.requires_grad
    model.save_pretrained(folder)
    return model.get_base_model()


def assert_states(folder, expected, clip):
    states = load(as_given(folder), clip).states
    assert_close(states, expected[:, : states.shape[1]])
    return states


def remarks(folder):
    return " ".join(load_upstream(as_given(folder), weights=False).loading.remarks)


@pytest.fixture
def base(tmp_path):
    return WHISPER.save(tmp_path / "base")


def test_a_lora_beside_the_weights_is_loaded_and_counted_as_transformers_loads_it(base, speech):
    clip, plain = speech[0], load_upstream(as_given(base), weights=True)
    train(WHISPER, base, lora(), base)
    assert {SETTINGS, "adapter_model.safetensors"} < set(as_given(base).checkpoint.folder)
    states = assert_states(base, WHISPER.states(base, clip), clip)
    assert load(as_given(base)).params == WHISPER.load(base).model.encoder.num_parameters()
    assert "A LoRA adapter was applied" in remarks(base)
    assert "Its parts outside the encoder were left out" in remarks(base)

    adapted = load_upstream(as_given(base), weights=True)
    # Two blocks, two projections, two matrices of 16 x 4, on a window's 200 frames.
    assert fast_count(adapted, clip).macs - real_count(plain, clip).macs == 2 * 2 * 2 * 64 * 200
    with fast_kernels(adapted, keep_layout=False), torch.inference_mode():
        assert_close(torch.cat(adapted(clip)), states)


@pytest.mark.parametrize(
    ("kind", "config"),
    [
        ("whisper", lora("fc1", use_dora=True, use_rslora=True)),
        ("whisper", lora(target_modules="all-linear", bias="all")),
        ("whisper", lora(modules_to_save=["conv1", "layer_norm"], layers_to_transform=[1])),
        ("whisper", lora(alpha_pattern={"model.encoder.layers.0.self_attn.q_proj": 2})),
        ("whisper", peft.IA3Config(target_modules=["k_proj", "fc2"], feedforward_modules=["fc2"])),
        ("voxtral", lora(target_modules=r"model\.audio_tower\..*\.q_proj", lora_bias=True)),
        ("wav2vec2", lora(modules_to_save=["lm_head"])),
        ("sew-d", lora("query_proj")),
        ("audio-spectrogram-transformer", lora()),
        ("mimi", lora()),
    ],
)
def test_an_adapter_saved_apart_finds_its_base(kind, config, tmp_path, speech):
    case, clip = CASES[kind], speech[0]
    base = case.save(tmp_path / "base")
    trained = train(case, base, config, tmp_path / "tuned")
    states = assert_states(tmp_path / "tuned", case.states(base, clip, trained), clip)
    assert (states - load(as_given(base), clip).states).abs().max() > 1e-3


def test_an_adapter_of_the_decoder_leaves_the_encoder_and_says_so(base, tmp_path):
    train(WHISPER, base, lora(target_modules=r".*decoder.*q_proj"), tmp_path / "tuned")
    assert torch.equal(load(as_given(tmp_path / "tuned")).states, load(as_given(base)).states)
    assert "changes nothing in the encoder" in remarks(tmp_path / "tuned")


def test_a_base_is_looked_for_where_training_ran(base, tmp_path, monkeypatch):
    tuned = tmp_path / "output" / "checkpoint-5"
    train(WHISPER, base, lora(), tuned)
    expected = as_given(tuned)
    edit(tuned / SETTINGS, base_model_name_or_path="base")
    assert (
        as_given(tuned).checkpoint.folder["config.json"]
        == expected.checkpoint.folder["config.json"]
    )

    monkeypatch.chdir(shutil.copytree(base, tmp_path / "elsewhere" / "base").parent)
    with pytest.raises(InputError, match=r"may be .* or "):
        as_given(tuned)
    edit(tuned / SETTINGS, base_model_name_or_path="/on/another/machine")
    with pytest.raises(InputError, match=r"'/on/another/machine' is not here\. Copy the base"):
        as_given(tuned)

    shutil.copy(base / "config.json", tuned)
    counted = ModelSpec(family="transformers", checkpoint=local_checkpoint(tuned, weights=False))
    shutil.copytree(base, tuned, dirs_exist_ok=True)
    assert load(counted).params == load(as_given(tuned)).params > load(as_given(base)).params


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"peft_type": "ADALORA"}, "ADALORA.*merge_and_unload"),
        ({"init_lora_weights": "pissa"}, "init_lora_weights: pissa"),
        ({"megatron_config": {"a": 1}, "megatron_core": "os"}, "megatron_config"),
        ({"a_later_option": True}, "a_later_option"),
        ({"target_modules": ["q_proj"]}, "lacks the tensor.*v_proj"),
        ({"target_modules": ["q_proj", "v_proj", "fc1"]}, "lacks the tensor.*fc1"),
        ({"r": 2}, "has the shape"),
    ],
)
def test_an_adapter_that_cannot_be_applied_in_full_is_refused(base, changes, message):
    train(WHISPER, base, lora(), base)
    edit(base / SETTINGS, **changes)
    with pytest.raises(InputError, match=message):
        load(as_given(base))


@pytest.mark.parametrize("lost", [SETTINGS, "adapter_model.safetensors"])
def test_half_an_adapter_is_refused(base, lost):
    train(WHISPER, base, lora(), base)
    (base / lost).unlink()
    with pytest.raises(InputError, match=f"but no {lost}"):
        as_given(base)
