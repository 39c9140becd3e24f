"""transformers' feature extractors, redone in torch so that the counters see their work.

Each takes its settings and filters from the library's own extractor object.
"""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from harness.contract.audio import SAMPLE_RATE
from harness.errors import InputError
from harness.worker.upstreams.blueprint import USE_AN_ADAPTER, Settings
from harness.worker.upstreams.upstream import LibraryModel


@dataclass(frozen=True)
class Window:
    """One call of the encoder."""

    features: Tensor
    # How many of its frames are audio and not padding. None: all.
    frames: int | None = None
    arguments: Mapping[str, Tensor | int] = field(default_factory=dict)


class FrontEnd(nn.Module):
    """Cuts a 16 kHz waveform into the encoder's inputs. This one passes it on as it is."""

    extractor_class = "Wav2Vec2FeatureExtractor"
    # Whether the extractor's `do_normalize` is applied, and to the waveform.
    may_normalize = True

    def __init__(self, extractor: LibraryModel, config: LibraryModel) -> None:
        super().__init__()
        self.extractor = extractor
        self.config = config

    @staticmethod
    def implied(config: LibraryModel) -> Settings:
        """The extractor's settings that follow from the model's."""
        return {}

    @property
    def padded_to(self) -> int | None:
        """The samples of a window, if every one is filled up and paid for in full."""
        return None

    def forward(self, waveform: Tensor) -> list[Window]:
        if self.extractor.sampling_rate != SAMPLE_RATE:
            from torchaudio.functional import resample

            waveform = resample(waveform, SAMPLE_RATE, self.extractor.sampling_rate)
        return list(self.windows(waveform))

    def windows(self, audio: Tensor) -> Iterator[Window]:
        yield Window(audio)

    def as_frames(self, state: Tensor) -> Tensor:
        """A state as [1, frames, width]."""
        return state

    def _padded(self, audio: Tensor, multiple: int) -> Tensor:
        return F.pad(audio, (0, -audio.shape[1] % multiple), value=self.extractor.padding_value)

    def _dithered(self, audio: Tensor) -> Tensor:
        if not (dither := float(self.extractor.dither)):
            return audio
        # The same noise every time, so that features can be reproduced.
        noise = torch.randn(audio.shape, generator=torch.Generator().manual_seed(0))
        return audio + dither * noise.to(audio.device)


class Omnilingual(FrontEnd):
    extractor_class = "OmniASRFeatureExtractor"

    def windows(self, audio: Tensor) -> Iterator[Window]:
        yield Window(audio[:, None])


class StreamingMoonshine(FrontEnd):
    """Without a mask, the library would attend beyond the model's sliding windows."""

    def windows(self, audio: Tensor) -> Iterator[Window]:
        padded = self._padded(audio, round(self.config.sample_rate * self.config.frame_ms / 1000))
        is_audio = torch.arange(padded.shape[1], device=audio.device) < audio.shape[1]
        yield Window(padded, arguments={"attention_mask": is_audio[None]})


class SpeechT5Waveform(FrontEnd):
    extractor_class = "SpeechT5FeatureExtractor"


class Codec(FrontEnd):
    """EnCodec and Mimi."""

    extractor_class = "EncodecFeatureExtractor"
    may_normalize = False

    @staticmethod
    def implied(config: LibraryModel) -> Settings:
        if getattr(config, "chunk_length_s", None) is not None:
            raise InputError(
                "This codec encodes overlapping chunks (`chunk_length_s`), so its frames do not "
                "cover a recording evenly.",
                USE_AN_ADAPTER,
            )
        return {"sampling_rate": config.sampling_rate, "chunk_length_s": None}

    def windows(self, audio: Tensor) -> Iterator[Window]:
        if getattr(self.config, "normalize", False):
            audio = audio / (audio.square().mean().sqrt() + 1e-8)
        yield Window(audio[:, None].expand(-1, self.config.audio_channels, -1))


class Dac(FrontEnd):
    extractor_class = "DacFeatureExtractor"
    may_normalize = False

    @staticmethod
    def implied(config: LibraryModel) -> Settings:
        return {"sampling_rate": config.sampling_rate}

    def windows(self, audio: Tensor) -> Iterator[Window]:
        # Released files give a `hop_length` of 512 even where the model's stride is 320.
        frames = math.ceil(audio.shape[1] / math.prod(self.config.downsampling_ratios))
        yield Window(self._padded(audio, self.extractor.hop_length)[:, None], frames)


def like(tensor: Tensor, values: object) -> Tensor:
    return torch.as_tensor(values, dtype=tensor.dtype, device=tensor.device)
