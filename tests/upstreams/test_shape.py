import pytest
import torch
from hypothesis import example, given
from hypothesis import strategies as st

from harness.errors import InputError
from harness.worker.upstreams.shape import Shape, measure_shape


def stride_of(frames):
    shape = measure_shape(lambda samples: [torch.Size([1, frames(samples), 24])] * 3)
    assert shape == Shape(layers=3, width=24, stride=shape.stride)
    return shape.stride


@given(stride=st.integers(1, 700) | st.integers(1, 40_000), window=st.integers(0, 2000))
@example(stride=641, window=641)
def test_any_stride_is_measured_exactly(stride, window):
    assert stride_of(lambda samples: (samples - window) // stride + 1) == stride


@given(stride=st.integers(80, 1300), chunk=st.integers(2, 50))
@example(stride=320, chunk=50)
def test_padding_to_whole_chunks_does_not_move_the_stride(stride, chunk):
    assert stride_of(lambda samples: -(-samples // (stride * chunk)) * chunk) == stride


@pytest.mark.parametrize(("rate", "hop"), [(24_000, 320), (44_100, 512), (22_050, 256)])
def test_a_stride_at_another_rate_is_rounded(rate, hop):
    assert stride_of(lambda samples: samples * rate // 16_000 // hop) == round(hop * 16_000 / rate)


def test_a_usual_stride_takes_three_passes():
    passes = []
    assert stride_of(lambda samples: passes.append(samples) or (samples - 80) // 320) == 320
    assert len(passes) == 3


@pytest.mark.parametrize("shape", [lambda samples: [1, 1, 24], lambda samples: [1, 24, samples]])
def test_states_whose_second_axis_is_not_time_are_refused(shape):
    with pytest.raises(InputError, match="more audio adds frames"):
        measure_shape(lambda samples: [torch.Size(shape(samples))])
