"""A quantised layer costs the MACs, and holds the parameters, of the float layer it came from."""

import pytest
import torch
from torch import nn
from torch.ao import quantization

from tests.cost.support import Calls, macs, weights_of

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::UserWarning")


def assert_same_cost(quantised, model, shape):
    assert not list(quantised.parameters())
    assert macs(quantised, shape) == macs(model, shape) > 0
    weights = weights_of(quantised, torch.randn(shape))
    size = sum(each.numel() for each in model.parameters())
    assert sum(each.size for each in weights) == size
    assert all(each.used for each in weights)
    assert size / 2 < sum(each.nonzero() for each in weights) <= size
    assert sum(each.bytes for each in weights) < 3 * size


@pytest.mark.parametrize("dtype", [torch.qint8, torch.float16])
@pytest.mark.parametrize(
    "layer",
    [nn.Linear(8, 6), nn.LSTM(8, 6, 2, bidirectional=True), nn.GRU(8, 6), nn.LSTMCell(8, 6)],
    ids=str,
)
def test_dynamic(layer, dtype):
    model = Calls(lambda layer, x: layer(x if "Cell" in str(layer) else x[:, None]), layer=layer)
    quantised = quantization.quantize_dynamic(model.eval(), {type(layer)}, dtype)
    assert_same_cost(quantised, model, (5, 8))


def test_static():
    model = nn.Sequential(
        quantization.QuantStub(),
        nn.Conv1d(4, 8, 3, stride=2, padding=1, groups=2),
        nn.ReLU(),
        nn.ConvTranspose1d(8, 4, 3, stride=2),
        nn.Linear(21, 6),
        nn.Unflatten(1, (2, 2)),
        nn.Conv2d(2, 3, 2),
        quantization.DeQuantStub(),
    ).eval()
    model.qconfig = quantization.default_qconfig
    observed = quantization.prepare(quantization.fuse_modules(model, ["1", "2"]))
    observed(torch.randn(1, 4, 20))
    assert_same_cost(quantization.convert(observed), model, (1, 4, 20))
