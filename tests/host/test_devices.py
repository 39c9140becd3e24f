import os
import subprocess

import pytest
import torch

from harness.contract.base import Job
from harness.environments.families import Family
from harness.errors import HarnessError, InputError
from harness.jobs import gpus
from harness.jobs.execute import Executor
from harness.jobs.gpus import check_gpu, choose_gpus, confirmed_gpus
from harness.pipeline.doctor import examine
from harness.runtimes.venv import VenvRuntime
from harness.worker import device as worker_device
from harness.worker import memory

TORCHAUDIO = Family.bundled("torchaudio")

DRIVER = """
int cuInit(int flags) { return ERROR; }
int cuDriverGetVersion(int *version) { *version = VERSION; return 0; }
int cuDeviceGet(int *card, int number) { *card = number; return 0; }
int cuDeviceGetAttribute(int *value, int name, int card) {
    *value = name == 75 ? MAJOR : 1;
    return 0;
}
"""


@pytest.fixture(autouse=True)
def _three_gpus(tmp_path, monkeypatch):
    """The driver lists them, but none exists."""
    rows = "".join(f"echo '{index}, GPU-{index}a, NVIDIA A100, [N/A]'\n" for index in range(3))
    (tmp_path / "nvidia-smi").write_text(f"#!/bin/sh\n{rows}echo 'GPU 3 has fallen off the bus'")
    (tmp_path / "nvidia-smi").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)


@pytest.fixture
def unbuilt(store, monkeypatch):
    """An executor whose store has no virtualenv, and must get none."""
    (store.root / "virtualenvs").unlink()
    monkeypatch.setattr(VenvRuntime, "build", None)
    return Executor(store, VenvRuntime(store))


@pytest.fixture
def install_driver(tmp_path, monkeypatch):
    """A stand-in for the driver's library."""

    def install(error=0, version=12080, major=8):
        settings = [f"-DERROR={error}", f"-DVERSION={version}", f"-DMAJOR={major}"]
        command = ["cc", "-shared", "-xc", "-", *settings, "-o", tmp_path / "libcuda.so.1"]
        subprocess.run(command, input=DRIVER, text=True, check=True)
        monkeypatch.setenv("LD_LIBRARY_PATH", str(tmp_path))

    return install


@pytest.mark.parametrize(
    ("visible", "device", "chosen"),
    [
        (None, "auto", ["GPU-0a", "GPU-1a", "GPU-2a"]),
        (None, "cuda:1", ["GPU-1a"]),
        (None, "cpu", []),
        ("2,0", "cuda", ["GPU-2a", "GPU-0a"]),
        ("2, 0", "cuda:1", ["GPU-0a"]),
        ("GPU-1a", "cuda:0", ["GPU-1a"]),
        ("GPU-2", "auto", ["GPU-2a"]),
        ("MIG-5b", "auto", ["MIG-5b"]),
        ("GPU-", "auto", []),
        ("1,7,2", "auto", ["GPU-1a"]),
        ("", "auto", []),
        ("-1", "auto", []),
    ],
)
def test_the_visible_devices_are_chosen_by_uuid(monkeypatch, visible, device, chosen):
    if visible is not None:
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)
    assert choose_gpus(device) == chosen


@pytest.mark.parametrize(("visible", "device"), [("", "cuda"), ("2", "cuda:2"), ("0", "gpu")])
def test_a_gpu_that_was_asked_for_and_is_missing_is_an_error(monkeypatch, visible, device):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)
    with pytest.raises(InputError, match=device):
        choose_gpus(device)


def test_the_freest_card_comes_first_unless_one_is_named(tmp_path):
    free = enumerate(["900 MiB", "[Insufficient Permissions]", "80000 MiB"])
    rows = "".join(f"echo '{index}, GPU-{index}a, NVIDIA A100, {each}'\n" for index, each in free)
    (tmp_path / "nvidia-smi").write_text(f"#!/bin/sh\n{rows}")
    assert choose_gpus("auto") == choose_gpus("cuda") == ["GPU-2a", "GPU-0a", "GPU-1a"]
    assert choose_gpus("cuda:0") == ["GPU-0a"]


def test_auto_says_why_it_takes_the_cpu_and_cuda_fails(executor, capsys):
    assert confirmed_gpus(["GPU-1a"], "auto", executor, TORCHAUDIO) == []
    line = capsys.readouterr().err.splitlines()[-1]
    assert line.startswith("Using the CPU, not GPU 1 (NVIDIA A100). A test kernel failed")
    with pytest.raises(HarnessError, match=r"test kernel failed.*--device cpu"):
        confirmed_gpus(["GPU-1a"], "cuda", executor, TORCHAUDIO)


def test_auto_passes_over_a_bad_gpu_and_tries_no_more_than_it_needs(executor, monkeypatch, capsys):
    tried = []

    def check(gpu, *_):
        tried.append(gpu)
        if gpu == "GPU-0a":
            raise HarnessError("It is too old.")

    monkeypatch.setattr(gpus, "check_gpu", check)
    assert confirmed_gpus(choose_gpus("auto"), "auto", executor, TORCHAUDIO, most=1) == ["GPU-1a"]
    assert tried == ["GPU-0a", "GPU-1a"]
    assert "Not using GPU 0 (NVIDIA A100). It is too old.\n" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("driver", "cause"),
    [
        ({"error": 100}, "cannot be reached from the venv runtime.*CUDA error 100"),
        ({"major": 6}, "no kernels for compute capability 6.1"),
        ({"version": 11040}, "driver for CUDA 12, not 11"),
    ],
)
def test_a_named_gpu_that_cannot_work_fails_before_the_build(
    unbuilt, install_driver, driver, cause
):
    install_driver(**driver)
    with pytest.raises(HarnessError, match=cause):
        confirmed_gpus(["GPU-0a"], "cuda", unbuilt, TORCHAUDIO)


def test_a_family_with_its_own_torch_is_not_held_to_the_pinned_ones_cards(unbuilt, install_driver):
    install_driver(major=6)
    assert check_gpu("GPU-0a", unbuilt, Family("own", TORCHAUDIO.lock)) is None


@pytest.mark.parametrize(("major", "state"), [(6, "limited"), (8, "ok")])
def test_doctor_tries_each_gpu_and_builds_nothing(
    unbuilt, install_driver, monkeypatch, major, state
):
    install_driver(major=major)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "2")
    monkeypatch.setattr("harness.runtimes.current.find_spec", lambda name: None)
    [found] = [each for each in examine(unbuilt.store, None) if each.subject == "gpu"]
    assert (found.state, found.detail.partition(":")[0]) == (state, "GPU 2 (NVIDIA A100) in venv")


def test_repeatable_arithmetic_fills_no_memory_and_is_off_while_timing(monkeypatch):
    monkeypatch.setattr(worker_device, "_run_test_kernel", lambda: None)
    monkeypatch.setattr(torch, "set_num_threads", lambda count: None)
    monkeypatch.setattr(torch.utils.deterministic, "fill_uninitialized_memory", True)
    monkeypatch.setattr(os, "environ", os.environ.copy())
    try:
        worker_device.set_up_device(Job(stage="device", device="cuda"))
        assert os.environ["TORCH_CUDNN_V8_API_LRU_CACHE_LIMIT"] == "256"
        assert not torch.utils.deterministic.fill_uninitialized_memory
        with worker_device.fastest_kernels():
            assert not torch.are_deterministic_algorithms_enabled()
        assert torch.are_deterministic_algorithms_enabled()
        assert torch.is_deterministic_algorithms_warn_only_enabled()
    finally:
        torch.use_deterministic_algorithms(False)


def test_memory_is_measured_where_there_is_no_proc(tmp_path, monkeypatch):
    from_proc = memory.resident_peak_bytes()
    monkeypatch.setattr(memory, "_STATUS", tmp_path / "absent")
    assert from_proc / 2 < memory.resident_peak_bytes() < 100 * from_proc
    assert list(memory.cgroup_limits(tmp_path)) == []
