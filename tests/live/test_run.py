"""A module measured in its owner's process, in the middle of its training."""

import gc
import os
import re
import shutil
import signal
import subprocess
import sys
from contextlib import chdir

import numpy as np
import pytest
import torch
from torch import distributed, nn

import harness
from harness.corpora import audio_set
from harness.errors import InputError
from harness.store.entries import LOCKS, Store
from harness.suites import prepare
from tests.live import support
from tests.live.support import Encoder, write_tones
from tests.live.test_profile import snapshot
from tests.support import ROOT


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    return write_tones(tmp_path_factory.mktemp("data"))


@pytest.fixture
def one_thread():
    """As a worker has. A sum's rounding depends on the threads."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(threads)


def measured(module, table, **options):
    run = harness.run(module, dataset={"pitch": table}, **options)
    assert not run.errors
    return run.results.models[0]


def stored():
    root = Store.default().root
    folders = [root / kind for kind in ("profile", "extract", "linear")]
    return {path for each in folders for path in (*each.glob("*"), *each.glob(f"{LOCKS}/*"))}


@pytest.mark.usefixtures("one_thread")
def test_it_gets_the_figures_of_its_saved_twin(table, tmp_path):
    model = Encoder()
    model(torch.randn(4, 4000))  # It now has statistics of its own.
    torch.save(model.state_dict(), tmp_path / "weights.pt")
    shutil.copy(support.__file__, tmp_path / "mine.py")
    manifest = tmp_path / "twin.yaml"
    manifest.write_text(
        "name: twin\nfamily: torchaudio\nadapter: mine.py:build\ncheckpoint: weights.pt\n"
    )
    live = measured(model, table, out=tmp_path / "run")
    twin = measured(manifest, table, runtime="current", tuned_kernels=False)

    assert live.tasks == twin.tasks
    assert live.tasks["pitch"]["accuracy"] > 60
    assert (live.layers, live.cost) == (twin.layers, twin.cost)
    assert live.linear_probes["pitch"].states == twin.linear_probes["pitch"].states
    harness.verify(tmp_path / "run")
    assert "Unpinned software ran Encoder" in (tmp_path / "run" / "report.md").read_text()
    with pytest.raises(InputError, match="module"):
        harness.reproduce(tmp_path / "run")


def test_two_processes_end_with_the_bits_of_two_that_never_called_it(table, tmp_path):
    command = [sys.executable, "-m", "tests.live.train_in_parallel"]
    variables = os.environ | {"GLOO_SOCKET_IFNAME": "lo"}
    ranks = [
        subprocess.Popen(
            [*command, rank, tmp_path / "meeting", table],
            cwd=ROOT,
            env=variables,
            stdout=subprocess.PIPE,
            text=True,
        )
        for rank in "01"
    ]
    try:
        first, second = (each.communicate(timeout=600)[0].split()[-4:] for each in ranks)
    finally:
        for each in ranks:
            each.kill()
    assert len(first) == len(second) == 4
    assert (first[:2], second[:2]) == (first[2:], second[2:])
    assert first[0] == second[0]


def test_a_later_call_repeats_no_work_and_leaves_nothing(table, monkeypatch, capfd):
    model = Encoder()
    first = measured(model, table)
    model.front.weight.data[:8] = 0
    before = snapshot(model), stored(), list(map(signal.getsignal, signal.valid_signals()))
    for owner, name in [(prepare, "prepare_suite"), (audio_set, "pin"), (subprocess, "Popen")]:
        monkeypatch.setattr(owner, name, None)
    monkeypatch.setattr(os, "fork", None)

    run = harness.run(model, dataset={"pitch": table})
    assert (
        snapshot(model),
        stored(),
        list(map(signal.getsignal, signal.valid_signals())),
    ) == before
    assert capfd.readouterr() == ("", "")
    second, fbank = run.results.models
    assert all(job.reused for job in fbank.jobs)
    assert second.linear_probes["pitch"].states != first.linear_probes["pitch"].states
    assert second.cost.nonzero_params == first.cost.nonzero_params - 8 * 400


def test_a_later_call_sees_what_has_changed(tmp_path):
    model, table = Encoder(), write_tones(tmp_path)
    first = measured(model, table)
    del model.blocks[1]
    table.write_text(table.read_text().replace("middle", "high"))
    second = measured(model, table)
    assert (len(second.confusions["pitch"]), second.cost.layers) == (2, 2)
    assert second.cost.upstream_macs < first.cost.upstream_macs
    (tmp_path / "tones" / "0.wav").write_bytes(b"")
    with pytest.raises(InputError, match=r"0\.wav"):
        measured(model, table)


def test_a_failure_is_raised_and_leaves_nothing(table):
    model = Encoder()
    measured(model, table)
    before = stored()
    model.front.bias.data.fill_(torch.nan)
    with pytest.raises(harness.HarnessError, match="NaN"):
        measured(model, table)
    assert stored() == before
    with pytest.raises(InputError, match="--depth does not apply"):
        measured(model, table, depth=1)


def test_features_last_as_long_as_their_mapping(table, tmp_path):
    model, before = Encoder(), stored()
    features = harness.features(model, audio=table.parent / "tones")
    states = features["0.wav"]
    assert (states.shape, len(features), features.stride) == ((3, 14, 16), 48, 320)
    del features
    gc.collect()
    assert stored() == before
    kept = harness.features(model, audio=table.parent / "tones", out=tmp_path / "states")
    assert stored() == before
    np.testing.assert_array_equal(kept["0.wav"], states)


def states_of(module, table):
    return harness.features(module, audio=table.parent / "tones")["5.wav"]


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
def test_it_runs_in_its_own_precision(table, dtype):
    def build():
        torch.manual_seed(0)
        model = nn.Sequential(nn.Unflatten(1, (1, -1)), nn.Conv1d(1, 8, 400, 320), Frames())
        model.register_buffer("table", torch.ones(4))
        return model

    model = build()
    model[1].to(dtype)
    half, full = states_of(model, table), states_of(build(), table)
    assert np.array_equal(torch.from_numpy(half).to(dtype).float(), half)
    assert 0 < np.abs(half - full).max() < 0.02 * np.abs(full).max()
    assert measured(model, table).remarks == [f"It ran in {str(dtype)[6:]}, as it was given."]


class Frames(nn.Module):
    def forward(self, channels):
        return channels.mT


def test_nothing_is_compiled_again(table):
    graphs = []

    def backend(graph, _):
        graphs.append(graph)
        return graph

    class Partly(Frames):
        forward = torch.compile(lambda self, x: x.mT + 1, backend=backend)

    inner = nn.Sequential(nn.Unflatten(1, (1, -1)), nn.Conv1d(1, 8, 400, 320), Partly())
    inner[1].compile(backend=backend)
    model = torch.compile(inner, backend=backend)
    model(torch.ones(2, 800))
    compiled = len(graphs)
    assert states_of(model, table).shape == (1, 14, 8)
    model(torch.ones(2, 800))
    assert len(graphs) == compiled > 0
    model(torch.ones(3, 900))
    assert len(graphs) > compiled


def test_what_would_wait_for_other_ranks_is_refused(table, tmp_path):
    from torch.distributed.fsdp import fully_shard

    class Averages(Encoder):
        def forward(self, waveform):
            distributed.all_reduce(torch.ones(1))
            return super().forward(waveform)

    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("GLOO_SOCKET_IFNAME", "lo")
        distributed.init_process_group("gloo", f"file://{tmp_path}/meeting", rank=0, world_size=1)
    try:
        with pytest.raises(InputError, match="talks to other processes"):
            measured(Averages(), table)
        with pytest.raises(InputError, match="spread over several processes"):
            measured(fully_shard(Encoder()), table)
    finally:
        distributed.destroy_process_group()


def test_the_documented_loop_logs_its_figures(table, capsys):
    page = (ROOT / "docs" / "training-loop.md").read_text()
    (example,) = re.findall(r"(?s)```python\n(.*?)```", page)
    with chdir(table.parent):
        exec(example, {"__name__": "example"})
    logged = [line.split() for line in capsys.readouterr().out.splitlines()]
    assert [(step, float(figure) > 60) for step, figure in logged] == [("100", True), ("200", True)]
