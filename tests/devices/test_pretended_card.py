"""Each kind of job that can use a GPU, on a pretended one, where mixed devices are an error."""

import sys

import pytest
import torch

from harness.contract.audio import Length
from harness.contract.cost import ProfileJob, TaskClips
from harness.contract.features import ExtractJob
from harness.contract.model import ModelSpec
from harness.errors import InputError
from harness.tasks.benchmark import PAPER_TASKS
from harness.worker.cost.stage import profile
from harness.worker.extract.stage import extract
from harness.worker.live.jobs import do_job
from harness.worker.probes.sequence import SequenceProbe
from tests.devices.pretended import pretended_card
from tests.live.support import Encoder
from tests.probes.problems import make_job, run_probe
from tests.upstreams.models import adapter_spec, audio_set, noise
from tests.upstreams.test_extract import SMALL

ADAPTER = """
class Cached(torch.nn.Module):
    def __init__(self, table):
        super().__init__()
        self.front, self.table = torch.nn.Conv1d(1, 8, 400, 320), table
        self.blocks = torch.nn.ModuleList(torch.nn.Linear(8, 8) for _ in range(2))

    def forward(self, waveform):
        if self.table is None:
            self.table = torch.ones(8, device=waveform.device)
        states = [self.front(waveform[:, None]).mT * self.table]
        for block in self.blocks:
            states.append(block(states[-1]))
        return states

def build():
    return Cached(None)

def choosing_a_card():
    return Cached(None).to("cuda")

def mixing_devices():
    return Cached(torch.ones(8))
"""
MIXED = "two different devices|same device"


@pytest.fixture
def card(monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    threads = torch.get_num_threads()
    with pretended_card() as operators:
        yield operators
    torch.set_num_threads(threads)


@pytest.fixture
def extraction(tmp_path):
    audio = audio_set(tmp_path / "audio", {"long": noise(20_000), "short": noise(3000)})
    return lambda model, form="normalised": ExtractJob(
        model=model, audio=audio, form=form, device="cuda", stride=320
    )


@pytest.mark.parametrize("form", ["raw", "normalised", "pooled"])
def test_extraction(card, extraction, form, tmp_path):
    assert len(extract(extraction(SMALL, form), tmp_path).utterances) == 2
    assert card & {"conv1d", "convolution"}


def test_fbank(card, extraction, tmp_path):
    fbank = ModelSpec(family="s3prl", architecture={"model": "fbank"})
    assert extract(extraction(fbank), tmp_path).width == 240
    assert card & {"mm"}


@pytest.mark.parametrize("function", ["build", "choosing_a_card"])
def test_an_adapter_that_is_cut_and_keeps_a_table(card, extraction, function, tmp_path):
    model = adapter_spec(tmp_path / "adapter", ADAPTER, function, depth=1)
    assert extract(extraction(model), tmp_path).layers == 2


def test_latency(card, extraction, tmp_path):
    model = adapter_spec(tmp_path / "adapter", ADAPTER, "choosing_a_card")
    lengths = [Length(id="clip", samples=4000, bucket="short")]
    tasks = {"task": TaskClips(audio=extraction(model).audio, ids=["long"])}
    job = ProfileJob(model=model, lengths=lengths, tasks=tasks, latency=True, device="cuda")
    assert list(profile(job, tmp_path).latency) == list(PAPER_TASKS)


@pytest.mark.parametrize("task", PAPER_TASKS)
def test_trained_probe(card, task, tmp_path):
    job = make_job(tmp_path, task, sizes=(2, 1, 1), updates=2, evaluate_every=2)
    result = run_probe(job.model_copy(update={"device": "cuda"}), tmp_path / "run")
    assert result.trials[0].outputs
    assert "_fused_adam_" in card


def test_a_live_module(card, extraction, tmp_path):
    class NamesItsCard(Encoder):
        def forward(self, waveform):
            return super().forward(waveform + torch.zeros(1, device="cuda"))

    module, spec = NamesItsCard().to("cuda"), ModelSpec(family="live")
    do_job(module, extraction(spec), tmp_path, lambda *_: None)
    lengths = [Length(id="clip", samples=4000, bucket="short")]
    do_job(module, ProfileJob(model=spec, lengths=lengths), tmp_path, lambda *_: None)
    assert card & {"conv1d", "convolution"}


def test_a_planted_mix_is_caught(card, extraction, tmp_path, monkeypatch):
    model = adapter_spec(tmp_path / "adapter", ADAPTER, "mixing_devices")
    with pytest.raises(InputError, match=MIXED):
        extract(extraction(model), tmp_path)
    monkeypatch.setattr(SequenceProbe, "_mix", lambda probe, states: probe.featurizer(states))
    job = make_job(tmp_path / "se", "se", sizes=(2, 1, 1), updates=1)
    with pytest.raises(RuntimeError, match=MIXED):
        run_probe(job.model_copy(update={"device": "cuda"}), tmp_path / "run")
