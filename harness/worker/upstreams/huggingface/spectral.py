"""The front ends that make log-mel spectrograms."""

import math
from collections.abc import Iterator

import torch
import torch.nn.functional as F
from torch import Tensor

from harness.errors import InputError
from harness.worker.upstreams.blueprint import Settings
from harness.worker.upstreams.huggingface.front_ends import FrontEnd, Window, like
from harness.worker.upstreams.upstream import LibraryModel

_KALDI_HOP = 160


class _Spectral(FrontEnd):
    may_normalize = False

    @staticmethod
    def implied(config: LibraryModel) -> Settings:
        return {"feature_size": config.num_mel_bins}


class WhisperSpectrogram(_Spectral):
    extractor_class = "WhisperFeatureExtractor"

    def _log_mel(self, audio: Tensor) -> Tensor:
        size, hop = self.extractor.n_fft, self.extractor.hop_length
        taper = torch.hann_window(size, device=audio.device)
        spectrum = torch.stft(self._dithered(audio), size, hop, window=taper, return_complex=True)
        power = spectrum.abs().square()[..., :-1].contiguous()
        return within_80_db(like(audio, self.extractor.mel_filters.T) @ power)


class Whisper(WhisperSpectrogram):
    """The encoder only reads whole windows. Each is paid for in full, and its padding cut off."""

    @property
    def stride(self) -> int:
        return 2 * int(self.extractor.hop_length)

    @property
    def span(self) -> int:
        return int(self.config.max_source_positions) * self.stride

    @property
    def padded_to(self) -> int | None:
        return self.span

    def windows(self, audio: Tensor) -> Iterator[Window]:
        for piece in audio.split(self.span, dim=1):
            yield Window(self._log_mel(piece), math.ceil(piece.shape[1] / self.stride))

    def _log_mel(self, audio: Tensor) -> Tensor:
        return super()._log_mel(self._padded(audio, self.padded_to or self.stride))


class UnpaddedWhisper(Whisper):
    """A window is only as long as its audio, which takes `encode` for the encoder's `forward`."""

    @property
    def padded_to(self) -> None:
        return None

    @staticmethod
    def encode(encoder: LibraryModel, features: Tensor) -> Tensor:
        """As the library does, but with only the first positions."""
        state = F.gelu(encoder.conv2(F.gelu(encoder.conv1(features)))).mT
        state = state + encoder.embed_positions.weight[: state.shape[1]]
        for block in encoder.layers:
            state = block(state, None)
        normalised: Tensor = encoder.layer_norm(state)
        return normalised


class Qwen2Audio(Whisper):
    """The language model around this encoder hides the padding from its attention."""

    def windows(self, audio: Tensor) -> Iterator[Window]:
        for window in super().windows(audio):
            mask = torch.zeros(1, 1, 1, self.config.max_source_positions, device=audio.device)
            mask[..., window.frames :] = torch.finfo(mask.dtype).min
            yield Window(window.features, window.frames, {"attention_mask": mask})


class Voxtral(Whisper):
    """Its processor makes one spectrogram of the whole recording, and cuts that into windows."""

    def windows(self, audio: Tensor) -> Iterator[Window]:
        pieces = self._log_mel(audio).split(2 * self.config.max_source_positions, dim=2)
        for features, piece in zip(pieces, audio.split(self.span, dim=1), strict=True):
            yield Window(features, math.ceil(piece.shape[1] / self.stride))


class Parakeet(_Spectral):
    extractor_class = "ParakeetFeatureExtractor"

    def windows(self, audio: Tensor) -> Iterator[Window]:
        log_mel = self._log_mel(audio)
        yield Window(
            (log_mel - log_mel.mean(1, keepdim=True)) / (log_mel.std(1, keepdim=True) + 1e-5)
        )

    def _log_mel(self, audio: Tensor, precision: torch.dtype = torch.float32) -> Tensor:
        given = self.extractor
        if given.preemphasis is not None:
            audio = audio - given.preemphasis * F.pad(audio[:, :-1], (1, 0))
        taper = torch.hann_window(given.win_length, periodic=False, device=audio.device)
        spectrum = torch.stft(
            audio,
            given.n_fft,
            given.hop_length,
            given.win_length,
            taper.to(precision).float(),
            pad_mode="constant",
            return_complex=True,
        )
        # The library masks the last frame, which comes to the same as leaving it out.
        power = spectrum[..., :-1].abs().square()
        filters = like(audio, given.mel_filters).to(precision).float()
        return (filters @ power + 2**-24).log().mT


class Nemotron(Parakeet):
    """It streams, so it cannot normalise by what is still to come."""

    extractor_class = "NemotronAsrStreamingFeatureExtractor"

    def windows(self, audio: Tensor) -> Iterator[Window]:
        log_mel = self._log_mel(audio, getattr(torch, self.extractor.mel_filters_dtype))
        lookahead = self.config.default_num_lookahead_tokens
        yield Window(log_mel, arguments={"num_lookahead_tokens": lookahead})


class StackedFbank(FrontEnd):
    """w2v-BERT's and SeamlessM4T's: Kaldi's filter banks under CMVN, two frames to a row."""

    extractor_class = "SeamlessM4TFeatureExtractor"
    may_normalize = False

    def __init__(self, extractor: LibraryModel, config: LibraryModel) -> None:
        super().__init__(extractor, config)
        if extractor.num_mel_bins * extractor.stride != config.feature_projection_input_dim:
            raise InputError(
                f"The feature extractor stacks {extractor.stride} frames of "
                f"{extractor.num_mel_bins} bins, but the model takes rows of "
                f"{config.feature_projection_input_dim}.",
                "Use the two files that were saved together.",
            )

    def windows(self, audio: Tensor) -> Iterator[Window]:
        # In float64, as the library's NumPy: in quiet bins float32 is off by more than 1e-4.
        frames = audio.double().unfold(1, 400, _KALDI_HOP) * 2**15
        frames = frames - frames.mean(2, keepdim=True)
        frames = frames - 0.97 * torch.cat([frames[..., :1], frames[..., :-1]], dim=2)
        spectrum = torch.fft.rfft(frames * like(frames, self.extractor.window), n=512)
        mel = spectrum.abs().square() @ like(frames, self.extractor.mel_filters)
        log_mel = mel.clamp(min=torch.finfo(torch.float32).eps).log()
        scale = (log_mel.var(1, keepdim=True) + 1e-7).sqrt()
        features = ((log_mel - log_mel.mean(1, keepdim=True)) / scale).float()
        # The library pads an odd frame to a row and masks that row.
        stack = self.extractor.stride
        yield Window(features.unfold(1, stack, stack).mT.flatten(2))


class Patches(_Spectral):
    """AST's. The encoder reads windows of one length, and a frame is a column of its patches."""

    extractor_class = "ASTFeatureExtractor"

    @staticmethod
    def implied(config: LibraryModel) -> Settings:
        return {"num_mel_bins": config.num_mel_bins, "max_length": config.max_length}

    @property
    def columns(self) -> int:
        return int((self.config.max_length - self.config.patch_size) // self.config.time_stride + 1)

    @property
    def padded_to(self) -> int:
        return self.columns * int(self.config.time_stride) * _KALDI_HOP

    def windows(self, audio: Tensor) -> Iterator[Window]:
        from torchaudio.compliance.kaldi import fbank

        given, step = self.extractor, self.config.time_stride
        log_mel = fbank(
            audio,
            sample_frequency=given.sampling_rate,
            window_type="hanning",
            num_mel_bins=given.num_mel_bins,
        )
        # Each window starts where the last one's columns end, so that all are evenly spaced.
        for start in range(0, len(log_mel), self.columns * step):
            piece = log_mel[start : start + given.max_length]
            features = F.pad(piece, (0, 0, 0, given.max_length - len(piece)))
            if given.do_normalize:
                features = (features - given.mean) / (2 * given.std)
            yield Window(features[None], math.ceil(len(piece) / step))

    def as_frames(self, state: Tensor) -> Tensor:
        """The mean over frequency, without the two class tokens."""
        return torch.unflatten(state[:, 2:], 1, (-1, self.columns)).mean(1)


def within_80_db(mel_power: Tensor) -> Tensor:
    """Whisper's logarithm, floor and scale."""
    decades = mel_power.clamp(min=1e-10).log10()
    return torch.maximum(decades, decades.max() - 8) / 4 + 1
