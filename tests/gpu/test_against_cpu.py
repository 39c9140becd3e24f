"""Each stage on a GPU against the CPU, on made-up data. Times are of whole jobs."""

import time
import wave
from importlib.util import find_spec
from types import SimpleNamespace

import numpy as np
import pytest
import torch

from harness.contract.audio import Length
from harness.contract.cost import ProfileJob, ProfileResult
from harness.contract.features import ExtractJob, ExtractResult, frames_file
from harness.contract.probes import ProbeResult
from harness.tasks.benchmark import PAPER_TASKS
from tests.cost.support import Calls, real_count
from tests.live.support import Encoder, write_tones
from tests.probes.problems import make_job
from tests.upstreams.models import adapter_spec, audio_set, noise

pytestmark = pytest.mark.gpu
needs_deepspeed = pytest.mark.skipif(not find_spec("deepspeed"), reason="no DeepSpeed")

# wav2vec 2.0's layers, in torch alone.
ENCODER = """
from torch import nn

class Encoder(nn.Module):
    def __init__(self, width, depth):
        super().__init__()
        front = [nn.Conv1d(1, 512, 10, 5), nn.GroupNorm(512, 512), nn.GELU()]
        for size in (3, 3, 3, 3, 2, 2):
            front += [nn.Conv1d(512, 512, size, 2), nn.GELU()]
        self.front = nn.Sequential(*front)
        self.project = nn.Sequential(nn.LayerNorm(512), nn.Linear(512, width))
        self.blocks = nn.ModuleList(
            nn.TransformerEncoderLayer(width, width // 64, 4 * width, batch_first=True)
            for _ in range(depth)
        )

    def forward(self, waveform):
        states = [self.project(self.front(waveform[:, None]).transpose(1, 2))]
        for block in self.blocks:
            states.append(block(states[-1]))
        return states

def build(width, depth):
    return Encoder(width, depth)
"""
FEATURE_DIFFERENCE = 1e-3
# In points: two of the 48 clips.
LIVE_DIFFERENCE = 4.2


@pytest.fixture
def size(device):
    """A Base model's on a GPU."""
    return {"width": 768, "depth": 12} if device == "cuda" else {"width": 64, "depth": 2}


@pytest.fixture
def model(size, tmp_path):
    return adapter_spec(tmp_path / "adapter", ENCODER, options=size, random_weights=True)


@pytest.fixture
def clips(size):
    return {f"clip{n}": noise(16_000 + 5003 * n, n) for n in range(2 * size["depth"])}


def needs_library_of(task):
    for library in {"asr": ["rapidfuzz"], "sid": []}.get(task, ["pesq", "pystoi"]):
        pytest.importorskip(library)


def test_extraction(work, report, model, clips, tmp_path):
    job = ExtractJob(model=model, audio=audio_set(tmp_path / "audio", clips), form="raw")
    on_cpu, on_device, again = work(job)
    pairs = (
        [np.load(done.folder / frames_file(index)) for done in (on_cpu, on_device)]
        for index in range(len(clips))
    )
    largest = max(float(np.abs(first - second).max()) for first, second in pairs)
    report("extraction: largest difference", on_cpu, again, "", largest, FEATURE_DIFFERENCE)
    assert largest <= FEATURE_DIFFERENCE
    assert on_device.result(ExtractResult) == again.result(ExtractResult)


@needs_deepspeed
def test_latency(work, report, model):
    lengths = [Length(id="clip", samples=48_000, bucket="short")]
    on_cpu, on_device, _ = work(ProfileJob(model=model, lengths=lengths, latency=True))
    first, second = (done.result(ProfileResult) for done in (on_cpu, on_device))
    factors = [each.latency["asr"].real_time_factor for each in (first, second)]
    report("`--latency`: real-time factor", on_cpu, on_device, *factors, "")
    assert first.utterances == second.utterances
    for task in PAPER_TASKS:
        assert second.latency[task].real_time_factor > 0
        assert second.latency[task].peak_memory_bytes > 4 * second.params


@needs_deepspeed
def test_fused_attention_counts_as_on_a_cpu(device):
    queries = torch.zeros(1, 12, 64, 64, device=device)
    attention = Calls(torch.nn.functional.scaled_dot_product_attention)
    assert real_count(attention, queries, queries, queries).macs == 2 * 12 * 64**3


@pytest.mark.parametrize("task", PAPER_TASKS)
def test_trained_probe(work, report, size, task, tmp_path):
    needs_library_of(task)
    shape = {"layers": size["depth"] + 1, "width": size["width"], "samples": 9000}
    job = make_job(tmp_path, task, updates=40, evaluate_every=20, **shape)
    on_cpu, on_device, again = work(job)
    first, second = (done.result(ProbeResult).trials[0] for done in (on_cpu, on_device))
    # The devices draw other dropout masks, so they agree in what they learn, not in digits.
    losses = [trial.curve[-1].train_loss for trial in (first, second)]
    allowed = (first.curve[0].train_loss - losses[0]) / 10
    report(f"trained {task.upper()}: last loss", on_cpu, again, *losses, allowed)
    assert abs(losses[0] - losses[1]) < allowed
    assert on_device.result(ProbeResult) == again.result(ProbeResult)


@needs_deepspeed
def test_the_host_hands_the_device_to_a_job(device, size, tmp_path, monkeypatch):
    pytest.importorskip("harness.pipeline.run")
    import harness

    monkeypatch.setenv("HARNESS_HOME", str(tmp_path / "store"))
    (tmp_path / "audio").mkdir()
    with wave.open(str(tmp_path / "audio" / "clip.wav"), "wb") as file:
        file.setparams((1, 2, 16_000, 0, "NONE", ""))
        file.writeframes((noise(16_000) * 2**15).short().numpy().tobytes())
    adapter_spec(tmp_path, ENCODER)
    manifest = tmp_path / "mine.yaml"
    manifest.write_text(
        f"name: mine\nfamily: torchaudio\nadapter: mine.py:build\noptions: {size}\n"
    )
    run = harness.run(manifest, audio=tmp_path / "audio", runtime="current", device=device)
    extraction = run.results.models[0].jobs[-1]
    assert (extraction.label, extraction.environment.device) == ("extract", device)
    assert (extraction.environment.hardware.gpu is not None) == (device == "cuda")


@needs_deepspeed
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16], ids=["float32", "bfloat16"])
def test_live_module(device, report, dtype, tmp_path, monkeypatch):
    pytest.importorskip("harness.pipeline.run")
    pytest.importorskip("torchaudio")
    import harness

    monkeypatch.setenv("HARNESS_HOME", str(tmp_path / "store"))
    torch.manual_seed(0)
    model, table = Encoder(64), write_tones(tmp_path)

    def second_call():
        harness.run(model, dataset={"pitch": table})
        before, started = state(), time.perf_counter()
        result = harness.run(model, dataset={"pitch": table}).results.models[0]
        seconds = time.perf_counter() - started
        return SimpleNamespace(seconds=seconds, result=result, is_unchanged=state() == before)

    def state():
        generator = torch.cuda.get_rng_state() if device == "cuda" else torch.get_rng_state()
        held = torch.cuda.memory_allocated() if device == "cuda" else 0
        return generator.tolist(), held, [(p.data_ptr(), p._version) for p in model.parameters()]

    on_cpu = second_call()
    model.to(device, dtype)
    model(noise(16_000).to(device, dtype))[-1].sum().backward()
    on_device = second_call()
    figures = [each.result.tasks["pitch"]["accuracy"] for each in (on_cpu, on_device)]
    report(f"live module, {str(dtype)[6:]}: accuracy", on_cpu, on_device, *figures, LIVE_DIFFERENCE)
    assert abs(figures[0] - figures[1]) <= LIVE_DIFFERENCE
    assert on_device.result.cost.upstream_macs == on_cpu.result.cost.upstream_macs
    assert on_device.result.jobs[1].environment.device == device
    assert on_device.is_unchanged
