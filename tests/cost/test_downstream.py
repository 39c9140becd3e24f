from functools import partial

import pytest
import torch

from harness.tasks.benchmark import PAPER_TASKS
from harness.worker.cost.downstream import Downstream, _Heads
from harness.worker.heads.modules import run_head
from harness.worker.upstreams.shape import Shape
from tests.cost.support import Calls, fast_count


@pytest.mark.parametrize(("layers", "stride"), [(1, 160), (3, 320), (2, 641), (2, 1280)])
def test_a_heads_cost_is_that_of_running_it_as_the_probe_does(layers, stride):
    shape = Shape(layers, 8, stride)
    downstream, built = Downstream(shape), _Heads(shape)
    sizes = [(1, stride + 80), (49, 50 * stride - 1), (333, 333 * stride + 7)]
    for (frames, samples), cost in zip(sizes, downstream.count(sizes), strict=True):
        assert cost.mix == (layers * frames * 8 if layers > 1 else 0)
        for task in PAPER_TASKS:
            run = partial(run_head, task, samples=samples, stride=stride)
            for heads, counted in ((built.mini, cost.mini), (built.full, cost.full)):
                ran = fast_count(Calls(run, head=heads[task]), torch.zeros(1, frames, 8))
                assert counted[task] == ran.macs
