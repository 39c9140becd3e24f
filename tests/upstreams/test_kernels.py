from contextlib import nullcontext
from functools import partial

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch import nn

from harness.worker.extract.kernels import fast_kernels
from harness.worker.extract.products import in_bfloat16
from harness.worker.extract.shared_products import ROWS, SHORT, groups, interleaved
from harness.worker.onednn import linear
from tests.upstreams.models import assert_close, unsettle

sizes = st.integers(1, 9)


def assert_unchanged(module, run):
    with torch.inference_mode():
        expected = run()
    with fast_kernels(module, keep_layout=False), torch.inference_mode():
        assert_close(run(), expected, 1e-5)


@given(
    channels=st.tuples(sizes, sizes),
    kernel=sizes,
    spare=st.integers(1, 40),
    settings=st.fixed_dictionaries(
        {
            "stride": st.integers(1, 5),
            "padding": st.integers(0, 4),
            "dilation": st.sampled_from([1, 1, 2]),
            "groups": st.integers(1, 3),
            "bias": st.booleans(),
        }
    ),
    normed=st.booleans(),
)
def test_convolutions_give_torch_s_values(channels, kernel, spare, settings, normed):
    inputs, outputs = (size * settings["groups"] for size in channels)
    layer = nn.Conv1d(inputs, outputs, kernel, **settings)
    layer = unsettle(nn.utils.parametrizations.weight_norm(layer, dim=2) if normed else layer)
    x = torch.randn(1, inputs, 2 * kernel + spare)
    assert_unchanged(layer, lambda: layer(x))


@given(channels=sizes, frames=st.integers(8, 5000))
def test_group_norm_gives_torch_s_values(channels, frames):
    norm = unsettle(nn.GroupNorm(channels, channels))
    x = torch.randn(1, frames, channels).transpose(1, 2) + 3
    assert_unchanged(norm, lambda: norm(x))


@given(shape=st.lists(sizes, min_size=1, max_size=4), outputs=sizes, bias=st.booleans())
def test_linear_layers_give_torch_s_values(shape, outputs, bias):
    layer = unsettle(nn.Linear(shape[-1], outputs, bias=bias))
    x = torch.randn(shape[::-1]).permute(*reversed(range(len(shape))))
    assert_unchanged(layer, lambda: layer(x))


@given(shape=st.tuples(sizes, sizes, sizes), transposed=st.tuples(st.booleans(), st.booleans()))
def test_a_product_takes_either_side_transposed(shape, transposed):
    *rows, inner = shape
    x, weight = (
        torch.randn(inner, size).T if flipped else torch.randn(size, inner)
        for size, flipped in zip(rows, transposed, strict=True)
    )
    assert_close(linear(x, weight), x @ weight.T, 1e-5)


@pytest.mark.parametrize("precision", [nullcontext, in_bfloat16])
@given(frames=st.lists(st.integers(1, SHORT + 9), min_size=1, max_size=7), bias=st.booleans())
def test_a_shared_product_gives_each_row_the_bits_that_it_has_alone(precision, frames, bias):
    layer = unsettle(nn.Linear(770, 300, bias=bias))
    works = [partial(torch.no_grad()(layer), torch.randn(count, 1, 770)) for count in frames]
    expected = [work() for work in works]
    with fast_kernels(layer, keep_layout=True), precision():
        for work, among, plain in zip(works, interleaved(works), expected, strict=True):
            assert torch.equal(among, interleaved([work])[0])
            assert_close(among, plain, 1e-4 if precision is nullcontext else 0.1)


def test_short_utterances_share_one_product():
    layer = nn.Linear(256, 256)
    works = [partial(torch.no_grad()(layer), torch.ones(20, 256))] * 12
    with fast_kernels(layer, keep_layout=True), torch.autograd.profiler.profile() as trace:
        interleaved(works)
    assert [event.name for event in trace.function_events].count("mkldnn::_linear_pointwise") == 1


@given(st.lists(st.integers(0, SHORT)))
def test_groups_hold_each_utterance_once_and_fit_a_product(frames):
    made = list(groups(dict(enumerate(frames))))
    assert sorted(index for group in made for index in group) == list(range(len(frames)))
    rows = [sum(frames[index] for index in group) for group in made]
    assert all(each <= ROWS for each in rows)
    assert all(each > ROWS - SHORT for each in rows[:-1])


def test_onednn_does_the_work_and_only_meanwhile():
    layer, x = nn.Linear(4, 4), torch.ones(2, 4)

    def operators():
        with torch.no_grad(), torch.autograd.profiler.profile() as trace:
            layer(x)
        return {event.name for event in trace.function_events}

    with fast_kernels(layer, keep_layout=True):
        assert "mkldnn::_linear_pointwise" in operators()
    assert "mkldnn::_linear_pointwise" not in operators()
