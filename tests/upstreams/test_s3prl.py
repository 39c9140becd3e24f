import pytest
import torch

from harness.contract.model import ModelSpec
from harness.errors import InputError
from harness.models.checkpoint_format import family_of
from tests.upstreams.models import assert_close, file_spec, load, noise
from tests.upstreams.s3prl_files import own_fbank, own_states, write


@pytest.mark.parametrize(
    ("upstream", "layers"),
    [
        ("hubert", 3),
        ("data2vec", 3),
        ("distiller", 6),
        ("cpc", 2),
        ("mockingjay", 3),
        ("decoar2", 13),
    ],
)
def test_a_file_gives_the_states_of_s3prl_s_own_upstream(upstream, layers, s3prl, tmp_path):
    path = tmp_path / "model.ckpt"
    s3prl(write, path, upstream)
    assert family_of(path) == "s3prl"
    expected = s3prl(own_states, upstream, path, noise())
    # Heard twice: nothing may carry over from one utterance to the next.
    loaded = s3prl(load, file_spec("s3prl", path), noise(), noise())
    with pytest.raises(InputError, match="is 'wavlm', but the checkpoint has"):
        s3prl(load, file_spec("s3prl", path, architecture={"model": "wavlm"}))
    path.unlink()
    assert len(expected) == layers
    assert_close(loaded.states, torch.cat([expected, expected], dim=1))


@pytest.mark.parametrize(("options", "name"), [({}, "fbank"), ({"cmvn": False}, "fbank_no_cmvn")])
def test_fbank_is_s3prl_s(options, name, s3prl):
    loaded = s3prl(
        load, ModelSpec(family="s3prl", architecture={"model": "fbank"}, options=options)
    )
    assert loaded.has_weights
    assert torch.equal(loaded.states, s3prl(own_fbank, name, noise()))


def test_a_nested_setting_is_compared_with_the_checkpoint_s(s3prl, tmp_path):
    path = tmp_path / "model.ckpt"
    s3prl(write, path, "mockingjay")
    same = {"transformer": {"layer_norm_eps": 1e-12}, "audio": {"input": {"log": True}}}
    assert s3prl(load, file_spec("s3prl", path, architecture=same)).loading.remarks == []
    with pytest.raises(InputError, match=r"`architecture\.audio\.n_mels` is 80, but .* has 40"):
        s3prl(load, file_spec("s3prl", path, architecture={"audio": {"n_mels": 80}}))


def test_cpc_is_loaded_strictly(s3prl, tmp_path):
    path = tmp_path / "model.pt"
    s3prl(write, path, "cpc")
    contents = torch.load(path)
    del contents["weights"]["gEncoder.conv2.weight"]
    torch.save(contents, path)
    with pytest.raises(InputError, match=r"lacks the tensor gEncoder\.conv2\.weight"):
        s3prl(load, file_spec("s3prl", path))


def test_a_feature_s_name_is_never_run_as_code(s3prl, tmp_path):
    path, mark = tmp_path / "model.ckpt", tmp_path / "ran"
    s3prl(write, path, "mockingjay")
    contents = torch.load(path)
    code = f"fbank and open({str(mark)!r}, 'w')"
    contents["Upstream_Config"]["audio"] = {"kaldi": {"feat_type": code}}
    torch.save(contents, path)
    with pytest.raises(InputError, match="is not a Kaldi feature"):
        s3prl(load, file_spec("s3prl", path))
    assert not mark.exists()
