import numpy as np
import pytest

from harness.corpora.clips import Segment
from harness.errors import InputError
from tests.corpora.layouts import write_audio

NOISE = np.random.default_rng(0).integers(-9000, 9000, 160_000, dtype="int16")


@pytest.mark.parametrize("name", ["a.wav", "a.flac"])
@pytest.mark.parametrize(
    ("start", "end", "first", "last"),
    [(0, 1, 0, 16_000), (3.1415, 7.25, 50_264, 116_000), (9, None, 144_000, None),
     (9, 10.01, 144_000, None)],
)  # fmt: skip
def test_a_segment_has_the_recordings_own_samples(tmp_path, name, start, end, first, last):
    clip = Segment("a", write_audio(tmp_path / name, NOISE), start, end)
    np.testing.assert_array_equal(clip.render()[0] * 2**15, NOISE[first:last])
    assert clip.size() == len(NOISE[first:last])


@pytest.mark.parametrize(
    ("start", "end"), [(-1, 1), (2, 2), (3, 2), (9, 11), (10, None), (np.nan, 1), (0, np.inf)]
)
def test_a_span_outside_the_recording_is_refused(tmp_path, start, end):
    with pytest.raises(InputError, match=r"a\.wav is empty or lies outside .* lasts 10\.00 s"):
        Segment("a", write_audio(tmp_path / "a.wav", NOISE), start, end).render()
