import pytest
import torch
import transformers

from harness.contract.model import ModelSpec
from harness.errors import InputError
from harness.worker.extract.kernels import fast_kernels
from harness.worker.upstreams.load import load_upstream
from tests.upstreams.checkpoints import save_transformers, tiny_model
from tests.upstreams.models import assert_close, folder_checkpoint, folder_spec, load, noise


def own_output(model):
    with torch.no_grad():
        return model.base_model(noise()).last_hidden_state


@pytest.mark.parametrize(
    "class_name",
    [
        "Wav2Vec2ForPreTraining",
        "HubertForCTC",
        "WavLMModel",
        "Data2VecAudioModel",
        "UniSpeechModel",
        "UniSpeechSatForCTC",
        "Wav2Vec2ConformerForCTC",
    ],
)
def test_a_saved_model_gives_the_library_s_own_output(class_name, tmp_path):
    model = tiny_model(class_name, vocab_size=5)
    spec = folder_spec(save_transformers(model, tmp_path))
    loaded = load(spec)
    assert (len(loaded.states), loaded.params) == (3, model.num_parameters())
    assert_close(loaded.states[-1:], own_output(model), 1e-6)

    upstream = load_upstream(spec, weights=True)
    with fast_kernels(upstream, keep_layout=False), torch.inference_mode():
        assert_close(torch.cat(upstream(noise())), loaded.states)


def test_a_classifier_s_head_is_left_out(tmp_path):
    model = tiny_model("Wav2Vec2ForSequenceClassification")
    loaded = load(folder_spec(save_transformers(model, tmp_path)))
    assert loaded.params == model.base_model.num_parameters()
    assert_close(loaded.states[-1:], own_output(model), 1e-6)


def test_leaving_out_whisper_s_decoder_needs_no_remark(whisper_tiny):
    assert load_upstream(folder_spec(whisper_tiny), weights=False).loading.remarks == []


def test_shards_load_and_a_missing_one_is_named(tmp_path):
    model = tiny_model()
    save_transformers(model, tmp_path, max_shard_size="30KB")
    assert_close(load(folder_spec(tmp_path)).states[-1:], own_output(model), 1e-6)
    shard = max(tmp_path.glob("model-*.safetensors"))
    shard.unlink()
    with pytest.raises(InputError, match=shard.name):
        load(folder_spec(tmp_path))


def test_the_older_weight_norm_names_load_exactly(tmp_path):
    model = tiny_model()
    (save_transformers(model, tmp_path) / "model.safetensors").unlink()
    tensors, stem = model.state_dict(), "encoder.pos_conv_embed.conv."
    for index, name in enumerate(["weight_g", "weight_v"]):
        tensors[stem + name] = tensors.pop(f"{stem}parametrizations.weight.original{index}")
    torch.save(tensors, tmp_path / "pytorch_model.bin")
    assert torch.equal(load(folder_spec(tmp_path)).states[-1:], own_output(model))


@pytest.mark.parametrize("masking", [0.0, 0.1])
def test_a_mask_vector_under_its_first_name_is_passed_over(masking, tmp_path):
    model = tiny_model("Wav2Vec2ForCTC", mask_time_prob=masking)
    (save_transformers(model, tmp_path) / "model.safetensors").unlink()
    tensors = {name: t for name, t in model.state_dict().items() if "masked_spec" not in name}
    tensors["wav2vec2.mask_time_emb_vector"] = torch.ones(32)
    torch.save(tensors, tmp_path / "pytorch_model.bin")
    assert_close(load(folder_spec(tmp_path)).states[-1:], own_output(model), 1e-6)


def test_a_model_with_language_adapters_says_which_it_used(tmp_path):
    model = tiny_model("Wav2Vec2ForCTC", adapter_attn_dim=4, do_stable_layer_norm=True)
    loaded = load(folder_spec(save_transformers(model, tmp_path)))
    assert_close(loaded.states[-1:], own_output(model), 1e-5)
    assert "mms-1b-all are for English" in " ".join(loaded.loading.remarks)


def test_unknown_normalisation_is_left_to_the_user(tmp_path):
    save_transformers(tiny_model(), tmp_path, normalize=None)
    assert not load_upstream(folder_spec(tmp_path), weights=False).knows_normalisation
    on, off = (load(folder_spec(tmp_path, normalize=choice)) for choice in (True, False))
    assert (on.normalize, off.normalize) == (True, False)
    assert not torch.allclose(on.states, off.states, atol=1e-3)


def test_the_user_s_normalisation_wins_over_the_extractor_s(tmp_path):
    model = tiny_model()
    spec = folder_spec(save_transformers(model, tmp_path, normalize=True), normalize=False)
    assert torch.equal(load(spec).states[-1:], own_output(model))
    assert "normal" in " ".join(load(spec).loading.remarks)


def test_a_configuration_alone_is_counted_but_has_no_weights(tmp_path):
    model = tiny_model("Wav2Vec2ForCTC")
    (save_transformers(model, tmp_path) / "model.safetensors").unlink()
    checkpoint = folder_checkpoint(tmp_path, has_weights=False)
    loaded = load(ModelSpec(family="transformers", checkpoint=checkpoint))
    assert (loaded.params, loaded.has_weights) == (model.num_parameters(), False)
    assert loaded.states.isfinite().all()


def test_stand_in_weights_have_memory_of_their_own_only_when_they_may_be_timed():
    settings = {"hidden_size": 48, "num_hidden_layers": 1, "intermediate_size": 48}
    spec = ModelSpec(family="transformers", architecture={"model_type": "hubert", **settings})
    counted, timed = (list(load_upstream(spec, weights=w).parameters()) for w in (False, True))
    assert len({each.data_ptr() for each in counted}) == 1
    assert len({each.data_ptr() for each in timed}) == len(timed)
    assert all(map(torch.equal, counted, timed))


def test_truncated_weights_are_refused(tmp_path):
    weights = save_transformers(tiny_model(), tmp_path) / "model.safetensors"
    weights.write_bytes(weights.read_bytes()[:-10])
    with pytest.raises(InputError, match="is damaged"):
        load(folder_spec(tmp_path))


def test_whisper_keeps_the_frames_of_real_audio_window_by_window(whisper_tiny, speech):
    clip = speech[0]
    states = load(folder_spec(whisper_tiny), torch.cat([noise(480_000), clip], dim=1)).states
    frames = -(-clip.shape[1] // 320)
    assert states.shape == (5, 1500 + frames, 384)

    extractor = transformers.WhisperFeatureExtractor.from_pretrained(whisper_tiny)
    log_mel = extractor(clip[0].numpy(), sampling_rate=16000, return_tensors="pt").input_features
    encoder = transformers.WhisperModel.from_pretrained(whisper_tiny).encoder
    with torch.no_grad():
        own = torch.cat(encoder(log_mel, output_hidden_states=True).hidden_states)
    assert_close(states[:, 1500:], own[:, :frames])
