import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from harness.corpora.audio_set import store_audio
from harness.corpora.clips import Channel, Segment
from harness.corpora.decode import decode
from harness.corpora.track import Track
from harness.errors import InputError
from harness.store.entries import Store
from tests.corpora.encodings import FILES
from tests.corpora.layouts import read_audio_set, write_audio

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


@settings(max_examples=25, deadline=None, derandomize=True, database=None)
@given(
    st.sampled_from(["plain.wav", "plain.flac", "piped.flac", "chained.ogg", "vbr.mp3"]),
    st.lists(st.tuples(st.integers(0, 63_000), st.integers(2, 30_000)), min_size=1, max_size=6),
)
def test_spans_in_any_order_are_slices_of_the_whole(tmp_path_factory, name, spans):
    path = tmp_path_factory.mktemp("spans") / name
    path.write_bytes(FILES[name]())
    slices = {
        str(n): slice(first, min(first + size, 64_000)) for n, (first, size) in enumerate(spans)
    }
    clips = [Segment(n, path, at.start / 16_000, at.stop / 16_000) for n, at in slices.items()]
    stored = read_audio_set(store_audio(Store(path.parent / "store"), clips, "spans").input)
    assert list(stored) == list(slices)
    for clip in clips:
        np.testing.assert_array_equal(stored[clip.id][0], decode(path)[slices[clip.id]])
        np.testing.assert_array_equal(stored[clip.id], clip.render())


@pytest.fixture
def decoded(monkeypatch):
    """The size of each frame that FFmpeg gives."""
    sizes, pieces = [], Track.pieces

    def counted(*arguments):
        for piece in pieces(*arguments):
            sizes.append(piece[2].size)
            yield piece

    monkeypatch.setattr(Track, "pieces", counted)
    return sizes


def test_many_segments_cost_one_pass_through_each_file(store, tmp_path, decoded):
    paths = [write_audio(tmp_path / name, NOISE) for name in ("a.mp3", "b.ogg")]
    starts = [(path, start) for start in range(9, -1, -1) for path in paths]
    store_audio(store, [Segment(f"{p.name}{s}", p, s, s + 1) for p, s in starts], "spans")
    assert sum(decoded) == 2 * len(NOISE)


def test_each_side_of_a_call_is_read_alone_in_one_pass(store, tmp_path, decoded):
    sides = np.stack([NOISE, NOISE[::-1]])
    path = write_audio(tmp_path / "call.wav", sides.T)
    clips = [Channel(f"{s}{side}", path, s, s + 1, side) for s in range(10) for side in (0, 1)]
    stored = read_audio_set(store_audio(store, clips, "sides").input)
    assert sum(decoded) == 2 * sides.size
    for side in (0, 1):
        heard = np.concatenate([stored[f"{s}{side}"][0] for s in range(10)])
        np.testing.assert_array_equal(heard * 2**15, sides[side])
        np.testing.assert_array_equal(Channel("a", path, 0, None, side).render()[0], heard)


@pytest.mark.parametrize("channel", [-1, 2])
def test_a_channel_that_the_file_lacks_is_refused(tmp_path, channel):
    path = write_audio(tmp_path / "call.wav", np.stack([NOISE, NOISE], axis=1))
    with pytest.raises(
        InputError, match=rf"call\.wav has 2 channels, so it has no channel {channel}"
    ):
        Channel("a", path, 0, None, channel).size()


def test_a_long_recording_is_neither_held_nor_read_up_to_a_late_segment(store, tmp_path, decoded):
    path = write_audio(tmp_path / "lecture.flac", np.zeros(16_000 * 700, "int16"))
    assert Segment("a", path, 690, 692).render().shape == (1, 32_000)
    assert sum(decoded) < 16_000 * 4
    tracemalloc.start()
    store_audio(store, [Segment("a", path, 0, 1), Segment("b", path, 699, None)], "spans")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2_000_000
    with pytest.raises(InputError, match=r"lecture\.flac is too long"):
        Segment("a", path, 0, None).size()


def test_every_bad_span_and_file_is_named_at_once(store, tmp_path):
    good, cut = (write_audio(tmp_path / name, NOISE) for name in ("good.wav", "cut.flac"))
    cut.write_bytes(cut.read_bytes()[:100_000])
    spans = [(good, 0, 1), (good, 11, 12), (good, 13, 14), (cut, 8, 9)]
    with pytest.raises(InputError, match=r"(?s)3 faults.*cut\.flac is trunc.*from 11 s.*from 13 s"):
        store_audio(store, [Segment(str(n), *span) for n, span in enumerate(spans)], "spans")
