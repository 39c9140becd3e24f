"""Every kind of layer against a count worked out by hand."""

import pytest
import torch
from torch import nn
from torch.nn import functional as F
from torch.nn.functional import linear as linear_by_another_name
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence

from tests.cost.support import Calls, fast_count, macs, real_count

sdpa = F.scaled_dot_product_attention


def packed(layer, lengths):
    def run(layer, padded):
        output = layer(pack_padded_sequence(padded, lengths, enforce_sorted=False))[0]
        return pad_packed_sequence(output)[0]

    return Calls(run, layer=layer)


def test_packed_lstm_counts_only_real_frames():
    assert macs(packed(nn.LSTM(8, 16), [5, 3, 2, 1]), (5, 4, 8)) == 16_896


@pytest.mark.parametrize(
    ("layer", "per_step"),
    [
        (nn.RNN(8, 16), 16 * 24),
        (nn.RNN(8, 16, nonlinearity="relu", bias=False), 16 * 24),
        (nn.GRU(8, 16, 2), 48 * 24 + 48 * 32),
        (nn.LSTM(8, 16, 2, bidirectional=True, batch_first=True), 2 * (64 * 24 + 64 * 48)),
        (nn.LSTM(8, 16, 2, proj_size=4, bidirectional=True), 2 * 2 * (64 * 12 + 16 * 4)),
    ],
    ids=str,
)
@pytest.mark.filterwarnings("ignore:LSTM with projections")
def test_recurrent_layers_batched_unbatched_and_packed(layer, per_step):
    assert macs(layer, (3, 3, 8)) == 9 * per_step
    assert macs(layer, (7, 8)) == 7 * per_step
    assert macs(packed(layer, [1, 3, 2]), (3, 3, 8)) == 6 * per_step


@pytest.mark.parametrize("counts", [(1, 1), (3, 2), (2, 1, 4), (0, 2)])
def test_a_repeated_tensor_has_its_real_shape(counts):
    assert macs(lambda x: x.repeat(counts), (5, 30)) == 0


@pytest.mark.parametrize(("cell", "gates"), [(nn.RNNCell, 1), (nn.GRUCell, 3), (nn.LSTMCell, 4)])
def test_recurrent_cells(cell, gates):
    assert macs(cell(8, 16), (3, 8)) == 3 * gates * 16 * 24
    assert macs(cell(8, 16), (8,)) == gates * 16 * 24


@pytest.mark.parametrize("device", ["cpu", "meta"])
def test_fused_attention_is_the_same_on_any_device(device):
    q = torch.zeros(1, 12, 64, 64, device=device)
    assert real_count(Calls(sdpa), q, q, q).macs == 6_291_456


@pytest.mark.parametrize(
    ("attend", "key_heads"),
    [
        (sdpa, 8),
        (sdpa, 1),
        (lambda q, k, v: sdpa(query=q, key=k, value=v, is_causal=True), 8),
        (lambda q, k, v: sdpa(q, k, v, torch.ones(30, 50, dtype=torch.bool).tril()), 8),
        (lambda q, k, v: sdpa(q, k, v, enable_gqa=True), 2),
        (lambda q, k, v: (q @ k.mT).softmax(-1) @ v, 8),
        (lambda q, k, v: torch.einsum("bhqk,bhkd->bhqd", q @ k.mT, v), 8),
    ],
)
def test_attention_however_it_is_written(attend, key_heads):
    shapes = (2, 8, 30, 4), (2, key_heads, 50, 4), (2, key_heads, 50, 6)
    assert macs(attend, *shapes) == 2 * 8 * 30 * 50 * (4 + 6)


@pytest.mark.parametrize("need_weights", [False, True])
def test_multihead_attention_with_its_options(need_weights):
    layer = nn.MultiheadAttention(16, 4, kdim=6, vdim=10, add_bias_kv=True, add_zero_attn=True)
    model = Calls(lambda layer, *qkv: layer(*qkv, need_weights=need_weights), layer=layer)
    one = 2 * 5 * 16 * 16 + 7 * (6 + 10) * 16 + 2 * 5 * (7 + 2) * 16
    assert macs(model, (5, 3, 16), (7, 3, 6), (7, 3, 10)) == 3 * one
    assert macs(model, (5, 16), (7, 6), (7, 10)) == one


def test_encoder_that_would_take_the_fused_path():
    layer = nn.TransformerEncoderLayer(16, 4, 64, batch_first=True)
    block = 12 * 9 * 16**2 + 2 * 9**2 * 16
    assert macs(layer, (1, 9, 16)) == block
    unpadded = torch.zeros(1, 9, dtype=torch.bool)
    encoder = Calls(
        lambda encoder, x: encoder(x, src_key_padding_mask=unpadded),
        encoder=nn.TransformerEncoder(layer, 2),
    )
    assert macs(encoder, (1, 9, 16)) == 2 * block


@pytest.mark.parametrize(("dropout", "delta"), [(0.0, 0), (0.1, 1)])
def test_leaderboards_extra_follows_the_configured_dropout(dropout, delta):
    layer = nn.MultiheadAttention(16, 4, dropout)
    count = fast_count(Calls(lambda layer, x: layer(x, x, x), layer=layer), torch.ones(9, 1, 16))
    assert count.attention_extra == 4 * 9 * 16 + (3 + delta) * 4 * 9**2


@pytest.mark.parametrize(
    ("function", "shapes", "expected"),
    [
        (torch.matmul, [(5,), (5,)], 5),
        (torch.matmul, [(3, 5), (5,)], 15),
        (torch.matmul, [(5,), (2, 5, 7)], 70),
        (torch.matmul, [(3, 5), (2, 5, 7)], 210),
        (torch.linalg.matmul, [(4, 1, 3, 5), (2, 5, 7)], 840),
        (lambda a, b: b.__rmatmul__(a), [(3, 5), (5, 7)], 105),
        (lambda a, b: torch.mm(a, mat2=b, out=torch.empty(3, 7)), [(3, 5), (5, 7)], 105),
        (torch.ops.aten.mm.default, [(3, 5), (5, 7)], 105),
        (torch.Tensor.bmm, [(2, 3, 5), (2, 5, 7)], 210),
        (torch.mv, [(3, 5), (5,)], 15),
        (torch.dot, [(5,), (5,)], 5),
        (torch.addmv, [(3,), (3, 5), (5,)], 15),
        (lambda c, a, b: c.clone().addmm_(a, b), [(3, 7), (3, 5), (5, 7)], 105),
        (torch.Tensor.baddbmm, [(7,), (2, 3, 5), (2, 5, 7)], 210),
        (torch.addbmm, [(3, 7), (2, 3, 5), (2, 5, 7)], 210),
        (torch.inner, [(2, 3, 5), (7, 5)], 210),
        (torch.tensordot, [(2, 3, 5), (3, 5, 7)], 210),
        (lambda a, b: torch.tensordot(a, b, ([0], [1])), [(2, 3), (7, 2)], 42),
        (lambda *m: torch.linalg.multi_dot(m), [(9, 2), (2, 8), (8, 3)], 48 + 54),
        (torch.linalg.vecdot, [(5,), (5,)], 5),
        (torch.outer, [(3,), (5,)], 0),
        (linear_by_another_name, [(2, 3, 5), (7, 5)], 210),
        (F.linear, [(3, 5), (5,)], 15),
        (F.bilinear, [(2, 3), (2, 5), (7, 3, 5)], 2 * 7 * (15 + 5)),
    ],
)
def test_matrix_products(function, shapes, expected):
    assert macs(function, *shapes) == expected


@pytest.mark.parametrize(
    ("equation", "shapes", "expected"),
    [
        ("...klm,kmn->...kln", [(1, 9, 3, 1, 8), (3, 8, 6)], 9 * 3 * 8 * 6),
        ("ij, jk", [(3, 5), (5, 7)], 105),
        ("...j,...j", [(2, 1, 5), (3, 5)], 30),
        ("ij,jk,kl->il", [(2, 3), (3, 5), (5, 7)], 30 + 70),
        ("aij,jk->ik", [(9, 3, 5), (5, 7)], 105),
        ("ii,ij->j", [(3, 3), (3, 7)], 21),
        ("i,j->ij", [(3,), (5,)], 0),
        ("ij->i", [(3, 5)], 0),
    ],
)
def test_einsum(equation, shapes, expected):
    assert macs(lambda *operands: torch.einsum(equation, operands), *shapes) == expected


@pytest.mark.parametrize(
    ("layer", "shape", "expected"),
    [
        (nn.Conv1d(4, 6, 3, stride=2, groups=2), (2, 4, 21), 2 * 10 * 6 * 2 * 3),
        (nn.Conv1d(4, 6, 3, dilation=2, padding="valid"), (4, 21), 17 * 6 * 4 * 3),
        (nn.Conv1d(4, 6, 4, padding="same"), (1, 4, 21), 21 * 6 * 4 * 4),
        (nn.Conv1d(4, 6, 3, padding=1, padding_mode="reflect"), (1, 4, 21), 21 * 6 * 4 * 3),
        (nn.Conv2d(4, 4, (3, 2), groups=4), (1, 4, 9, 5), 7 * 4 * 4 * 6),
        (nn.Conv3d(1, 2, 2), (1, 1, 3, 3, 3), 8 * 2 * 8),
        (nn.ConvTranspose1d(4, 6, 5, 3, 1, 2, groups=2), (2, 4, 21), 2 * 21 * 4 * 3 * 5),
        (nn.ConvTranspose2d(4, 4, 3, 2, groups=4), (4, 9, 5), 45 * 4 * 9),
    ],
    ids=str,
)
@pytest.mark.filterwarnings("ignore:Using padding='same'")
def test_convolutions(layer, shape, expected):
    assert macs(layer, shape) == expected


def test_time_major_convolution():
    shapes = (9, 2, 4), (3, 4, 6), (6,)
    assert macs(lambda *tensors: torch.conv_tbc(*tensors, 1), *shapes) == 9 * 2 * 6 * 4 * 3


def test_shared_module_counts_once_per_call():
    shared = nn.Linear(4, 4)
    assert macs(nn.Sequential(nn.Sequential(shared), nn.Sequential(shared, shared)), (5, 4)) == 240


def test_norms_activations_pooling_and_transforms_are_free():
    layers = nn.Sequential(
        *(nn.BatchNorm1d(4), nn.GroupNorm(2, 4), nn.InstanceNorm1d(4), nn.RMSNorm(64)),
        *(nn.PReLU(), nn.GELU(), nn.SiLU(), nn.Softplus(), nn.LogSigmoid(), nn.Mish(), nn.GLU()),
        *(
            nn.MaxPool1d(2),
            nn.AvgPool1d(2),
            nn.AdaptiveAvgPool1d(5),
            nn.Upsample(64, mode="linear"),
        ),
        Calls(lambda x: torch.stft(x[0], 16, window=torch.hann_window(16), return_complex=True)),
        Calls(lambda x: F.one_hot(x.abs().argmax(-1), 17).cumsum(0).sort().values),
    )
    assert macs(layers, (1, 4, 64)) == 0
