"""A layer is counted from memory only if its work follows from its inputs' shapes."""

import pytest
import torch
from torch import nn

from harness.contract.audio import Length
from harness.contract.cost import ProfileJob
from harness.worker.cost import upstream_count
from harness.worker.cost.arithmetic import StandInArithmetic
from harness.worker.cost.counter import counting
from harness.worker.cost.stage import profile
from tests.cost.support import Calls
from tests.upstreams.test_extract import SMALL


class Layer(nn.Linear):
    def __init__(self, times):
        super().__init__(4, 4)
        self.times, self._runs = times, []

    def forward(self, x, turn):
        self._runs.append(None)
        for _ in range(self.times(self, turn)):
            x = super().forward(x)
        return x, turn


class Stack(nn.Module):
    def __init__(self, times, wrap):
        super().__init__()
        self.layers, self.wrap, self.turns = nn.ModuleList([Layer(times)]), wrap, iter([1, 2, 3])

    def forward(self, x):
        return self.layers[0](x, self.wrap(next(self.turns)))[0]


def _counting_calls(layer, _):
    layer.calls = getattr(layer, "calls", 0) + 1
    return layer.calls


@pytest.mark.parametrize(
    ("times", "wrap", "products", "runs"),
    [
        (lambda *_: 2, torch.tensor, [2, 2, 2], 1),
        (lambda _, turn: turn, int, [1, 2, 3], 3),
        (lambda _, turn: int(turn), torch.tensor, [1, 2, 3], 3),
        (lambda _, turn: turn.tolist(), torch.tensor, [1, 2, 3], 3),
        (lambda _, turn: len(turn), range, [1, 2, 3], 3),
        (_counting_calls, torch.tensor, [1, 2, 3], 3),
    ],
    ids=["shapes", "a number", "a value", "a list", "an object", "its own state"],
)
def test_what_the_work_depends_on(times, wrap, products, runs):
    model, arithmetic, x = Stack(times, wrap), StandInArithmetic(), torch.zeros(5, 4)
    arithmetic.stand_in([x])
    with counting(model, arithmetic) as counter, counter.remembering_layers():
        counts = [counter.count(x) for _ in products]
    assert [count.macs for count in counts] == [80 * each for each in products]
    assert [count.reached for count in counts] == [[count.macs] for count in counts]
    assert len(model.layers[0]._runs) == runs


def test_only_layers_with_the_same_settings_stand_for_each_other():
    def as_set(layer, _):
        return layer.setting

    layers = nn.ModuleList(Layer(as_set) for _ in range(3))
    for layer, setting in zip(layers, (1, 2, 1), strict=True):
        layer.setting = setting
    model = Calls(lambda layers, x: [layer(x, 0)[0] for layer in layers], layers=layers)
    arithmetic, inputs = StandInArithmetic(), [torch.zeros(frames, 4) for frames in (5, 6, 7)]
    arithmetic.stand_in(inputs)
    with counting(model, arithmetic) as counter, counter.remembering_layers():
        *_, last = map(counter.count, inputs)
    assert last.modules == {"layers.0": 112, "layers.1": 224, "layers.2": 112}
    assert last.reached == [112, 336, 448]
    assert [len(layer._runs) for layer in layers] == [3, 3, 1]


def test_work_that_is_added_to_the_input_in_place_delays_it():
    layers = nn.ModuleList([Calls(lambda inner, x: x.add_(inner(x)), inner=nn.Linear(4, 4))])
    model, arithmetic = (
        Calls(lambda layers, x: layers[0](2 * x), layers=layers),
        StandInArithmetic(),
    )
    arithmetic.stand_in([x := torch.zeros(5, 4)])
    with counting(model, arithmetic) as counter, counter.remembering_layers():
        assert [counter.count(x).reached for _ in range(2)] == [[80], [80]]


def test_counts_do_not_depend_on_the_cores(monkeypatch):
    lengths = [Length(id=str(i), samples=4000 + 97 * i % 1500, bucket="short") for i in range(40)]
    job = ProfileJob(model=SMALL, lengths=lengths)
    monkeypatch.setattr(upstream_count, "_LENGTHS_AT_A_TIME", 8)
    monkeypatch.setenv("HARNESS_CORES", "3")
    spread = profile(job)
    monkeypatch.setenv("HARNESS_CORES", "1")
    assert spread == profile(job)
