"""Checkpoints as training leaves them: they load, or are named for what they are."""

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from safetensors.torch import save_file
from torchaudio.models.wav2vec2.utils import import_huggingface_model

from harness.errors import InputError
from harness.models.model import resolve
from harness.models.targets import read_target
from harness.worker.upstreams.tensors import StoredTensor, match_tensors, tensors_under
from tests.upstreams.checkpoints import (
    save_lightning,
    save_transformers,
    tiny_model,
    torchaudio_settings,
)
from tests.upstreams.models import assert_close, load, noise


@pytest.fixture(scope="module")
def hubert():
    return tiny_model("HubertModel")


@pytest.fixture
def loaded_from(store, hubert):
    """Give a path as the target, and check that the model is the tiny HuBERT."""

    def check(path, **fields):
        target = read_target(str(path)).with_fields(normalize=False, **fields)
        model = resolve(target, store, weights=True)
        loaded = load(model.spec)
        with torch.no_grad():
            assert_close(loaded.states[-1:], hubert(noise()).last_hidden_state)
        return model, loaded

    return check


def test_a_folder_s_wrapper_prefix_and_extra_head(hubert, loaded_from, tmp_path):
    folder = save_transformers(hubert, tmp_path / "model")
    tensors = {**hubert.state_dict(), "final_proj.weight": torch.ones(8, 32)}
    save_file({f"_orig_mod.{n}": t for n, t in tensors.items()}, folder / "model.safetensors")
    _, loaded = loaded_from(folder)
    assert loaded.params == hubert.num_parameters()
    assert "left out: final_proj" in loaded.loading.remarks[0]
    with pytest.raises(InputError, match="num_hidden_layers` is 4, but the checkpoint has 2"):
        loaded_from(folder, architecture={"num_hidden_layers": 4})


def test_a_bare_configuration_is_counted_without_a_word_on_normalisation(hubert, store, tmp_path):
    hubert.config.save_pretrained(tmp_path / "small")
    for typed in ("small", "small/config.json"):
        model = resolve(read_target(str(tmp_path / typed)), store, weights=False)
        loaded = load(model.spec, weights=False)
        assert (model.name, loaded.params) == ("small", hubert.num_parameters())
        assert not loaded.has_weights


@pytest.mark.parametrize("recorded_as", ["object", "dict"])
def test_a_lightning_file_that_records_its_configuration(
    recorded_as, hubert, loaded_from, tmp_path
):
    config = hubert.config if recorded_as == "object" else hubert.config.to_dict()
    _, loaded = loaded_from(save_lightning(hubert.state_dict(), tmp_path / "a.ckpt", config=config))
    assumed, left_out = loaded.loading.remarks
    assert "no preprocessor_config.json" in assumed
    assert left_out == "These parts of the checkpoint were left out: classifier."


def test_a_lightning_file_around_torchaudio_s_model(hubert, loaded_from, tmp_path):
    same = tiny_model()
    same.load_state_dict(hubert.state_dict())
    tensors, settings = (
        import_huggingface_model(same).state_dict(),
        torchaudio_settings(same.config),
    )
    loaded_from(path := save_lightning(tensors, tmp_path / "a.ckpt", encoder=settings))
    with pytest.raises(InputError, match="is 8, but the checkpoint has 4"):
        loaded_from(path, architecture={"encoder_num_heads": 8})


@pytest.mark.parametrize("name", ["last.ckpt", "student.safetensors", "best.pt"])
def test_weights_alone_load_once_the_remedy_is_followed(name, hubert, loaded_from, tmp_path):
    path, tensors = tmp_path / name, hubert.state_dict()
    save = {".ckpt": save_lightning, ".safetensors": save_file}.get(path.suffix)
    save(tensors, path) if save else torch.save({"epoch": 1, "model": tensors}, path)
    with pytest.raises(InputError, match=r"no architecture.*config\.json beside the file"):
        read_target(str(path))
    hubert.config.save_pretrained(tmp_path)
    model, _ = loaded_from(path)
    assert model.input_digests().keys() == {"checkpoint", "beside/config.json"}


@pytest.mark.parametrize(
    ("name", "message"),
    [("a.onnx", "is an ONNX graph.* made from"), ("a.NeMo", "is a NeMo archive.*nemo_toolkit")],
)
def test_another_framework_s_file_is_named(name, message, store, tmp_path):
    (tmp_path / name).write_bytes(b"\x08\x08")
    (tmp_path / "a.yaml").write_text(f"name: a\nfamily: fairseq\ncheckpoint: {name}\n")
    for target in (name, "a.yaml"):
        with pytest.raises(InputError, match=message):
            resolve(read_target(str(tmp_path / target)), store, weights=True)


def test_a_model_that_no_library_knows_is_sent_to_an_adapter(tmp_path):
    save_lightning(torch.nn.Linear(2, 2).state_dict(), tmp_path / "a.ckpt")
    with pytest.raises(InputError, match=r"Lightning checkpoint of a model that is not.*adapter"):
        read_target(str(tmp_path / "a.ckpt"))
    torch.jit.script(torch.nn.Linear(2, 2)).save(tmp_path / "a.pt")
    with pytest.raises(InputError, match=r"TorchScript.*torch\.jit\.load"):
        read_target(str(tmp_path / "a.pt"))


SMALL = torch.nn.ModuleDict({"encoder": torch.nn.Linear(1, 2), "norm": torch.nn.LayerNorm(2)})


def stored(prefix):
    return {
        prefix + name: StoredTensor(tuple(tensor.shape), lambda name=name: name)
        for name, tensor in SMALL.state_dict().items()
    }


@given(st.lists(st.sampled_from(["module", "_orig_mod", "model", "encoder", "0"]), max_size=4))
def test_every_tensor_is_found_under_any_prefix(parts):
    tensors = tensors_under("", stored("".join(f"{part}." for part in parts)))
    matched, remarks = match_tensors(SMALL, tensors)
    assert {name: each.read() for name, each in matched.items()} == {
        name: name for name in SMALL.state_dict()
    }
    assert remarks == []


def test_two_copies_of_the_model_are_never_chosen_between():
    with pytest.raises(InputError, match=r"more than once, under student\. and teacher\."):
        match_tensors(SMALL, stored("student.") | stored("teacher."))
    _, remarks = match_tensors(SMALL, stored("") | stored("ema."))
    assert remarks == ["These parts of the checkpoint were left out: ema.encoder, ema.norm."]
