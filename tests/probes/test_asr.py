import jiwer
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from harness.contract.probes import Output
from harness.errors import InputError
from harness.worker.fitting.stored import Stored
from harness.worker.probes.alphabets import BLANK, English, FromText
from harness.worker.probes.fast_start import Standardiser
from harness.worker.probes.recognition import Recognition
from harness.worker.probes.specaugment import draw_augmentations
from tests.probes.plain import plain_augment
from tests.probes.problems import (
    FAST,
    WIDTH,
    make_clip,
    make_job,
    run_probe,
    store_job,
    word_error_rate,
)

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


@given(st.lists(st.text().map(lambda text: " ".join(text.split())), min_size=1), st.booleans())
def test_any_training_text_can_be_spelt(labels, tokens):
    alphabet = FromText(labels, tokens=tokens)
    for label in labels:
        symbols = alphabet.encode(label)
        assert all(BLANK < symbol < alphabet.size for symbol in symbols)
        assert alphabet.decode([BLANK, *symbols]) == label


@pytest.mark.parametrize("spelling", ["characters", "tokens"])
def test_symbols_that_training_never_saw_are_errors_and_the_text_is_kept(tmp_path, spelling):
    job = make_job(tmp_path, "asr", sizes=(3, 1, 1), updates=1, spelling=spelling, **FAST)
    changes = {"dev": relabel(job.dev, "ж"), "test": relabel(job.test, "ß é"), "metric": "cer"}

    (trial,) = run_probe(job.model_copy(update=changes), tmp_path / "run").trials

    assert trial.outputs[0].reference == "ß é"
    assert word_error_rate(trial.outputs) >= trial.best_dev_metric == 100


@pytest.mark.parametrize(("stride", "times"), [(160, 1), (320, 1), (384, 2), (640, 2), (1280, 4)])
def test_frames_are_repeated_to_reach_fifty_a_second(tmp_path, stride, times):
    job = make_job(tmp_path, "asr", sizes=(1, 1, 1), stride=stride)
    features = torch.randn(3, 2)
    found = Recognition(job).transform(job.test[0])(features)
    assert torch.equal(found, features.repeat_interleave(times, 0))


def test_a_fast_start_standardises_every_feature_but_a_constant_one(tmp_path):
    random = np.random.default_rng(0)
    clips = [make_clip("asr", random, layers=1) for _ in range(4)]
    for clip in clips:
        clip.states = 50 + clip.states * np.r_[0, np.linspace(1, 3, WIDTH - 1)]
    job = store_job(tmp_path, "asr", clips, clips[:1], clips[:1], form="raw")
    stored = Stored(job)
    standardise = Standardiser(stored, job.train)

    (found,) = torch.cat([standardise(stored.states(each)) for each in job.train], 1)

    assert found.mean(0).tolist() == pytest.approx([0] * WIDTH, abs=1e-3)
    assert found.std(0, correction=0).tolist() == pytest.approx([0] + [1] * (WIDTH - 1), abs=1e-3)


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
