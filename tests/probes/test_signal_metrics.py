"""SE's and SS's figures for one utterance, on real speech."""

import numpy as np
import pytest
import soundfile
import torch
from hypothesis import given
from hypothesis import strategies as st
from pesq import pesq
from pystoi import stoi

from harness.errors import InputError
from harness.worker.fitting.signals import LOWEST_SI_SDR, si_sdr, si_sdr_improvement
from harness.worker.heads.modules import framing
from harness.worker.probes.enhancement import Enhancement
from harness.worker.probes.masking import spectra, synthesise
from harness.worker.probes.separation import Separation
from tests.probes.problems import make_clip, make_job, noise_clip, run_probe, store_job

pytestmark = pytest.mark.filterwarnings("ignore:Not enough STFT frames")

SAMPLES = 32_000


@pytest.fixture(scope="module")
def voices(data):
    """Two seconds of two speakers."""
    speakers = sorted((data / "librispeech-slice/LibriSpeech/test-clean").iterdir())[:2]
    files = [min(speaker.rglob("*.flac")) for speaker in speakers]
    return [soundfile.read(file, SAMPLES, dtype="float32")[0] for file in files]


@pytest.fixture(scope="module")
def hiss():
    return np.random.default_rng(0).normal(0, 0.02, SAMPLES).astype("f4")


def output_of(folder, task, tracks, mask):
    """`mask` is a constant, or "oracle" for the one that makes the loss zero."""
    job = store_job(folder, task, [], [], [noise_clip(np.random.default_rng(0), tracks)])
    masking = Enhancement(job) if task == "se" else Separation(job, like="ss")
    target = masking.target(job.test[0])
    masks = target[:, 1:] / target[:, :1]
    if mask == "oracle":
        assert masking.loss(masks, target) < 1e-3
        assert masking.loss(masks.flip(1), target) < 1e-3
    else:
        masks = torch.ones_like(masks) * torch.tensor(mask).view(-1, 1)
    return masking.output(job.test[0], masks, dev=False)


def test_identical_signals_get_wide_band_pesq_4_64_and_stoi_100(tmp_path, voices):
    output = output_of(tmp_path, "se", [voices[0], voices[0]], 1.0)
    expected = {"pesq": 4.644, "input_pesq": 4.644, "stoi": 100, "input_stoi": 100}
    assert output.values == pytest.approx(expected, abs=1e-3)
    assert output.problem is None


def test_a_mask_of_ones_scores_what_the_libraries_give_the_noisy_input(tmp_path, voices, hiss):
    clean, noisy = voices[0], voices[0] + hiss
    expected = {"pesq": pesq(16_000, clean, noisy, "wb"), "stoi": 100 * stoi(clean, noisy, 16_000)}
    expected |= {f"input_{name}": value for name, value in expected.items()}
    assert output_of(tmp_path, "se", [noisy, clean], 1.0).values == pytest.approx(expected, 1e-4)


def test_the_oracle_mask_enhances(tmp_path, voices, hiss):
    values = output_of(tmp_path, "se", [voices[0] + hiss, voices[0]], "oracle").values
    assert values["input_pesq"] < 1.5 < 2.8 < values["pesq"]
    assert values["input_stoi"] < 95 < values["stoi"]


def test_the_oracle_mask_separates_as_the_phase_sensitive_filter_does(tmp_path, voices):
    tracks = torch.tensor(np.array([sum(voices), *voices]))
    stft = {"n_fft": 1024, "hop_length": 320, "window": torch.hann_window(1024)}
    mixed, *sources = torch.stft(tracks, **stft, pad_mode="constant", return_complex=True)
    ideal = [torch.istft((each / mixed).real.relu() * mixed, **stft).numpy() for each in sources]
    gains = [si_sdr(v, e) - si_sdr(v, sum(voices)) for v, e in zip(voices, ideal, strict=True)]

    found = output_of(tmp_path, "ss", tracks, "oracle").values["si_sdri"]

    assert found == pytest.approx(np.mean(gains), abs=1e-3)
    assert found > 10


def test_returning_the_mixture_improves_nothing(tmp_path, voices):
    output = output_of(tmp_path, "ss", [sum(voices), *voices], 1.0)
    assert output.values["si_sdri"] == pytest.approx(0, abs=1e-4)


@given(st.floats(-30, 30), st.floats(0.1, 10), st.floats(-1, 1))
def test_si_sdr_is_the_known_ratio_whatever_the_gain_and_offset(decibels, gain, offset):
    angles = np.linspace(0, 20 * np.pi, 1000, endpoint=False)
    clean, other = np.sin(angles), np.cos(angles)
    heard = gain * (clean + other * 10 ** (-decibels / 20)) + offset
    assert si_sdr(clean, heard) == pytest.approx(decibels, abs=1e-3)
    estimates, sources = np.array([other, heard]), np.array([clean, other])
    in_order = si_sdr_improvement(sources, clean + other, estimates[::-1])
    assert si_sdr_improvement(sources, clean + other, estimates) == in_order


@given(st.sampled_from(["se", "ss"]), st.integers(40, 2000), st.integers(400, 3000))
def test_a_mask_of_ones_returns_the_input_at_any_stride_and_length(task, stride, samples):
    mixture, stft = torch.rand(samples) - 0.5, framing(task, stride)
    masks = torch.ones(stft.frames(samples), 1, stft.bins)
    assert spectra(mixture[None], stft).shape == masks.shape
    torch.testing.assert_close(synthesise(masks, mixture, stft)[0], mixture, atol=1e-4, rtol=0)


@pytest.mark.parametrize(("mask", "reason"), [(0.0, "silent"), (float("nan"), "not finite")])
def test_a_failed_estimate_gets_the_lowest_values(tmp_path, voices, hiss, mask, reason):
    enhanced = output_of(tmp_path / "se", "se", [voices[0] + hiss, voices[0]], mask)
    assert (enhanced.values["pesq"], enhanced.values["stoi"]) == (0.999, 0)
    assert f"the estimate is {reason}" in enhanced.problem

    separated = output_of(tmp_path / "ss", "ss", [sum(voices), *voices], mask)
    before = np.mean([si_sdr(voice, sum(voices)) for voice in voices])
    assert separated.values["si_sdri"] == pytest.approx(LOWEST_SI_SDR - before)
    assert f"the estimate is {reason}" in separated.problem


@pytest.mark.parametrize("mask", [0.0, 1.0])
def test_stois_placeholder_is_no_value_whatever_the_model_does(tmp_path, voices, hiss, mask):
    peak = int(np.abs(voices[0][1600:-1600]).argmax())
    clean = np.pad(voices[0][peak : peak + 3200], (SAMPLES - 3200) // 2)
    assert stoi(clean, clean + hiss, 16_000) == 1e-5
    output = output_of(tmp_path, "se", [clean + hiss, clean], mask)
    assert not {"stoi", "input_stoi"} & set(output.values)
    assert "No STOI for any model" in output.problem


def test_a_run_finishes_and_lists_the_references_that_cannot_be_scored(tmp_path, voices, hiss):
    random, voice = np.random.default_rng(0), voices[0]
    pairs = [(hiss, 0 * voice), *([voice[8000:end]] * 2 for end in (11_200, 8400)), (voice, voice)]
    clips = [noise_clip(random, pair) for pair in pairs]
    job = store_job(tmp_path, "se", clips[1:3], clips, clips, updates=1)

    (trial,) = run_probe(job, tmp_path / "run").trials

    silent, brief, briefest, whole = trial.outputs
    assert silent.values == brief.values == briefest.values == {}
    assert "the reference is silent" in silent.problem
    assert "quarter of a second" in brief.problem
    assert "0.4 s of speech" in briefest.problem
    assert trial.best_dev_metric == whole.values["pesq"]


def test_a_mixture_with_a_silent_source_has_no_value(tmp_path, voices):
    output = output_of(tmp_path, "ss", [voices[0], voices[0], 0 * voices[1]], 0.5)
    assert output.values == {}
    assert "the reference is silent" in output.problem


def test_a_dev_set_with_nothing_to_score_is_refused(tmp_path):
    with pytest.raises(InputError, match="No dev utterance supports pesq"):
        run_probe(make_job(tmp_path, "se", samples=1000, updates=1), tmp_path / "run")


@pytest.mark.parametrize(("task", "stride"), [("se", 80), ("se", 441), ("ss", 1280)])
def test_unusual_strides_work(tmp_path, task, stride):
    job = make_job(tmp_path, task, stride=stride, sizes=(1, 1, 1), samples=9000, updates=1)
    (trial,) = run_probe(job, tmp_path / "run").trials
    assert trial.outputs[0].values
    assert trial.outputs[0].problem is None


def test_frames_that_do_not_cover_the_recording_are_refused(tmp_path):
    clip = make_clip("se", np.random.default_rng(0))
    clip.states = clip.states[:, :-5]
    with pytest.raises(InputError, match=r"u0 has .* cannot be aligned"):
        run_probe(store_job(tmp_path, "se", [clip], [clip], [clip]), tmp_path / "run")
