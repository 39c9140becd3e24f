"""Counts small models in this process."""

from pathlib import Path
from tempfile import TemporaryDirectory

import torch
from torch import nn

from harness.contract.cost import ProfileJob
from harness.contract.model import ModelSpec
from harness.worker.cost.arithmetic import Arithmetic, StandInArithmetic
from harness.worker.cost.counter import counting
from harness.worker.live.counting import profile_live


class Calls(nn.Module):
    """A function as a module. It is given the named children before its inputs."""

    def __init__(self, function, **children):
        super().__init__()
        self.function = function
        for name, child in children.items():
            self.add_module(name, child)

    def forward(self, *inputs):
        return self.function(*self._modules.values(), *inputs)


def real_count(model, *inputs):
    with counting(model.eval(), Arithmetic()) as counter:
        return counter.count(*inputs)


def fast_count(model, *inputs):
    """With the inputs' values unknown."""
    arithmetic = StandInArithmetic()
    inputs = [each.clone() for each in inputs]
    arithmetic.stand_in(inputs)
    with counting(model.eval(), arithmetic) as counter:
        return counter.count(*inputs)


def weights_of(model, *inputs):
    with counting(model.eval(), Arithmetic()) as counter:
        counter.count(*inputs)
    return counter.origins.weights()


def macs(model, *shapes):
    """The exact count on inputs of these shapes, which must be the same by both methods."""
    model = model if isinstance(model, nn.Module) else Calls(model)
    inputs = [torch.randn(shape) for shape in shapes]
    real, fast = real_count(model, *inputs), fast_count(model, *inputs)
    assert fast.modules == real.modules
    assert _shapes(fast.output) == _shapes(real.output)
    assert fast.unknown_operators == real.unknown_operators == set()
    return real.macs


def _shapes(output):
    if isinstance(output, tuple | list):
        return [_shapes(each) for each in output]
    return output if output is None else (output.shape, output.dtype)


def profile_module(module, lengths):
    """As a live module is counted."""
    job = ProfileJob(model=ModelSpec(family="live"), lengths=lengths)
    with TemporaryDirectory() as folder:
        return profile_live(module, job, Path(folder), lambda *_: None)
