"""s3prl's models that read a spectrum: FBANK, DeCoAR 2.0 and TERA."""

import inspect
import math
from copy import deepcopy
from functools import partial

import torch
from torch import Tensor, nn

from harness.errors import InputError, suggest
from harness.worker.upstreams.blueprint import (
    Blueprint,
    Settings,
    require_16_khz,
    require_known,
)
from harness.worker.upstreams.tensors import Tensors
from harness.worker.upstreams.upstream import LibraryModel, tap_encoder

_KALDI_FEATURES = ("fbank", "mfcc", "spectrogram")


class _Kaldi(nn.Module):
    """[1, samples] to Kaldi's features, [1, frames, width]."""

    def __init__(self, settings: Settings) -> None:
        from s3prl.upstream.baseline.extracter import get_extracter

        super().__init__()
        feature = settings["kaldi"].get("feat_type", "fbank")
        if feature not in _KALDI_FEATURES:  # s3prl passes it to eval().
            raise InputError(
                f"'{feature}' is not a Kaldi feature.", suggest(str(feature), _KALDI_FEATURES)
            )
        self.extracter, self.width, _ = get_extracter(settings)

    def forward(self, waveform: Tensor) -> Tensor:
        features: Tensor = self.extracter(waveform[0])
        return features.unsqueeze(0)


class _LevelledSpectrum(nn.Module):
    """[1, samples], scaled to a fixed level, to s3prl's own features, [1, frames, width]."""

    def __init__(self, settings: Settings) -> None:
        from s3prl.upstream.baseline.preprocessor import get_preprocessor

        super().__init__()
        require_16_khz(settings.get("sample_rate"))
        self.level = 10 ** (settings["target_level"] / 20)
        self.extracter, self.width, _ = get_preprocessor(
            deepcopy(settings), process_input_only=True
        )

    def forward(self, waveform: Tensor) -> Tensor:
        waveform = waveform * (self.level / (waveform.square().mean().sqrt() + 1e-10))
        features: Tensor = self.extracter(waveform.unsqueeze(1), wavs_len=[waveform.shape[1]])[0]
        return features


class _Fbank(nn.Module):
    """s3prl's, to the bit, from torchaudio alone: a live module's Python may have no s3prl."""

    def __init__(self, cmvn: bool) -> None:
        from torchaudio.transforms import ComputeDeltas

        super().__init__()
        self.deltas, self._cmvn = ComputeDeltas(win_length=5), cmvn

    def forward(self, waveform: Tensor) -> Tensor:
        from torchaudio.compliance import kaldi

        orders = [kaldi.fbank(waveform, num_mel_bins=80)]
        for _ in range(2):
            orders.append(self.deltas(orders[-1].T[None])[0].T)
        features = torch.cat(orders, dim=1)
        if self._cmvn:
            features = (features - features.mean(0)) / (features.std(0) + 1e-10)
        return features[None]


def fbank(cmvn: object) -> Blueprint:
    if not isinstance(cmvn, bool):
        raise InputError(f"The option `cmvn` is {cmvn!r}.", "Set it to true or false.")
    return Blueprint(partial(_Fbank, cmvn), lambda model, waveform: [model(waveform)])


def decoar2(settings: Settings, tensors: Tensors | None) -> Blueprint:
    from s3prl.upstream.decoar2.decoar2 import Decoar2

    require_known(settings, [])

    def build() -> LibraryModel:
        model = Decoar2()
        model.encoder.required_seq_len_multiple = 1
        return model

    front_end = _Kaldi(
        {
            "kaldi": {"fbank": {"num_mel_bins": 80, "window_type": "hamming"}},
            "delta": {"order": 0, "win_length": 5},
            "cmvn": {"use_cmvn": True},
        }
    )
    return Blueprint(
        build,
        _decoar2_states,
        tensors,
        normalize=False,
        front_end=front_end,
        blocks="encoder.layers",
    )


def _decoar2_states(model: LibraryModel, features: Tensor) -> list[Tensor]:
    with tap_encoder(model.encoder, time_first=True) as states:
        model(features[:, ::2])
    return states


def tera(settings: Settings, tensors: Tensors | None) -> Blueprint:
    """Also Mockingjay and Audio ALBERT, which are the same classes."""
    from s3prl.upstream.mockingjay.model import TransformerConfig, TransformerModel

    config, audio = TransformerConfig(settings["transformer"]), settings["audio"]
    if tensors is None:
        require_known(settings, ["transformer", "task", "audio"])
        require_known(settings["transformer"], vars(config), "architecture.transformer")
        require_known(settings["task"], ["sequence_length"], "architecture.task")
        require_known(audio, _audio_settings(audio), "architecture.audio")
    front_end = _Kaldi(audio) if "kaldi" in audio else _LevelledSpectrum(audio)
    return Blueprint(
        lambda: TransformerModel(config, front_end.width),
        partial(_tera_states, longest=settings["task"]["sequence_length"]),
        tensors,
        normalize=False,
        front_end=front_end,
        blocks="encoder.layer",
        trim=_drop_later_norms,
    )


def _audio_settings(audio: Settings) -> list[str]:
    from s3prl.upstream.baseline.preprocessor import OnlinePreprocessor

    if "kaldi" in audio:
        return ["kaldi", "delta", "cmvn"]
    return [*inspect.signature(OnlinePreprocessor).parameters, "target_level", "input", "target"]


def _drop_later_norms(model: LibraryModel) -> None:
    """A pre-norm TERA has a norm for each state, and gives its last state the list's last."""
    if model.encoder.pre_layer_norm:
        del model.encoder.LayerNorm[len(model.encoder.layer) + 1 :]


def _tera_states(model: LibraryModel, features: Tensor, longest: int) -> list[Tensor]:
    """An input of over `longest` frames is encoded in equal, independent chunks."""
    count = math.ceil(features.shape[1] / longest) if longest else 1
    chunks = [
        model(
            chunk,
            _sinusoids(chunk.shape[1], model.config.hidden_size).to(chunk),
            chunk.new_ones(chunk.shape[:2]),
        )
        for chunk in features.chunk(count, dim=1)
    ]
    return [torch.cat(pieces, dim=1) for pieces in zip(*chunks, strict=True)]


def _sinusoids(frames: int, width: int) -> Tensor:
    """s3prl fills its table of these one value at a time: 18 million calls for a Base model."""
    periods = 10_000 ** (torch.arange(0, width, 2, dtype=torch.float64) / width)
    angles = torch.arange(frames, dtype=torch.float64).unsqueeze(1) / periods
    return torch.stack([angles.sin(), angles.cos()], dim=-1).view(1, frames, width)
