"""What a Hugging Face folder says is applied as transformers would apply it, or refused."""

import json
import shutil

import pytest
import torch
import transformers

from harness.contract.model import Checkpoint, ModelSpec
from harness.errors import InputError
from harness.models.checkpoints import local_checkpoint
from harness.worker.upstreams.load import load_upstream
from tests.upstreams.checkpoints import save_transformers, tiny_model
from tests.upstreams.encoders import CASES, PARAKEET, as_given, edit
from tests.upstreams.models import as_input, assert_close, load, noise

CONFIG, EXTRACTOR = "config.json", "preprocessor_config.json"


@pytest.fixture
def folder(tmp_path):
    return save_transformers(tiny_model(), tmp_path / "model")


def assert_as_transformers_loads(folder):
    with torch.no_grad():
        expected = transformers.AutoModel.from_pretrained(folder)(noise()).last_hidden_state
    assert_close(load(as_given(folder)).states[-1:], expected, 1e-6)


@pytest.mark.parametrize(
    ("file", "changes", "message"),
    [
        (CONFIG, {"quantization_config": {"load_in_8bit": True}}, "quantization_config.*adapter"),
        (CONFIG, {"pruned_heads": {"0": [1]}}, "pruned_heads"),
        (CONFIG, {"configuration_files": ["config.4.0.0.json"]}, "configuration_files"),
        (CONFIG, {"auto_map": {"AutoModel": "own.Model"}}, "own code for AutoModel"),
        (CONFIG, {"model_type": "own"}, "model type 'own'.*adapter"),
        (CONFIG, {"transformers_weights": "gone.safetensors"}, "that config.json names"),
        (EXTRACTOR, {"auto_map": {"AutoFeatureExtractor": "own.Mel"}}, "own code"),
        (EXTRACTOR, {"feature_extractor_type": "MelExtractor"}, "is a MelExtractor"),
    ],
)
def test_a_setting_that_cannot_be_applied_is_named(folder, file, changes, message):
    edit(folder / file, **changes)
    with pytest.raises(InputError, match=message):
        load(as_given(folder))


def test_no_kernel_or_tokenizer_of_the_repository_is_imported(folder):
    before = load(as_given(folder)).states
    (folder / "own.py").write_text("raise SystemExit('ran')")
    edit(folder / CONFIG, auto_map={"AutoTokenizer": ["own.T", None]}, attn_implementation="an/op")
    assert torch.equal(load(as_given(folder)).states, before)


@pytest.mark.parametrize(
    ("kind", "file", "changes", "message"),
    [
        ("whisper", EXTRACTOR, {"feature_size": 128}, "`feature_size` is 128.*calls for 80"),
        ("mimi", EXTRACTOR, {"sampling_rate": 16000}, "`sampling_rate` is 16000.*for 24000"),
        ("wav2vec2-bert", EXTRACTOR, {"stride": 3}, "3 frames of 80 bins.*rows of 160"),
        ("encodec", CONFIG, {"chunk_length_s": 1.0, "overlap": 0.01}, "overlapping chunks"),
    ],
)
def test_an_extractor_must_fit_its_model(kind, file, changes, message, tmp_path):
    edit(CASES[kind].save(tmp_path) / file, **changes)
    with pytest.raises(InputError, match=message):
        load(as_given(tmp_path))


@pytest.mark.parametrize("key", ["feature_extractor", "audio_processor"])
def test_a_processor_s_settings_come_before_the_extractor_s_file(folder, key):
    (folder / "processor_config.json").write_text(json.dumps({key: {"sampling_rate": 8000}}))
    upstream = load_upstream(as_given(folder), weights=False)
    assert upstream.normalize
    assert "8,000 Hz" in " ".join(upstream.loading.remarks)


@pytest.mark.parametrize("kind", ["audio-spectrogram-transformer", "whisper"])
def test_only_the_user_normalises_the_waveform_ahead_of_a_spectrogram(kind, tmp_path, speech):
    case, clip = CASES[kind], speech[0]
    edit(case.save(tmp_path) / EXTRACTOR, do_normalize=True)
    for normalize, audio in ((None, clip), (True, torch.layer_norm(clip, clip.shape, eps=1e-7))):
        spec = as_given(tmp_path, normalize=normalize)
        states = load(spec, clip).states
        assert_close(states, case.states(tmp_path, audio)[:, : states.shape[1]])
    assert "as was asked" in " ".join(load_upstream(spec, weights=False).loading.remarks)


def test_an_assumed_extractor_is_remarked_on(tmp_path):
    (CASES["parakeet_ctc"].save(tmp_path) / EXTRACTOR).unlink()
    remarks = " ".join(load_upstream(as_given(tmp_path), weights=False).loading.remarks)
    assert "has transformers' defaults" in remarks
    assert "left out: ctc_head" in remarks


def test_of_several_copies_the_one_that_transformers_reads_is_measured(folder, tmp_path):
    other = tiny_model(initializer_range=0.5)
    shards = save_transformers(other, tmp_path / "shards", max_shard_size="30KB")
    for file in shards.glob("model*"):
        shutil.copy(file, folder)
    shutil.copy(folder / "model.safetensors", folder / "model-00001-of-00009.safetensors")
    shutil.copy(folder / "model.safetensors", folder / "model.fp16.safetensors")
    torch.save(tiny_model(initializer_range=0.3).state_dict(), folder / "pytorch_model.bin")
    assert set(as_given(folder).checkpoint.folder) == {CONFIG, EXTRACTOR, "model.safetensors"}
    assert_as_transformers_loads(folder)

    (folder / "model.safetensors").unlink()
    assert set(as_given(folder).checkpoint.folder) == {file.name for file in shards.iterdir()}
    assert_as_transformers_loads(folder)

    edit(folder / CONFIG, transformers_weights="model.fp16.safetensors")
    assert "model.fp16.safetensors" in as_given(folder).checkpoint.folder
    assert_as_transformers_loads(folder)


@pytest.mark.parametrize(
    "name", ["model.fp16.safetensors", "model-00001-of-00002.safetensors", "tf_model.h5"]
)
def test_weights_that_are_not_read_do_not_pass_for_none(folder, name):
    (folder / "model.safetensors").rename(folder / name)
    with pytest.raises(InputError, match=name):
        local_checkpoint(folder)
    assert not local_checkpoint(folder, weights=False).has_weights


def test_a_language_model_s_shards_are_not_needed(tmp_path):
    whole = load(as_given(CASES["voxtral"].save(tmp_path, max_shard_size="20KB"))).states
    unread = {file.name for file in tmp_path.glob("model-*")}
    unread -= set(as_given(tmp_path).checkpoint.folder)
    assert unread
    for name in unread:
        (tmp_path / name).unlink()
    assert torch.equal(load(as_given(tmp_path)).states, whole)


def test_a_configuration_file_an_architecture_and_a_folder_build_one_model(tmp_path):
    CASES["parakeet_ctc"].save(tmp_path)
    architecture = {"model_type": "parakeet_ctc", "encoder_config": PARAKEET}
    file = Checkpoint(file=as_input(tmp_path / CONFIG), has_weights=False)
    specs = [
        ModelSpec(family="transformers", checkpoint=file),
        ModelSpec(family="transformers", architecture=architecture),
        as_given(tmp_path, architecture=architecture),
    ]
    assert len({repr(load_upstream(spec, weights=False)) for spec in specs}) == 1
    architecture["feature_extractor"] = {"hop_length": 80}
    with pytest.raises(InputError, match=r"feature_extractor\.hop_length` is 80.*has 160"):
        load(as_given(tmp_path, architecture=architecture))


@pytest.mark.parametrize("section", ["encoder_config", "feature_extractor"])
def test_a_misspelt_key_is_found_inside_a_section(section):
    architecture = {"model_type": "parakeet_ctc", section: {"hop_lenght": 1}}
    with pytest.raises(InputError, match=f"architecture.{section}` has the unknown key"):
        load(ModelSpec(family="transformers", architecture=architecture))
