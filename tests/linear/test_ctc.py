import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.nn import functional as F

from harness.worker.linear.ctc import Lattice, frames_needed
from harness.worker.linear.minimise import minimise


def assert_as_torch(transcripts, frames, sharpness):
    logits = torch.randn(sum(frames), 4, generator=torch.Generator().manual_seed(0)) * sharpness
    lattice = Lattice(logits.log_softmax(1), frames, transcripts)
    logits = logits.double().requires_grad_()
    losses = [
        F.ctc_loss(
            own.log_softmax(1), torch.tensor(said), (len(own),), (len(said),), reduction="sum"
        )
        for own, said in zip(logits.split(frames), transcripts, strict=True)
    ]
    sum(losses).backward()
    assert lattice.losses() == pytest.approx([loss.item() for loss in losses], rel=1e-5, abs=1e-5)
    expected = (logits.softmax(1) - logits.grad).detach().float()
    torch.testing.assert_close(lattice.occupancies(), expected, atol=1e-3, rtol=0)
    return losses


@given(
    st.lists(st.tuples(st.lists(st.integers(1, 3), max_size=8), st.integers(0, 6)), min_size=1),
    st.sampled_from([0, 1, 30]),
)
def test_losses_and_occupancies_are_torchs(utterances, sharpness):
    transcripts = [np.array(said, np.int64) for said, _ in utterances]
    spare = [frames for _, frames in utterances]
    frames = [max(1, frames_needed(a) + b) for a, b in zip(transcripts, spare, strict=True)]
    assert_as_torch(transcripts, frames, sharpness)


def test_a_transcript_whose_probability_underflows_is_exact_too():
    transcripts = [np.array([1, 2, 3] * count) for count in (1, 80, 2)]
    losses = assert_as_torch(transcripts, [9, 500, 12], sharpness=10)
    assert losses[1].neg().exp() == 0


def test_the_minimiser_reaches_the_floor_of_a_narrow_valley():
    curvatures = torch.tensor([0.01, 0.3, 1, 20], dtype=torch.float64)

    def objective(point):
        return float(curvatures @ (point - 1) ** 2) / 2, curvatures * (point - 1)

    found = minimise(objective, torch.zeros_like(curvatures), 40)
    assert found.tolist() == pytest.approx([1] * 4, abs=1e-3)
