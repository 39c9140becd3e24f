"""The front ends of the encoders through which Qwen, Granite and Gemma hear."""

from collections.abc import Iterator

import torch
import torch.nn.functional as F
from torch import Tensor

from harness.worker.upstreams.blueprint import Settings
from harness.worker.upstreams.huggingface.front_ends import FrontEnd, Window, like
from harness.worker.upstreams.huggingface.spectral import WhisperSpectrogram, within_80_db
from harness.worker.upstreams.upstream import LibraryModel


class Qwen3Omni(WhisperSpectrogram):
    """Qwen's encoders take a whole recording, cut it up themselves, and have no batch axis."""

    def windows(self, audio: Tensor) -> Iterator[Window]:
        yield _with_length(self._log_mel(audio))

    def as_frames(self, state: Tensor) -> Tensor:
        return state[None]


class Qwen25Omni(Qwen3Omni):
    """Its processor pads the audio, and then drops the frames that begin after its end."""

    def windows(self, audio: Tensor) -> Iterator[Window]:
        given = self.extractor
        padded = F.pad(audio, (0, given.n_fft), value=given.padding_value)
        yield _with_length(self._log_mel(padded)[..., : -(-audio.shape[1] // given.hop_length)])


class Qwen3Asr(Qwen3Omni):
    extractor_class = "Qwen3ASRFeatureExtractor"

    def windows(self, audio: Tensor) -> Iterator[Window]:
        given = self.extractor
        log_mel = self._log_mel(F.pad(audio, (0, max(0, given.min_length - audio.shape[1]))))
        padding = (0, -log_mel.shape[2] % (2 * self.config.n_window))
        mask = F.pad(torch.ones_like(log_mel[:, 0], dtype=torch.long), padding)
        yield Window(F.pad(log_mel, padding), arguments={"input_features_mask": mask})


class Granite(FrontEnd):
    """Two frames to a row."""

    extractor_class = "GraniteSpeechFeatureExtractor"
    may_normalize = False

    @staticmethod
    def implied(config: LibraryModel) -> Settings:
        return {"n_mels": config.input_dim // 2}

    def windows(self, audio: Tensor) -> Iterator[Window]:
        given = self.extractor.mel_filters
        taper = like(audio, given.spectrogram.window)
        spectrum = torch.stft(
            audio, given.n_fft, given.hop_length, given.win_length, taper, return_complex=True
        )
        log_mel = within_80_db(spectrum.abs().square().mT @ like(audio, given.mel_scale.fb))
        yield Window(log_mel.unfold(1, 2, 2).mT.flatten(2))


class Gemma4(FrontEnd):
    """The library cuts audio off at 30 s. Attention is local, so here all of it is heard."""

    extractor_class = "Gemma4AudioFeatureExtractor"
    may_normalize = False

    def windows(self, audio: Tensor) -> Iterator[Window]:
        mel = self._mel(F.pad(audio, (self.extractor.frame_length // 2, 0)))
        yield Window(self._standardised((mel + float(self.extractor.mel_floor)).log()))

    def _mel(self, audio: Tensor) -> Tensor:
        given = self.extractor
        audio = self._dithered(audio) * given.input_scale_factor
        frames = audio.unfold(1, given.frame_length + 1, given.hop_length)
        frames, later = frames[..., :-1], frames[..., 1:]
        if given.preemphasis > 0 and given.preemphasis_htk_flavor:
            frames = frames - given.preemphasis * torch.cat([frames[..., :1], frames[..., :-1]], 2)
        elif given.preemphasis > 0:
            frames = later - given.preemphasis * frames
        # In float64, as the library's NumPy.
        tapered = (frames * like(frames, given.window)).double()
        spectrum: Tensor = torch.fft.rfft(tapered, n=given.fft_length)
        return spectrum.abs() @ like(tapered, given.mel_filters)

    def _standardised(self, log_mel: Tensor) -> Tensor:
        if (mean := self.extractor.per_bin_mean) is not None:
            log_mel = log_mel - like(log_mel, mean)
        if (deviation := self.extractor.per_bin_stddev) is not None:
            log_mel = log_mel / like(log_mel, deviation)
        return log_mel.float()


class Gemma3n(Gemma4):
    extractor_class = "Gemma3nAudioFeatureExtractor"

    @staticmethod
    def implied(config: LibraryModel) -> Settings:
        return {"feature_size": config.input_feat_size}

    def windows(self, audio: Tensor) -> Iterator[Window]:
        mel = self._mel(self._padded(audio, 128))
        features = self._standardised(mel.clamp(min=float(self.extractor.mel_floor)).log())
        is_padding = torch.zeros_like(features[..., 0], dtype=torch.bool)
        yield Window(features, arguments={"audio_mel_mask": is_padding})


def _with_length(log_mel: Tensor) -> Window:
    length = torch.tensor([log_mel.shape[2]], device=log_mel.device)
    return Window(log_mel[0], arguments={"feature_lens": length})
