"""The four heads. The same modules are counted by the profiler and trained by the probes.

Sequences are time-major, [frames, utterances, width], as the fused LSTM kernels want them.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

SYMBOLS = 32
VOXCELEB_SPEAKERS = 1251
# The longest that the protocol knows, in samples: 50 frames a second.
_LONGEST_STRIDE = 320
_SOURCES = {"se": 1, "ss": 2}

# Given the values and a rate. Training supplies it, so that no head draws from a global generator.
Dropout = Callable[[Tensor, float], Tensor]


@dataclass(frozen=True)
class Framing:
    """The STFT whose bins a mask head predicts."""

    fft: int
    window: int
    hop: int

    @property
    def bins(self) -> int:
        return self.fft // 2 + 1

    def frames(self, samples: int) -> int:
        return samples // self.hop + 1


def repeats(stride: int) -> int:
    """How often each frame must be repeated to reach 50 a second."""
    return math.ceil(stride / _LONGEST_STRIDE)


def repeat_frames(features: Tensor, *, stride: int) -> Tensor:
    """CTC cannot spell with fewer frames than symbols. Features are [frames, ...]."""
    return features[:, None].expand(-1, repeats(stride), *features.shape[1:]).flatten(0, 1)


def framing(task: str, stride: int, *, full: bool = False) -> Framing:
    """That of the paper's "se" or "ss"."""
    if full:
        return Framing(512, 512, stride)
    # A long stride is divided, or SS's windows would overlap too little to be inverted.
    hop = stride // repeats(stride)
    return {"se": Framing(512, 400, 160), "ss": Framing(1024, 1024, hop)}[task]


def fit_frames(features: Tensor, *, stride: int, hop: int, frames: int) -> Tensor:
    """Repeat or skip the rows of [frames, ...] to reach the hop's rate, then cut or pad the end."""
    if stride != hop:
        reached = min(frames, math.ceil(len(features) * stride / hop))
        rows = torch.arange(reached, device=features.device) * hop // stride
        features = features.index_select(0, rows)
    if len(features) >= frames:
        return features[:frames]
    return torch.cat([features, features.new_zeros(frames - len(features), *features.shape[1:])])


class _Reversal(torch.autograd.Function):
    """A reordering that undoes itself, so that its gradient is a copy too, not a scatter."""

    @staticmethod
    def forward(context: Any, values: Tensor, rows: Tensor) -> Tensor:
        context.rows = rows
        return values.flatten(0, 1).index_select(0, rows).view(values.shape)

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor, None]:
        return _Reversal.forward(context, gradients[0], context.rows), None


def _reverser(padded: Tensor, lengths: Tensor | None) -> Callable[[Tensor], Tensor]:
    """Reverses each sequence within its own length, leaving the padding at the end."""
    if lengths is None:
        return lambda values: values.flip(0)
    time = torch.arange(len(padded))[:, None]
    mirrored = torch.where(time < lengths, lengths - 1 - time, time)
    rows = (mirrored * len(lengths) + torch.arange(len(lengths))).flatten().to(padded.device)
    reorder: Callable[[Tensor, Tensor], Tensor] = _Reversal.apply
    return lambda values: reorder(values, rows)


class Blstm(nn.Module):
    """Equal to a packed bidirectional LSTM on every real frame; padded frames hold junk.

    Packed sequences miss the CPU's fused kernel, and a padded bidirectional LSTM would read the
    padding first on its way back. So each direction is an LSTM of its own.
    """

    def __init__(self, width: int, hidden: int, layers: int, dropout: float) -> None:
        super().__init__()
        widths = [width] + [2 * hidden] * (layers - 1)
        self.onward = nn.ModuleList(nn.LSTM(each, hidden) for each in widths)
        self.reverse = nn.ModuleList(nn.LSTM(each, hidden) for each in widths)
        self.dropout = dropout

    def forward(self, values: Tensor, lengths: Tensor | None, drop: Dropout | None) -> Tensor:
        mirror = _reverser(values, lengths)
        for onward, reverse in zip(self.onward, self.reverse, strict=True):
            values = torch.cat([onward(values)[0], mirror(reverse(mirror(values))[0])], dim=-1)
            if drop:
                values = drop(values, self.dropout)
        return values


class AsrHead(nn.Module):
    """Gives logits, [frames, utterances, symbols]."""

    def __init__(self, width: int, symbols: int = SYMBOLS, *, full: bool = False) -> None:
        super().__init__()
        hidden, layers = (1024, 2) if full else (256, 3)
        self.projector = nn.Linear(width, hidden)
        self.blstm = Blstm(hidden, hidden, layers, dropout=0.2)
        self.output = nn.Linear(2 * hidden, symbols)
        self.full = full

    def forward(
        self, features: Tensor, lengths: Tensor | None = None, drop: Dropout | None = None
    ) -> Tensor:
        logits: Tensor = self.output(self.blstm(self.projector(features), lengths, drop))
        return logits


class SidHead(nn.Module):
    """Gives logits, [utterances, speakers]. Only full SUPERB projects every frame."""

    def __init__(
        self, width: int, speakers: int = VOXCELEB_SPEAKERS, *, full: bool = False
    ) -> None:
        super().__init__()
        self.projector = nn.Linear(width, 256)
        self.output = nn.Linear(256, speakers)
        self.pools_first = not full

    def forward(self, features: Tensor) -> Tensor:
        if self.pools_first:
            features = features.mean(0, keepdim=True)
        logits: Tensor = self.output(self.projector(features).mean(0))
        return logits


class MaskHead(nn.Module):
    """Gives masks, [frames, utterances, sources, bins]."""

    def __init__(self, width: int, sources: int, bins: int, *, full: bool = False) -> None:
        super().__init__()
        hidden, dropout = (896, 0.5) if full else (256, 0.1)
        self.blstm = Blstm(width, hidden, 3, dropout)
        # The protocol's one linear layer per source, side by side.
        self.output = nn.Linear(2 * hidden, sources * bins)
        self.activation = nn.ReLU() if full else nn.Sigmoid()
        self.sources = sources
        self.full = full

    def forward(
        self, features: Tensor, lengths: Tensor | None = None, drop: Dropout | None = None
    ) -> Tensor:
        masks = self.activation(self.output(self.blstm(features, lengths, drop)))
        return torch.unflatten(masks, -1, (self.sources, -1))


def build_head(task: str, width: int, *, stride: int, full: bool = False) -> nn.Module:
    """For one of the paper's four tasks: its head, or with `full` the SUPERB leaderboard's."""
    if task == "asr":
        return AsrHead(width, full=full)
    if task == "sid":
        return SidHead(width, full=full)
    return MaskHead(width, _SOURCES[task], framing(task, stride, full=full).bins, full=full)


def run_head(task: str, head: nn.Module, features: Tensor, *, samples: int, stride: int) -> Tensor:
    """Feed one utterance's mixed features, [1, frames, width], as the probe does."""
    features = features.transpose(0, 1)
    if isinstance(head, AsrHead) and not head.full:
        features = repeat_frames(features, stride=stride)
    if isinstance(head, MaskHead):
        stft = framing(task, stride, full=head.full)
        features = fit_frames(features, stride=stride, hop=stft.hop, frames=stft.frames(samples))
    output: Tensor = head(features)
    return output
