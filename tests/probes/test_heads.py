import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from harness.worker.heads.featurizer import Featurizer, normalise
from harness.worker.heads.modules import build_head, fit_frames, framing, run_head


@pytest.mark.parametrize(
    ("task", "parameters", "shape"),
    [
        ("asr", 4_419_872, (4, 1, 32)),
        ("sid", 518_371, (1, 1251)),
        ("se", 5_387_009, (11, 1, 1, 257)),
        ("ss", 5_781_506, (6, 1, 2, 513)),
    ],
)
def test_heads_have_the_protocols_sizes(task, parameters, shape):
    head = build_head(task, 768, stride=320)
    assert sum(each.numel() for each in head.parameters()) == parameters
    assert run_head(task, head, torch.zeros(1, 4, 768), samples=1600, stride=320).shape == shape


def test_a_task_that_is_not_the_papers_gets_no_head():
    with pytest.raises(KeyError):
        build_head("emotion", 8, stride=320)


def test_the_counted_asr_head_reads_repeated_frames_as_the_probe_does():
    head = build_head("asr", 8, stride=1280)
    assert len(run_head("asr", head, torch.zeros(1, 3, 8), samples=4000, stride=1280)) == 12


@pytest.mark.parametrize(
    ("stride", "frames", "expected"),
    [
        (160, 3, [1, 2, 3]),
        (320, 9, [1, 1, 2, 2, 3, 3, 4, 4, 0]),
        (400, 9, [1, 1, 1, 2, 2, 3, 3, 3, 4]),
        (80, 3, [1, 3, 0]),
    ],
)
def test_frames_are_brought_to_the_spectrums_rate_and_length(stride, frames, expected):
    features = torch.tensor([[1.0], [2.0], [3.0], [4.0]])
    assert fit_frames(features, stride=stride, hop=160, frames=frames)[:, 0].tolist() == expected


@given(st.integers(1, 4000))
def test_separations_hop_is_the_stride_unless_the_windows_would_overlap_too_little(stride):
    hop = framing("ss", stride).hop
    assert hop == stride if stride <= 320 else 160 <= hop <= 320


def test_featurizer_starts_as_the_mean_of_the_normalised_states():
    states = 3 + 5 * torch.randn(4, 6, 64)
    centred = states - states.mean(-1, keepdim=True)
    expected = (centred / centred.std(-1, correction=0, keepdim=True)).mean(0)
    torch.testing.assert_close(Featurizer(4)(normalise(states)), expected)


def test_a_single_state_bypasses_the_norm_and_the_weights():
    states, featurizer = 3 + torch.randn(1, 6, 8), Featurizer(1)
    assert torch.equal(featurizer(normalise(states)), states[0])
    assert not list(featurizer.parameters())
