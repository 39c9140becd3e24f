import jiwer
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from harness.contract.probes import Output
from harness.errors import InputError
from harness.worker.probes.alphabets import BLANK, English
from harness.worker.probes.specaugment import draw_augmentations
from tests.probes.plain import plain_augment
from tests.probes.problems import make_job, run_probe, word_error_rate

transcripts = st.lists(st.text("ABZ'", min_size=1, max_size=3), min_size=1).map(" ".join)
encode, decode = English().encode, English().decode


def relabel(examples, *labels):
    changed = [
        each.model_copy(update={"label": x}) for each, x in zip(examples, labels, strict=False)
    ]
    return changed + examples[len(labels) :]


def test_targets_end_each_word_and_then_the_sentence():
    assert encode(" he's\tz|1\r\n") == [11, 5, 27, 12, 4, 31, 3, 3, 4, 2]


@given(transcripts)
def test_a_perfect_alignment_decodes_to_its_transcript(text):
    frames = [each for symbol in encode(text) for each in (symbol, BLANK)]
    hypothesis = decode(frames)
    assert hypothesis == text
    assert word_error_rate([Output(id="a", reference=text, hypothesis=hypothesis)]) == 0


def test_a_symbol_that_is_no_letter_makes_its_word_wrong():
    assert decode([4, 5, 3, 4, 0, 4, 6, 1]) == "E\ufffd T\ufffd"


@given(st.lists(st.tuples(transcripts, transcripts | st.just("")), min_size=1))
def test_word_error_rate_equals_jiwers(pairs):
    outputs = [Output(id="a", reference=said, hypothesis=heard) for said, heard in pairs]
    expected = 100 * jiwer.wer(*map(list, zip(*pairs, strict=True)))
    assert word_error_rate(outputs) == pytest.approx(expected)


@given(st.lists(st.integers(1, 120), min_size=1, max_size=3), st.integers(0, 1000))
def test_specaugment_equals_bicubic_resizing_and_masking(frames, seed):
    torch.manual_seed(seed)
    augmentations = draw_augmentations(frames, 90, np.random.default_rng(seed))
    for length, augmentation in zip(frames, augmentations, strict=True):
        features = torch.randn(length, 90, dtype=torch.float64)
        torch.testing.assert_close(augmentation(features), plain_augment(features, augmentation))
        assert (augmentation.warp is None) == (length <= 10)


def test_specaugment_draws_from_the_protocols_ranges():
    drawn = draw_augmentations([60] * 1000, 80, np.random.default_rng(0))
    assert {each.warp[0] for each in drawn} == set(range(5, 55))
    assert {each.warp[1] - each.warp[0] for each in drawn} == set(range(-4, 6))
    for name, count, limit, axis in (("feature_masks", 4, 50, 80), ("time_masks", 2, 40, 60)):
        masks = [mask for each in drawn for mask in getattr(each, name)]
        assert len(masks) == 1000 * count
        assert {mask.stop - mask.start for mask in masks} == set(range(limit))
        assert {mask.start for mask in masks} == set(range(axis - (limit - 1)))


def test_transcripts_that_are_mostly_too_long_for_their_recordings_are_refused(tmp_path):
    job = make_job(tmp_path, "asr")
    job = job.model_copy(update={"train": relabel(job.train, *["long " * 20] * 6)})
    with pytest.raises(InputError, match="6 of 10 training utterances have too few frames"):
        run_probe(job, tmp_path / "run")


def test_one_transcript_too_long_for_ctc_is_noted_and_references_are_normalised(tmp_path, capsys):
    job = make_job(tmp_path, "asr", sizes=(3, 1, 1), updates=1)
    changes = {"train": relabel(job.train, "long " * 20), "test": relabel(job.test, " it's  É ")}
    (trial,) = run_probe(job.model_copy(update=changes), tmp_path / "run").trials
    assert "1 of 3 training utterances" in capsys.readouterr().out
    assert trial.skipped_updates == 0
    assert trial.outputs[0].reference == "IT'S É"
