"""The whole stage, in this process, on small adapters."""

import time
from itertools import accumulate
from pathlib import Path

import numpy as np
import pytest
import soundfile
from torch import nn

from harness.analysis.cost import summarise
from harness.contract.audio import Length
from harness.contract.base import Input
from harness.contract.cost import ProfileJob, TaskClips
from harness.contract.model import Adapter, Checkpoint, ModelSpec
from harness.corpora.profiling_audio import own_audio
from harness.errors import InputError
from harness.tasks.benchmark import PAPER_TASKS
from harness.worker.cost.stage import profile
from harness.worker.cost.task_costs import time_states
from harness.worker.upstreams.upstream import Upstream

# 8,080 samples make 49 frames.
FRONT, LAYER = 49 * 8 * 400, 49 * 8 * 8
CLIP = Length(id="clip", samples=8080, bucket="short")


def run(function, lengths=(CLIP,), checkpoint=None, **fields):
    folder = Input(path=Path(__file__).parent, sha256="")
    adapter = Adapter(folder=folder, file="models.py", function=function)
    model = ModelSpec(family="torchaudio", adapter=adapter, checkpoint=checkpoint)
    return summarise(profile(ProfileJob(model=model, lengths=list(lengths), **fields)))


@pytest.fixture
def loud_and_quiet(store, tmp_path):
    (tmp_path / "audio").mkdir()
    for name, level in (("loud", 0.5), ("quiet", 0.1)):
        soundfile.write(tmp_path / "audio" / f"{name}.wav", level * np.sin(range(8080)), 16_000)
    found, audio = own_audio(store, tmp_path / "audio", named=True)
    lengths = [Length(id=u.id, samples=u.samples, bucket=u.bucket) for u in found.utterances]
    return {"lengths": lengths, "audio": audio}


def test_plain_model_is_counted_by_shapes_with_its_heads():
    cost = run("Framed")
    assert (cost.method, cost.exact, cost.latency) == ("shapes", True, None)
    assert (cost.layers, cost.width, cost.stride) == (3, 8, 160)
    assert cost.modules == {"front": FRONT, "layers.*": 2 * LAYER}
    assert {name: each.total for name, each in cost.module_params.items()} == {
        "front": 3208,
        "layers.*": 144,
    }
    assert cost.params == cost.used_params == cost.nonzero_params == 3352
    assert (cost.weight_bytes, cost.weight_types) == (4 * 3352, {"float32": 3352})
    assert cost.utterances[0].state_macs == [FRONT, FRONT + LAYER, FRONT + 2 * LAYER]
    assert cost.mix_macs == 3 * 49 * 8
    assert cost.downstream_macs["sid"] == 256 * (8 + 1251)
    assert cost.total_macs["sid"] == FRONT + 2 * LAYER + 256 * (8 + 1251)


def test_one_model_three_times_and_in_either_order_gives_the_same_integers():
    first = [run("Framed"), run("Recurrent")]
    assert [run("Recurrent"), run("Framed")] == first[::-1]
    assert [run("Framed"), run("Recurrent")] == first


def test_recurrent_layer_is_true_in_the_headline_and_faulty_in_the_leaderboards_figure():
    cost = run("Recurrent", [CLIP, CLIP.model_copy(update={"id": "again"})])
    operations = 49 * (4 * 8 * 16 + 18 * 8)
    assert cost.upstream_macs == 2 * (FRONT + 49 * 4 * 8 * 16)
    assert cost.superb_macs == 2 * FRONT + operations // 2 + operations
    assert cost.recurrent_fault


def test_value_dependent_model_is_counted_on_each_real_recording(loud_and_quiet):
    cost = run("SkipsQuietAudio", **loud_and_quiet)
    assert (cost.method, cost.exact) == ("values", True)
    by_name = {Path(each.id).stem: each.upstream_macs for each in cost.utterances}
    assert by_name == {"loud": FRONT + 2 * LAYER, "quiet": FRONT}


def test_value_dependent_model_is_refused_without_audio():
    with pytest.raises(InputError, match=r"depends on values.*without the audio\.") as refusal:
        run("SkipsQuietAudio")
    assert "--data librispeech=DIR, or --audio DIR" in refusal.value.remedy


def test_value_dependent_model_is_refused_without_its_weights(loud_and_quiet):
    with pytest.raises(InputError, match=r"depends on values.*without its weights\."):
        run("SkipsQuietAudio", checkpoint=Checkpoint(has_weights=False), **loud_and_quiet)


def test_nonzero_parameters_need_real_weights():
    assert run("Framed", checkpoint=Checkpoint(has_weights=False)).nonzero_params is None


def test_model_that_relies_on_strides_is_still_counted_without_audio():
    assert run("NeedsItsStrides").upstream_macs == FRONT + 2 * LAYER


def test_operator_without_a_formula_is_named_and_the_figure_is_not_exact():
    cost = run("InvertsAMatrix")
    assert "aten::linalg_inv_ex" in cost.unknown_operators
    assert (cost.exact, cost.upstream_macs) == (False, FRONT + 2 * LAYER)


def test_work_in_numpy_is_not_a_silent_zero(loud_and_quiet):
    cost = run("GoesThroughNumpy", **loud_and_quiet)
    assert cost.unknown_operators == ["Tensor.numpy (work outside torch)"]


@pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::torch.jit.TracerWarning")
def test_torchscript_functions_and_modules_are_counted():
    assert run("CallsTorchScript").upstream_macs == FRONT + 2 * LAYER
    cost = run("scripted")
    assert (cost.upstream_macs, cost.used_params, cost.exact) == (FRONT + 2 * LAYER, 3352, True)


def test_clip_that_is_too_short_is_named():
    with pytest.raises(InputError, match=r"'click\.wav' is too short .* 399 samples"):
        run("Framed", [CLIP, Length(id="click.wav", samples=399, bucket="short")])


def test_latency_covers_upstream_and_head_and_changes_no_count():
    cost = run("Framed", latency=True)
    assert cost.model_copy(update={"latency": None}) == run("Framed")
    for task in PAPER_TASKS:
        weights, states = 4 * (cost.params + cost.head_params[task]), 4 * 3 * 49 * 8
        assert weights + states < cost.latency[task].peak_memory_bytes < weights + 2**27
        assert cost.latency[task].real_time_factor > 0


def test_each_state_is_timed_when_it_is_there(loud_and_quiet):
    class Slow(nn.Module):
        def forward(self, frames):
            time.sleep(0.05)
            return frames + 1

    blocks = nn.ModuleList([Slow(), Slow()])

    def states(_model, waveform):
        return list(accumulate(blocks, lambda x, block: block(x), initial=2 * waveform[..., None]))

    upstream = Upstream(blocks, states, normalize=False, has_weights=True)
    clips = TaskClips(audio=loud_and_quiet["audio"], ids=["loud.wav"])
    first, second, third = (0.505 * each for each in time_states(upstream, clips, "cpu"))
    assert min(second - first, third - second) >= 0.05
