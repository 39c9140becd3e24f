"""A layer is counted from memory only if its work follows from its inputs' shapes."""

from collections import Counter
from functools import partial
from types import SimpleNamespace
from uuid import uuid4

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

RUNS = Counter()


class Layer(nn.Linear):
    def __init__(self, times):
        super().__init__(4, 4)
        self.times = times

    def forward(self, x, turn):
        RUNS[self] += 1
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


def _listing_calls(calls, *_):
    calls.append(None)
    return len(calls)


@pytest.mark.parametrize(
    ("times", "wrap", "products", "runs"),
    [
        (lambda *_: 2, torch.tensor, [2, 2, 2], 1),
        (lambda _, turn: turn, int, [1, 2, 3], 3),
        (lambda _, turn: int(turn), torch.tensor, [1, 2, 3], 3),
        (lambda _, turn: turn.tolist(), torch.tensor, [1, 2, 3], 3),
        (lambda _, turn: len(turn), range, [1, 2, 3], 3),
        (_counting_calls, torch.tensor, [1, 2, 3], 3),
        (partial(_listing_calls, []), torch.tensor, [1, 2, 3], 3),
    ],
    ids=["shapes", "a number", "a value", "a list", "an object", "its own state", "its own list"],
)
def test_what_the_work_depends_on(times, wrap, products, runs):
    model, arithmetic, x = Stack(times, wrap), StandInArithmetic(), torch.zeros(5, 4)
    arithmetic.stand_in([x])
    with counting(model, arithmetic) as counter, counter.remembering_layers():
        counts = [counter.count(x) for _ in products]
    assert [count.macs for count in counts] == [80 * each for each in products]
    assert [count.reached for count in counts] == [[count.macs] for count in counts]
    assert RUNS[model.layers[0]] == runs


def _private(n):
    layer = Layer(lambda layer, _: layer._n)
    layer._n, layer._name = n, str(uuid4())
    return layer


def _deep_in_an_object(n):
    layer = Layer(lambda layer, _: layer._settings["inner"].n)
    layer._settings = {"inner": SimpleNamespace(n=n)}
    return layer


def _hooked(n):
    def again(part, _, output):
        return nn.functional.linear(output, part.weight)

    layer = Calls(lambda part, x, turn: (part(x), turn), part=nn.Linear(4, 4))
    for _ in range(n - 1):
        layer.part.register_forward_hook(again)
    return layer


def _own_forward(n, *, of_part):
    def forward(x, turn):
        for _ in range(n):
            x = nn.functional.linear(x, part.weight)
        return x, turn

    part = nn.Linear(4, 4)
    part.forward = forward
    return Calls(lambda part, *inputs: part(*inputs), part=part) if of_part else part


@pytest.mark.parametrize(
    ("build", "is_remembered"),
    [
        (_private, True),
        (_deep_in_an_object, True),
        (lambda n: Layer(lambda *_: n), True),
        (lambda n: Layer(lambda *_, n=n: n), True),
        (_hooked, True),
        (partial(_own_forward, of_part=True), True),
        (partial(_own_forward, of_part=False), False),
    ],
    ids=["private", "object", "closure", "default", "hook", "a part's forward", "its forward"],
)
def test_only_layers_that_are_alike_stand_for_each_other(build, is_remembered):
    layers = nn.ModuleList(map(build, (1, 2, 1)))
    model = Calls(lambda layers, x: [layer(x, 0)[0] for layer in layers], layers=layers)
    arithmetic, inputs = StandInArithmetic(), [torch.zeros(frames, 4) for frames in (5, 6, 7)]
    arithmetic.stand_in(inputs)
    with counting(model, arithmetic) as counter, counter.remembering_layers():
        *_, last = map(counter.count, inputs)
        assert len(counter._ledger.repeated) == is_remembered
    assert list(last.modules.values()) == [112, 224, 112]
    assert last.reached == [112, 336, 448]


def test_a_layer_that_its_model_sets_anew_is_run_again():
    def run(layers, x):
        layers[0]._n = next(turns)
        return layers[0](x, 0)[0]

    model, turns = Calls(run, layers=nn.ModuleList([_private(1)])), iter([1, 1, 2, 1])
    arithmetic = StandInArithmetic()
    arithmetic.stand_in([x := torch.zeros(5, 4)])
    with counting(model, arithmetic) as counter, counter.remembering_layers():
        assert [counter.count(x).macs for _ in range(4)] == [80, 80, 160, 80]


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
