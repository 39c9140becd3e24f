"""Work that the count cannot see must cost it its claim to be exact."""

import ctypes
import io
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from torch import nn
from torch.nn import functional as F
from torch.utils.dlpack import to_dlpack
from torchaudio.compliance import kaldi

from harness.worker.cost.arithmetic import ValuesNeededError
from tests.cost.support import Calls, fast_count, macs, real_count

pytestmark = pytest.mark.filterwarnings("ignore")

WEIGHT = torch.ones(5, 3)


def listing(x: torch.Tensor) -> float:
    rows: list[list[float]] = x.tolist()
    return rows[0][0] * rows[1][1]


def in_a_thread(x):
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(F.linear, x, WEIGHT).result().relu()


def as_an_extension_does(x):
    """It has the dispatcher allocate its output, and writes to that through a pointer."""
    output = torch.empty_like(x)
    with torch._C.DisableTorchFunction():
        ctypes.memmove(output.data_ptr(), x.data_ptr(), x.nbytes)
    return output + x


@pytest.mark.parametrize(
    "leave",
    [
        lambda x: x.tolist(),
        lambda x: x.numpy(),
        np.asarray,
        np.from_dlpack,
        lambda x: (x * 100).to(torch.int8).numpy(),
        lambda x: (x > 0).tolist(),
        lambda x: torch.view_as_complex(x[:, :2].contiguous()).numpy(),
        lambda x: [number.item() for number in x[0]],
        lambda x: sum(map(float, x[:, 0])),
        lambda x: [(x * step).sum().item() for step in range(100)],
        lambda x: [int(number) for number in x.repeat(9, 1).flatten().long()],
        lambda x: x.data_ptr(),
        lambda x: bytes(x.untyped_storage()),
        lambda x: x.apply_(abs),
        pickle.dumps,
        lambda x: torch.save(x, io.BytesIO()),
        lambda x: torch.jit.script(listing)(x),
    ],
)
def test_values_that_leave_torch(leave):
    model = Calls(lambda x: leave(x * 2))
    assert "(work outside torch)" in "".join(real_count(model, torch.randn(4, 3)).unknown_operators)
    with pytest.raises(ValuesNeededError):
        fast_count(model, torch.randn(4, 3))


@pytest.mark.parametrize("count", [real_count, fast_count])
@pytest.mark.parametrize(
    ("work", "named"),
    [
        (in_a_thread, "no operator computed"),
        (as_an_extension_does, "no operator computed"),
        (lambda x: (x[:, None] * WEIGHT).sum(-1), "a broadcast and a sum"),
        (lambda x: (x[:, None] - WEIGHT).square().mean(-1), "a broadcast and a sum"),
        (lambda x: (x[:, None].expand(4, 5, 3) - WEIGHT).norm(dim=2), "a broadcast and a sum"),
        (lambda x: WEIGHT.to_sparse() @ x.T, "sparse"),
    ],
)
def test_work_that_has_no_formula(work, named, count):
    assert named in "".join(count(Calls(work), torch.randn(4, 3)).unknown_operators)


def test_values_that_return_through_a_capsule():
    def through_numpy(x):
        class Exported:
            __dlpack__ = staticmethod(lambda capsule=to_dlpack(x), **_: capsule)  # noqa: B008

        return torch.from_dlpack(np.from_dlpack(Exported()) @ np.eye(3)).relu()

    assert real_count(Calls(through_numpy), torch.randn(4, 3)).unknown_operators


def test_control_flow_operator_and_a_kernel_without_a_formula_leave_a_lower_bound():
    branch = Calls(lambda x: torch.cond(x.sum() > 0, torch.sin, torch.cos, [x @ WEIGHT.T]))
    count = real_count(branch, torch.ones(4, 3))
    assert (count.macs, count.unknown_operators) == (60, {"higher_order::cond"})
    assert real_count(Calls(lambda x: F.linear(x.to_mkldnn(), WEIGHT)), torch.ones(4, 3)).macs == 0


@pytest.mark.parametrize(
    "steer",
    [
        lambda x: [bool(row.mean() > 0) for row in x.repeat(30, 1)],
        lambda x: [(x * depth).std().item() < 1 for depth in range(24)],
        lambda x: x[: x.argmax()],
        lambda x: torch.arange(len(x)).tolist(),
        lambda x: x + torch.from_numpy(np.ones(3)) + torch.tensor([1.0, 2, 3]) + WEIGHT[0],
    ],
)
def test_decisions_lengths_and_constants_keep_a_count_exact(steer):
    assert not real_count(Calls(steer), torch.randn(4, 3)).unknown_operators


@pytest.mark.parametrize(
    ("work", "expected"),
    [
        (lambda x: torch.baddbmm(x.new_empty(1, 4, 4), x[None], x.T[None], beta=0), 6400),
        (lambda x: torch.empty(4, 400).double().copy_(x) * 2, 0),
        (lambda x: (x * x.softmax(0)[:, :1]).sum(0), 0),
        (lambda x: kaldi.fbank(x.view(1, -1), use_energy=True), 8 * 257 * 23),
        (nn.RMSNorm(400), 0),
    ],
)
def test_usual_idioms_are_not_taken_for_hidden_work(work, expected):
    assert macs(work, (4, 400)) == expected
