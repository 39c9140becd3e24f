"""The cross-check, what counts as depending on values, and what counting leaves behind."""

import copy
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import numpy as np
import pytest
import torch
from torch import nn
from torch.nn import functional as F
from torch.nn.utils import prune
from torch.nn.utils.rnn import pack_padded_sequence

from harness.errors import HarnessError, InputError
from harness.worker.cost.arithmetic import StandInArithmetic, ValuesNeededError
from harness.worker.cost.counter import counting
from harness.worker.cost.deepspeed_count import flops_profiler
from harness.worker.cost.module_groups import module_groups
from harness.worker.cost.parameters import count_parameters
from tests.cost.support import Calls, fast_count, macs, real_count, weights_of
from tests.support import ROOT


def test_deepspeeds_own_formula_is_in_the_count_and_a_disagreement_names_the_module(monkeypatch):
    monkeypatch.setattr(flops_profiler(), "_linear_flops_compute", lambda *_: (0, 41))
    model = Calls(lambda first, x: first(x), first=nn.Linear(4, 5))
    with pytest.raises(HarnessError, match=r"'first' \(Linear\).*gives 41 MACs.*give 40\."):
        real_count(model, torch.ones(2, 4))


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_torchscript_function_is_counted_in_full():
    x = torch.ones(3, 3)
    assert macs(torch.jit.trace(lambda x: x.tanh() * x, x), (3, 3)) == 0
    assert real_count(Calls(torch.jit.trace(lambda x: x @ x, x)), x).macs == 27
    convolution = torch.jit.trace(lambda x: F.conv1d(x, x[None]), x)
    assert real_count(Calls(convolution), x).macs == 9


def test_compiled_module_counts_as_the_plain_one():
    assert macs(nn.Sequential(torch.compile(nn.Linear(4, 5), backend="eager")), (2, 4)) == 40


def test_work_in_another_thread_is_refused():
    with ThreadPoolExecutor(1) as pool:
        model = Calls(lambda layer, x: pool.submit(layer, x).result(), layer=nn.Linear(4, 4))
        with pytest.raises(InputError, match=r"'layer'.* in a thread"):
            real_count(model, torch.ones(4))


def test_extensions_operator_is_named():
    with torch.library._scoped_library("mine", "DEF") as library:
        library.define("mix(Tensor x) -> Tensor")
        library.impl("mix", lambda x: x.clone(), "CompositeImplicitAutograd")
        count = fast_count(Calls(torch.ops.mine.mix), torch.ones(3))
    assert count.unknown_operators == {"mine::mix"}


def swallows_the_refusal(x):
    with suppress(Exception):
        x.sum().item()


def leaks_through_a_buffer(x):
    buffer = torch.zeros(8)
    buffer[:3] += x[0]
    return buffer[1].item()


@pytest.mark.parametrize(
    "read",
    [
        lambda x: x.sum().item(),
        lambda x: bool(x.mean() > 0),
        lambda x: int(x.argmax()),
        lambda x: x.mT.tolist(),
        lambda x: x.detach().numpy(),
        np.asarray,
        lambda x: x.nonzero(),
        lambda x: torch.where(x > 0),
        lambda x: x[x[:, 0] > 0],
        lambda x: x[: x.argmax()],
        lambda x: torch.ones(4, 3).masked_select(x > 0),
        lambda x: x.argmax(1).unique_consecutive(),
        lambda x: x.repeat_interleave(x.argmax(1), dim=0),
        lambda x: x.tensor_split(x.argmax(1)),
        lambda x: torch.arange(x.argmax()),
        lambda x: torch.equal(x, x),
        lambda x: torch.tensor([x[0, 0], x[0, 1]]),
        lambda x: torch.LongTensor([x.argmax()]),
        lambda x: F.one_hot(x.argmax(1)),
        lambda x: copy.deepcopy(x).sum().item(),
        lambda x: pack_padded_sequence(x[..., None], x.argmax(0) + 1, enforce_sorted=False),
        swallows_the_refusal,
        leaks_through_a_buffer,
    ],
)
def test_every_way_of_reading_a_value_is_noticed(read):
    model = Calls(lambda gate, x: gate(x * 2), gate=Calls(read))
    with pytest.raises(ValuesNeededError):
        fast_count(model, torch.randn(4, 3))


@pytest.mark.parametrize(
    "rows",
    [
        lambda x: x[: torch.ones_like(x)[:, 0].long().sum().item() - 2],
        lambda x: x[x.new_ones(4).cumsum(0).lt(3).nonzero()[:, 0].tolist()],
        lambda x: x[torch.arange(len(x)).type_as(x) < 2],
        lambda x: x[x[:, 0].topk(2).indices],
        lambda x: torch.where(x > 0, x, 0)[:2],
    ],
)
def test_lengths_masks_and_fixed_size_choices_are_not_value_dependence(rows):
    assert macs(lambda x: rows(x) @ torch.ones(3, 5), (4, 3)) == 2 * 3 * 5


def test_stand_in_weights_cannot_be_read_either():
    model = Calls(lambda layer, x: layer(x) if layer.bias[0] > 0 else x, layer=nn.Linear(4, 4))
    fast_count(model, torch.ones(4))
    arithmetic = StandInArithmetic()
    arithmetic.stand_in(model.parameters())
    with counting(model, arithmetic) as counter, pytest.raises(ValuesNeededError):
        counter.count(torch.ones(4))


def test_fast_count_does_not_do_the_arithmetic():
    """This product would take hours."""
    square = Calls(lambda x: x.expand(2**12, 2**30) @ x.expand(2**30, 2**12))
    assert fast_count(square, torch.ones(1)).macs == 2**54


def test_counting_leaves_torch_and_the_model_as_they_were_even_after_a_failure():
    model = nn.Sequential(nn.Linear(4, 4), nn.LSTM(4, 4))

    def state():
        names = [dict(vars(each)) for each in (F, torch.Tensor)]
        hooks = [(set(vars(m)), *m._forward_hooks, *m._forward_pre_hooks) for m in model.modules()]
        return names, hooks, torch.matmul

    before = state()
    with pytest.raises(RuntimeError):
        real_count(model, torch.ones(2, 5))
    assert macs(model, (2, 4)) == 2 * (16 + 128)
    assert state() == before


def test_profiler_loads_without_the_part_of_deepspeed_that_looks_for_nvcc():
    program = """
import sys, torch
from tests.cost.support import macs
assert macs(torch.nn.Linear(4, 5), (2, 4)) == 40
assert not {"deepspeed", "torch._dynamo", "sympy"} & set(sys.modules)
"""
    variables = {**os.environ, "DS_ACCELERATOR": "cuda", "CUDA_HOME": "/nowhere", "PATH": ""}
    subprocess.run([sys.executable, "-c", program], cwd=ROOT, env=variables, check=True)


def test_total_used_and_nonzero_parameters():
    first, tied = nn.Linear(4, 4, bias=False), nn.Linear(4, 4, bias=False)
    tied.weight = first.weight
    model = Calls(
        lambda first, tied, pruned, spare, x: pruned(tied(first(x))),
        first=first,
        tied=tied,
        pruned=prune.l1_unstructured(nn.Linear(4, 3), "weight", amount=5),
        spare=nn.Linear(3, 2),
    )
    counts = count_parameters(model, weights_of(model, torch.ones(4)), has_weights=True)
    assert {name: (c.total, c.used, c.nonzero) for name, c in counts.items()} == {
        "first": (16, 16, 16),
        "pruned": (15, 15, 10),
        "spare": (8, 0, 8),
    }


def test_like_blocks_share_a_group_and_unlike_ones_do_not():
    blocks = nn.TransformerEncoder(nn.TransformerEncoderLayer(4, 2, 8, batch_first=True), 2)
    groups = module_groups(nn.Sequential(nn.Conv1d(1, 4, 3), blocks))
    assert groups["0"] == "0"
    assert groups["1.layers.1.self_attn.out_proj"] == "1.layers.*.self_attn"
    assert groups["1.layers.0.linear1"] == groups["1.layers.1.linear1"] == "1.layers.*.linear1"
