import os

import pytest

from harness.errors import InputError
from harness.jobs.gpus import choose_gpus


@pytest.fixture(autouse=True)
def _three_gpus(tmp_path, monkeypatch):
    rows = "".join(f"echo '{index}, GPU-{index}a, NVIDIA A100, 570.1'\n" for index in range(3))
    (tmp_path / "nvidia-smi").write_text(f"#!/bin/sh\n{rows}")
    (tmp_path / "nvidia-smi").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)


@pytest.mark.parametrize(
    ("visible", "device", "chosen"),
    [
        (None, "auto", ["0", "1", "2"]),
        (None, "cuda:1", ["1"]),
        (None, "cpu", []),
        ("2,0", "cuda", ["2", "0"]),
        ("2, 0", "cuda:1", ["0"]),
        ("GPU-1a", "cuda:0", ["GPU-1a"]),
        ("1,7,2", "auto", ["1"]),
        ("", "auto", []),
        ("-1", "auto", []),
    ],
)
def test_devices_are_chosen_among_the_visible_ones(monkeypatch, visible, device, chosen):
    if visible is not None:
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)
    assert choose_gpus(device) == chosen


@pytest.mark.parametrize(("visible", "device"), [("", "cuda"), ("2", "cuda:2"), ("0", "gpu")])
def test_a_gpu_that_was_asked_for_and_is_missing_is_an_error(monkeypatch, visible, device):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)
    with pytest.raises(InputError, match=device):
        choose_gpus(device)
