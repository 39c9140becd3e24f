"""What a card that is short of memory says, and what then happens."""

from contextlib import closing
from threading import get_ident

import pytest

from harness.contract.base import FAILURE_FILE
from harness.contract.features import ExtractJob
from harness.errors import GpuFullError, HarnessError
from harness.jobs import supervise
from harness.models.model import resolve
from harness.models.zero_point import zero_point
from harness.pipeline import dispatch
from harness.pipeline.evaluation import Evaluation
from harness.pipeline.request import Request
from harness.runtimes.base import Exit
from harness.worker.__main__ import _describe
from harness.worker.extract.stage import extract
from harness.worker.probes.stage import learners_of
from tests.probes.problems import make_job
from tests.upstreams.conftest import _as_in_a_new_worker  # noqa: F401
from tests.upstreams.models import adapter_spec, audio_set, noise

ADAPTER = """
class Greedy(torch.nn.Module):
    def forward(self, waveform):
        if waveform.shape[1] == 8000:
            raise {error}
        return [waveform.unfold(1, 400, 320)]

def build():
    return Greedy()
"""


@pytest.mark.parametrize(
    "error",
    [
        'torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2.00 GiB.")',
        'RuntimeError("CUDA error: out of memory\\nFor debugging, pass CUDA_LAUNCH_BLOCKING=1")',
        'RuntimeError("CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling `cublasCreate`")',
        'RuntimeError("cuDNN error: CUDNN_STATUS_INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED")',
        'RuntimeError("cuFFT error: CUFFT_ALLOC_FAILED")',
    ],
)
def test_the_host_hears_the_utterance_and_a_remedy(error, tmp_path):
    model = adapter_spec(tmp_path / "adapter", ADAPTER.format(error=error))
    audio = audio_set(tmp_path / "audio", {"fine": noise(6000), "heavy": noise(8000)})
    with pytest.raises(HarnessError) as raised:
        extract(ExtractJob(model=model, audio=audio, form="pooled"), tmp_path)
    _describe(raised.value).write(tmp_path / FAILURE_FILE)
    heard = supervise._explain(Exit(1), tmp_path / "worker.log")
    assert type(heard) is GpuFullError
    assert heard.cause.startswith("The GPU ran out of memory on heavy (0.5 s)")
    assert "--device cpu" in heard.remedy


@pytest.mark.parametrize(("device", "tried"), [("auto", ["cuda", "cpu"]), ("cuda", ["cuda"])])
def test_only_auto_turns_to_the_cpu(device, tried, store, monkeypatch):
    devices = []

    def step(evaluation, executor):
        devices.append(executor.device)
        evaluation.logs[executor.device] = ""
        if executor.gpu:
            raise GpuFullError("It is full.")

    monkeypatch.setattr(dispatch, "choose_gpus", lambda _: ["GPU-0a"])
    request = Request("fbank", device=device, runtime="current")
    with closing(dispatch.Dispatcher(request, store)) as dispatcher:
        (done,) = dispatcher.apply(step, [Evaluation(resolve(zero_point(), store, weights=True))])
    assert (devices, list(done.logs), bool(done.error)) == (tried, tried[-1:], device == "cuda")


def test_one_thread_predicts_however_many_score(tmp_path, monkeypatch):
    monkeypatch.setenv("HARNESS_CORES", "4")
    job, threads = make_job(tmp_path, "asr", sizes=(2, 32, 1)), set()
    probe = learners_of(job).build(0)
    probe._on_cpu = False
    probe.head.register_forward_pre_hook(lambda *_: threads.add(get_ident()))
    assert len(probe.evaluate(job.dev, lambda _: None, dev=True)) == 32
    assert len(threads) == 1
