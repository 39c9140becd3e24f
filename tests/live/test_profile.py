"""A module counted in its owner's process, which must not be able to tell afterwards."""

import logging
import os
import random
import sys
import threading
import warnings
import weakref
from collections import defaultdict, deque
from functools import lru_cache
from queue import Queue
from threading import Event, Thread
from types import MethodType, ModuleType, SimpleNamespace
from unittest.mock import patch

import numpy as np
import pytest
import torch
from torch import nn
from transformers import Wav2Vec2Config, Wav2Vec2Model

from harness.contract.audio import Length
from harness.contract.cost import TASK_COSTS_FILE, ProfileJob, TaskClips, TaskCosts
from harness.contract.model import ModelSpec
from harness.errors import HarnessError, InputError
from harness.worker.cost import deepspeed_count
from harness.worker.live.counting import profile_live
from tests.cost.models import Framed, SkipsQuietAudio
from tests.cost.support import Calls, macs, profile_module
from tests.upstreams.models import audio_set, noise

CLIP = Length(id="clip", samples=8080, bucket="short")
FRAMED_MACS = 49 * 8 * (400 + 2 * 8)


def counted(module):
    return profile_module(module, [CLIP])


class Restless(Framed):
    """Changes all that it can reach on each pass."""

    def __init__(self, fail_after):
        super().__init__()
        self.register_buffer("passes", torch.zeros(()))
        self.cache = SimpleNamespace(by_length={})
        self.tapped, self.fail_after = [], fail_after
        self.front.register_forward_hook(lambda *call: self.tapped.append(call[-1]))
        self.layers[0].eval()

    def forward(self, waveform):
        self.passes += 1
        self.front.weight.data.mul_(0.5)
        self.front.bias.data = torch.rand(8) + random.random() + np.random.rand()
        self.last = self.cache.by_length[waveform.shape[1]] = super().forward(waveform)
        warnings.warn("restless", stacklevel=1)
        assert len(self.tapped) <= self.fail_after
        return self.last


def snapshot(model):
    tensors = model.state_dict(keep_vars=True).values()
    return (
        [(id(each), each.data_ptr(), each._version, each.tolist()) for each in tensors],
        [{k: (id(v), repr(v)) for k, v in vars(each).items()} for each in model.modules()],
        (torch.get_rng_state().tolist(), random.getstate(), np.random.get_state()[1].tolist()),
        (torch.get_num_threads(), torch.is_grad_enabled(), torch.get_default_dtype()),
        (dict(os.environ), list(logging.root.handlers), list(warnings.filters)),
        [dict(vars(each)) for each in (nn.functional, torch.Tensor, nn.RNNBase, random, np.random)],
    )


@pytest.mark.parametrize("fails", [False, True])
def test_nothing_is_changed_or_printed(fails, capfd, recwarn):
    model = Restless(fail_after=1 if fails else 99)
    before = snapshot(model)
    if fails:
        with pytest.raises(InputError, match=r"Restless failed .*AssertionError"):
            counted(model)
    else:
        assert counted(model).utterances[0].upstream_macs == FRAMED_MACS
    assert snapshot(model) == before
    assert (*capfd.readouterr(), len(recwarn)) == ("", "", 0)
    with pytest.warns(UserWarning, match="restless"):
        model(torch.ones(1, 800))[-1].sum().backward()


def test_another_thread_goes_on_undisturbed(recwarn):
    """Each of its turns falls into a pass, where whatever is swapped for the pass would show."""
    turns, drawn = Queue(), []

    def draw():
        return torch.rand(()).item(), random.random(), np.random.rand()

    def other_thread():
        while finished := turns.get():
            model.batches.put(len(drawn))
            model.front.bias.data += 1
            os.environ["TURNS"] = str(len(drawn))
            drawn.append(draw())
            warnings.warn(f"turn {len(drawn)}", stacklevel=1)
            assert model.training
            assert 0 < nn.LSTM(2, 2).weight_hh_l0.abs().max() < 1
            finished.set()

    class Waits(Framed):
        def forward(self, waveform):
            draw()
            self.batches.put("not the caller's")
            turns.put(finished := Event())
            assert finished.wait(30)
            return super().forward(waveform)

    def seed():
        torch.manual_seed(0), random.seed(0), np.random.seed(0)

    model = Waits()
    model.batches = Queue(maxsize=50)
    nn.init.zeros_(model.front.bias)
    (thread := Thread(target=other_thread, daemon=True)).start()
    seed()
    with patch.dict(os.environ):
        assert counted(model).utterances[0].upstream_macs == FRAMED_MACS
        assert os.environ["TURNS"] == str(len(drawn) - 1)
    turns.put(None)
    thread.join()
    assert list(model.batches.queue) == list(range(len(drawn)))
    assert model.front.bias[0] == len(recwarn) == len(drawn) > 2
    seed()
    assert drawn == [(draw(), nn.LSTM(2, 2))[0] for _ in drawn]


SCRIPT = """
class Slots:
    __slots__ = ("seen",)

@lru_cache
def window(samples):
    return torch.ones(samples)

class Tapped(Framed):
    by_class = {}

    def forward(self, waveform):
        self.by_class[waveform.shape] = self.deep.er.est.cache[waveform.shape] = waveform
        self.slots.seen.append(torch.rand(1, generator=self.generator) + self.numpy.random())
        self.counts += 1
        self.table(waveform.shape[1])
        shared.clear()
        super().forward(waveform * window(waveform.shape[1]))
        assert self.owner() is self and alias() < 1
        return shared[:]

    def make_table(self, samples):
        self.tables += 1

def tap(layer, inputs, output):
    global calls
    calls += 1
    taps.append(output), shared.append(output), note(output)

model, taps, shared, noted, calls, alias = Tapped(), [], [], [], 0, random.random
note = noted.append
model.deep = Namespace(er=Namespace(est=Namespace(cache=defaultdict(list))))
model.slots, model.counts, model.tables = Slots(), np.zeros(1), 0
model.slots.seen, model.owner = deque(maxlen=3), weakref.ref(model)
model.generator, model.numpy = torch.Generator(), np.random.default_rng()
model.table, model.lock = lru_cache(model.make_table), threading.Lock()
model.layers[1].register_forward_hook(tap)
plain = model.layers[0].forward
model.layers[0].forward = lambda x: plain(x)
framing = model.front.forward
model.front.forward = MethodType(lambda self, x: framing(x), model.front)
"""


def test_whatever_a_script_hangs_on_a_module_is_left_alone(monkeypatch):
    monkeypatch.setitem(sys.modules, "script", script := ModuleType("script"))
    libraries = {each.__name__: each for each in (torch, random, weakref, threading)}
    names = {each.__name__: each for each in (Framed, defaultdict, deque, lru_cache)}
    vars(script).update(libraries, **names, np=np, MethodType=MethodType, Namespace=SimpleNamespace)
    exec(SCRIPT, vars(script))
    model = script.model

    def state():
        drawn = model.generator.get_state().tolist(), model.numpy.bit_generator.state
        own = model.by_class, model.slots.seen, script.alias
        own += model.table.cache_info(), script.window.cache_info()
        return snapshot(model), drawn, repr((own, script.taps, script.noted, script.calls))

    before = state()
    assert counted(model).utterances[0].upstream_macs == FRAMED_MACS
    assert state() == before


def test_weights_that_the_copy_cannot_stand_in_for_are_not_run():
    outside = nn.Sequential(nn.BatchNorm1d(1), nn.Linear(8080, 8))

    class Reaches(nn.Module):
        def forward(self, waveform):
            return outside(waveform[None])

    (model := Reaches()).inner = outside
    with pytest.raises(InputError, match="through `self`"):
        counted(model)
    assert outside[0].num_batches_tracked == 0


def test_transformers_model_gives_its_hidden_states():
    sizes = {"hidden_size": 32, "num_attention_heads": 4, "intermediate_size": 64}
    model = Wav2Vec2Model(Wav2Vec2Config(num_hidden_layers=2, conv_dim=[8] * 7, **sizes))
    result = profile_module(model, [CLIP])
    assert (result.layers, result.width, result.stride, model.training) == (3, 32, 320, True)
    last = Calls(lambda model, x: model(x).last_hidden_state, model=model)
    assert result.utterances[0].upstream_macs == macs(last, (1, CLIP.samples))


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.float64])
def test_lone_tensor_in_any_precision(dtype):
    result = counted(Calls(lambda model, x: model(x)[-1], model=Framed().to(dtype)))
    assert (result.layers, result.utterances[0].upstream_macs) == (1, FRAMED_MACS)


def test_module_built_in_inference_mode():
    with torch.inference_mode():
        model = Framed()
    assert counted(model).params == 3352
    assert model.front.weight.is_inference()


def test_what_cannot_be_counted_gets_a_remedy(monkeypatch):
    with pytest.raises(InputError, match=r"depends on values.*audio=DIR"):
        counted(SkipsQuietAudio())
    with pytest.raises(InputError, match="meta device"):
        counted(Framed().to("meta"))
    with pytest.raises(InputError, match="run a lazy one once"):
        counted(nn.LazyLinear(8))
    monkeypatch.setattr(deepspeed_count, "find_spec", lambda _: None)
    deepspeed_count.flops_profiler.cache_clear()
    with pytest.raises(HarnessError, match=r"deepspeed is missing\. Run `pip install deepspeed`"):
        counted(Framed())


def test_a_later_count_is_kept_only_if_it_still_holds(tmp_path):
    class Repeats(Framed):
        everywhere = 1

        def step(self, layer, state, waveform):
            for _ in range(self.everywhere * (self.if_short if state.shape[1] < 10 else 1)):
                state = layer(state)
            return state

    clips = {str(frames): noise(240 + 160 * frames) for frames in range(5, 45)}
    tasks = {"task": TaskClips(audio=audio_set(tmp_path / "audio", clips), ids=list(clips))}
    job, model = ProfileJob(model=ModelSpec(family="live"), lengths=[CLIP], tasks=tasks), Repeats()
    frames, short = sum(range(5, 45)), sum(range(5, 10))

    def count(**settings):
        vars(model).update(settings)
        passes = []
        profile_live(model, job, tmp_path, lambda *_: passes.append(None))
        *_, macs = TaskCosts.read(tmp_path / TASK_COSTS_FILE).tasks["task"].state_macs
        return (macs - frames * 3200) / 128, len(passes)

    assert count(if_short=1, updates=0) == (frames, 49)
    assert count(training=False) == (frames, 1)
    assert count(updates=100) == (frames, 9)
    assert count(if_short=3)[0] == frames + 2 * short
    Repeats.everywhere = 2
    assert count()[0] == 2 * (frames + 2 * short)
