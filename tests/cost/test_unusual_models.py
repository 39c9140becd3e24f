"""Whole counts of models whose products or weights are not of the usual kind."""

import numpy as np
import pytest
import torch
from torch import nn
from torch.nn import functional as F

from harness.contract.audio import Length
from harness.corpora.profiling import standard_lengths
from harness.worker.cost.arithmetic import Arithmetic
from harness.worker.cost.stage import count_model, waveforms
from harness.worker.upstreams.upstream import Upstream
from tests.cost.support import profile_module

pytestmark = pytest.mark.filterwarnings("ignore")

STANDARD = [
    Length(id=u.id, samples=u.samples, bucket=u.bucket) for u in standard_lengths().utterances
]
FRAMES = 10
CLIP = [Length(id="clip", samples=320 * FRAMES, bucket="short")]
FRONT = 320 * 16


class Encoder(nn.Module):
    """A frame is 320 samples, mapped to 16 numbers. `step` makes the second state of the first."""

    def __init__(self, step=lambda model, x: model.layer(x), layer=None, **buffers):
        super().__init__()
        self.front, self.step, self.layer = linear(320, 16), step, layer
        for name, buffer in buffers.items():
            self.register_buffer(name, buffer)

    def forward(self, waveform):
        first = self.front(waveform.unfold(1, 320, 320))
        return [first, self.step(self, first)]


def linear(*widths, **options):
    return nn.Linear(*widths, bias=False, **options)


def complex_layer():
    layer = linear(16, 16, dtype=torch.complex64)
    return Encoder(lambda model, x: model.layer(torch.polar(x.abs(), x)).real, layer)


def int8_buffer():
    table = torch.ones(16, 16, dtype=torch.int8)
    return Encoder(lambda model, x: x @ model.table.float(), table=table)


def nearest_code():
    def step(model, x):
        return model.layer(torch.cdist(x[0], model.layer.weight).argmin(1))[None]

    return Encoder(step, nn.Embedding(64, 16))


def flex_attention():
    def step(_, x):
        from torch.nn.attention.flex_attention import flex_attention

        heads = x.unsqueeze(1)
        return flex_attention(heads, heads, heads, lambda s, b, h, q, k: s + (k - q)).squeeze(1)

    return Encoder(step)


def scripted_part():
    return Encoder(layer=nn.Sequential(torch.jit.script(nn.GELU()), linear(16, 16)))


def torchao(config, width=64, **options):
    from torchao import quantization

    model = Encoder(layer=nn.Sequential(linear(16, width), linear(width, 16)))
    quantization.quantize_(model, getattr(quantization, config)(**options))
    return model


def bitsandbytes(layer, **options):
    import bitsandbytes

    middle = getattr(bitsandbytes.nn, layer)(64, 64, bias=False, **options)
    return Encoder(layer=nn.Sequential(linear(16, 64), middle, linear(64, 16))).to("cpu")


def figures(model, lengths=CLIP):
    """By shapes, and so that the two are seen to agree, by real passes."""
    fast = profile_module(model, lengths)
    real = real_passes(model, lengths[:1])
    assert real.utterances == fast.utterances[:1]
    assert (real.module_params, real.weight_types) == (fast.module_params, fast.weight_types)
    assert real.unknown_operators == fast.unknown_operators == []
    return sum(each.upstream_macs for each in fast.utterances), fast


def real_passes(model, lengths):
    upstream = Upstream(model, lambda model, x: model(x), normalize=False, has_weights=True)
    return count_model(upstream, lengths, waveforms(None), Arithmetic())


@pytest.mark.parametrize(
    ("build", "macs", "types"),
    [
        (complex_layer, 69_003_264, {"float32": 5120, "complex64": 512}),
        (int8_buffer, 60_377_856, {"float32": 5120, "int8": 256}),
        (nearest_code, 69_003_264, {"float32": 6144}),
        (flex_attention, 236_557_856, {"float32": 5120}),
        (scripted_part, 60_377_856, {"float32": 5376}),
        (lambda: torchao("Int8WeightOnlyConfig"), 80_503_808, {"int8": 7168}),
        (
            lambda: bitsandbytes("Linear4bit", quant_type="nf4", compute_dtype=torch.float32),
            126_505_984,
            {"float32": 7168, "nf4": 4096},
        ),
    ],
)
def test_on_the_32_utterances(build, macs, types):
    counted, result = figures(build(), STANDARD)
    assert (counted, result.weight_types) == (macs, types)
    assert result.params == result.used_params == sum(types.values())
    assert 0.85 * result.params < result.nonzero_params <= result.params


def test_work_on_python_lists_leaves_a_lower_bound():
    model = Encoder(lambda _, x: torch.tensor(np.dot(x.tolist(), np.eye(16)), dtype=x.dtype))
    result = real_passes(model, CLIP)
    assert result.unknown_operators == ["Tensor.tolist (work outside torch)"]
    assert (result.params, result.utterances[0].upstream_macs) == (FRONT, FRAMES * FRONT)


@pytest.mark.parametrize(
    ("config", "options"),
    [
        ("Int8WeightOnlyConfig", {"version": 2}),
        ("Int8DynamicActivationInt8WeightConfig", {}),
        ("Int8DynamicActivationIntxWeightConfig", {}),
        ("IntxWeightOnlyConfig", {"weight_dtype": torch.int4}),
        ("Float8WeightOnlyConfig", {}),
    ],
)
def test_torchao(config, options):
    if config == "Int8DynamicActivationIntxWeightConfig":
        from torchao.quantization import PerAxis

        options = {"weight_granularity": PerAxis(0)}
    macs, result = figures(torchao(config, **options))
    assert (macs, result.params, result.used_params) == (FRAMES * 7168, 7168, 7168)
    assert 7168 < result.weight_bytes < 1.5 * 7168  # torchao may leave a narrow layer as it is.


@pytest.mark.parametrize(
    ("layer", "options", "kind", "stored"),
    [
        ("Linear4bit", {"quant_type": "fp4", "compress_statistics": False}, "fp4", 2048 + 256),
        ("Linear4bit", {"quant_storage": torch.bfloat16}, "fp4", 2048 + 64 + 4),
        ("Linear8bitLt", {"has_fp16_weights": False}, "int8", 4096 + 256),
        ("Linear8bitLt", {"has_fp16_weights": False, "threshold": 6.0}, "int8", 4096 + 256),
    ],
)
@pytest.mark.parametrize("repacks", [False, True])
def test_bitsandbytes(layer, options, kind, stored, repacks):
    model = bitsandbytes(layer, **options)
    # On some CPUs the first pass packs the weights anew.
    if not repacks:
        model.layer[1].support_avx512bf16_for_cpu = False
    macs, result = figures(model)
    assert (macs, result.used_params) == (FRAMES * 11_264, 11_264)
    assert (result.weight_types[kind], result.weight_bytes) == (4096, 4 * 7168 + stored)


def block():
    layer = nn.TransformerEncoderLayer(16, 2, 24, batch_first=True)
    for parameter in layer.parameters():
        nn.init.normal_(parameter)  # Freezing would merge equal ones.
    return layer.eval()


def traced(module):
    with torch.no_grad():
        return torch.jit.trace(module, torch.ones(1, 3, 16), check_trace=False)


@pytest.mark.parametrize(
    "convert", [torch.jit.script, traced, lambda module: torch.jit.freeze(traced(module))]
)
@pytest.mark.parametrize(
    "build",
    [
        block,
        lambda: nn.Sequential(nn.Linear(16, 8), nn.Tanh(), nn.Linear(8, 16)).eval(),
        lambda: torch.ao.quantization.quantize_dynamic(nn.Sequential(nn.Linear(16, 16))),
    ],
)
def test_torchscript_costs_what_the_plain_module_does(build, convert):
    macs, plain = figures(Encoder(layer=build()))
    counted, result = figures(Encoder(layer=convert(build())))
    assert (counted, result.params, result.used_params) == (macs, plain.params, plain.params)


def unpacked(model, x):
    halves = torch.stack([model.packed & 15, model.packed >> 4], -1).view(16, 16)
    return F.linear(x, (halves - 8.0) * model.scale, model.bias)


def codebook(model, x):
    codes = model.sums / model.uses[:, None]
    return F.embedding(torch.cdist(x, codes[None]).argmin(-1), codes)


def shuffled(model, x):
    keys = model.layer(model.positions[: x.shape[1]])
    return (x[..., model.order] @ keys.T) @ x


def masked(model, x):
    x = model.layer((x + model.positions[: x.shape[1]]).mT).mT
    return F.scaled_dot_product_attention(x, x, x, model.mask[: x.shape[1], : x.shape[1]])


@pytest.mark.parametrize(
    ("model", "types"),
    [
        (
            Encoder(
                unpacked,
                packed=torch.ones(16, 8, dtype=torch.uint8),
                scale=torch.ones(16, 1),
                bias=torch.ones(16),
            ),
            {"float32": FRONT + 16, "int4": 256},
        ),
        (
            Encoder(
                shuffled, linear(16, 16), positions=torch.ones(500, 16), order=torch.arange(16)
            ),
            {"float32": FRONT + 256},
        ),
        (Encoder(codebook, sums=torch.randn(9, 16), uses=torch.ones(9)), {"float32": FRONT + 144}),
        (
            Encoder(
                masked, nn.BatchNorm1d(16), positions=torch.ones(500, 16), mask=torch.ones(500, 500)
            ),
            {"float32": FRONT + 32},
        ),
    ],
)
def test_a_buffer_is_a_parameter_only_if_it_serves_as_a_weight(model, types):
    assert figures(model)[1].weight_types == types


@pytest.mark.parametrize(("name", "params"), [("filter_bank", 0), ("weight", FRONT)])
def test_a_fixed_front_end_has_no_parameters(name, params):
    class Projection(nn.Module):
        def forward(self, frames):
            return F.linear(frames, getattr(self, name))

    model = Encoder(lambda _, x: x)
    model.front = Projection()
    model.front.register_buffer(name, torch.ones(16, 320))
    macs, result = figures(model)
    assert (macs, result.params) == (FRAMES * FRONT, params)


def test_a_layer_that_the_model_does_not_list_still_has_parameters():
    layer = linear(16, 16)
    macs, result = figures(Encoder(lambda _, x: layer(x)))
    assert (macs, result.params) == (FRAMES * (FRONT + 256), FRONT + 256)


def test_a_state_dates_from_its_last_product():
    class CopiesLate(Encoder):
        def forward(self, waveform):
            states = super().forward(waveform)
            self.layer(states[-1])
            return [F.layer_norm(state.mT.contiguous().mT, [16]) for state in states]

    macs, result = figures(CopiesLate(layer=linear(16, 16)))
    assert result.utterances[0].state_macs == [macs - FRAMES * 512, macs - FRAMES * 256]
