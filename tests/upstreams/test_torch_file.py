import argparse
import os
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from harness.errors import InputError
from harness.models.checkpoint_format import family_of
from harness.worker.upstreams.conv_layers import literal_conv_layers
from harness.worker.upstreams.torch_file import read_torch_file

containers = pytest.mark.parametrize("zipped", [True, False])


def save(contents, path, zipped=True):
    torch.save(contents, path, _use_new_zipfile_serialization=zipped)
    return path


class MakesAFolder:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return os.mkdir, (str(self.path),)


@given(
    shapes=st.lists(st.lists(st.integers(0, 4), min_size=2, max_size=3), min_size=1, max_size=4),
    dtype=st.sampled_from([torch.float32, torch.float16, torch.bfloat16, torch.int64, torch.bool]),
    zipped=st.booleans(),
)
def test_tensors_and_their_views_are_read_as_saved(shapes, dtype, zipped):
    saved = {"scalar": torch.tensor(2.5), "parameter": torch.nn.Parameter(torch.randn(3))}
    for index, shape in enumerate(shapes):
        tensor = (3 * torch.randn(shape)).to(dtype)
        saved |= {f"whole{index}": tensor, f"view{index}": tensor.transpose(0, 1)[1::2]}
    with TemporaryDirectory() as folder:
        stored = read_torch_file(save(saved, Path(folder, "file.pt"), zipped))
        assert stored.keys() == saved.keys()
        for name, tensor in saved.items():
            assert stored[name].shape == tensor.shape
            torch.testing.assert_close(stored[name].read(), tensor, atol=0, rtol=0)


@containers
def test_nothing_that_a_file_names_is_called(zipped, tmp_path):
    mark = tmp_path / "ran"
    contents = {"args": argparse.Namespace(arch="hubert"), "extra": MakesAFolder(mark)}
    contents["model"] = {"feature_extractor.conv_layers.0.0.weight": torch.ones(1)}
    path = save(contents, tmp_path / "file.pt", zipped)
    assert read_torch_file(path)["args"] == {"arch": "hubert"}
    assert family_of(path) == "fairseq"
    assert not mark.exists()


@containers
def test_a_whole_pickled_model_is_refused(zipped, tmp_path):
    with pytest.raises(InputError, match="Save its state_dict"):
        read_torch_file(save(torch.nn.Linear(2, 2), tmp_path / "file.pt", zipped))


@containers
def test_a_truncated_file_is_refused(zipped, tmp_path):
    path = save({"weight": torch.ones(1000)}, tmp_path / "file.pt", zipped)
    path.write_bytes(path.read_bytes()[:-2000])
    with pytest.raises(InputError, match="is damaged"):
        read_torch_file(path)


def test_a_changed_byte_in_a_zip_s_tensor_is_found(tmp_path):
    path = save({"weight": torch.full((100,), 65, dtype=torch.uint8)}, tmp_path / "file.pt")
    path.write_bytes(path.read_bytes().replace(b"A" * 100, b"A" * 99 + b"B"))
    with pytest.raises(InputError, match="is damaged"):
        read_torch_file(path)["weight"].read()


@pytest.mark.parametrize("read", [family_of, read_torch_file])
@pytest.mark.parametrize("data", [b"", b"PK\x03\x04", b"<html>", b"version https://git-lfs\n"])
def test_a_file_that_is_no_checkpoint_is_refused(read, data, tmp_path):
    (tmp_path / "file.pt").write_bytes(data)
    with pytest.raises(InputError, match=r"not written by torch\.save"):
        read(tmp_path / "file.pt")


@pytest.mark.parametrize(
    ("tensor", "remedy"),
    [("hubert.feature_projection.projection.bias", "config.json beside"), ("fc.bias", "adapter")],
)
def test_a_file_of_no_family_gets_a_remedy(tensor, remedy, tmp_path):
    with pytest.raises(InputError, match=remedy):
        family_of(save({tensor: torch.ones(1)}, tmp_path / "file.bin"))


@given(st.lists(st.tuples(st.tuples(*[st.integers(1, 999)] * 3), st.integers(1, 5)), min_size=1))
def test_convolution_layers_mean_what_python_would_make_of_them(groups):
    text = " + ".join(f"[{layer}] * {times}" for layer, times in groups)
    assert literal_conv_layers(text) == repr([layer for layer, n in groups for _ in range(n)])


@pytest.mark.parametrize(
    "text", ["[(1, 2)]", "list()", "[(1,2,3)] * 10**9", "[(1,2,3)] * 999 * 999"]
)
def test_other_convolution_layers_are_refused(text):
    with pytest.raises(InputError, match="not run"):
        literal_conv_layers(text)
