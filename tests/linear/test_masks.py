import numpy as np
import pytest
import soundfile
import torch

from harness.errors import InputError
from harness.worker.fitting.signals import si_sdr
from harness.worker.linear.bands import Mixture
from harness.worker.linear.separation import lower_voice_first
from tests.linear.problems import linear_job, mixed, run, value


@pytest.mark.parametrize("stride", [80, 160, 256, 640, 1280])
def test_masks_line_up_with_frames_of_any_rate(tmp_path, stride):
    job = linear_job(tmp_path, "enhancement", mixed("enhancement", stride=stride), stride=stride)
    assert value(job, run(job)) > 7


def test_frames_that_do_not_cover_the_recording_are_refused(tmp_path):
    job = linear_job(tmp_path, "enhancement", mixed("enhancement", stride=640), stride=320)
    with pytest.raises(InputError, match="cannot be aligned"):
        run(job)


def test_a_silent_reference_is_left_out_for_every_model(tmp_path):
    clips = mixed("enhancement")
    clips[0].tracks[1] = 0
    job = linear_job(tmp_path, "enhancement", clips)
    result = run(job)
    assert not result.outputs[0].values
    assert "silent" in result.outputs[0].problem
    assert value(job, result) > 5


def test_the_loss_on_dev_is_nearly_that_of_the_filtered_signal():
    tracks = torch.from_numpy(mixed("enhancement", 1)[0].tracks).float()
    mixture = Mixture.of(tracks)
    gains = 0.3 + 0.5 * mixture.ideal_gains()
    heard = si_sdr(tracks[1].numpy(), mixture.filtered(gains).numpy())
    assert mixture.spectral_si_sdr(gains, 0) == pytest.approx(heard, abs=0.5)


def test_a_man_comes_before_a_woman(data):
    folder = data / "librispeech-slice" / "LibriSpeech" / "test-clean"
    man, woman = (
        soundfile.read(min((folder / speaker).rglob("*.flac")), dtype="float32")[0][:32_000]
        for speaker in ("1089", "1580")
    )
    for sources in ([man, woman], [woman, man]):
        arranged = lower_voice_first(torch.from_numpy(np.stack([man + woman, *sources])))
        assert np.array_equal(arranged[1], man)
