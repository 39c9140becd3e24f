"""Structurally pruned models in DPHuBERT's format: torchaudio's classes, sized block by block."""

import inspect

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torchaudio.models import wav2vec2_model
from torchaudio.models.wav2vec2.components import FeedForward, SelfAttention
from torchaudio.models.wav2vec2.wavlm_attention import WavLMSelfAttention

from harness.worker.upstreams.blueprint import Settings
from harness.worker.upstreams.upstream import LibraryModel


def is_pruned(settings: Settings) -> bool:
    return isinstance(settings.get("encoder_ff_interm_features"), list)


def build_pruned(settings: Settings) -> LibraryModel:
    even = {
        "aux_num_out": None,
        **settings,
        "encoder_num_heads": 1,
        "encoder_ff_interm_features": 1,
    }
    model = wav2vec2_model(
        **{key: even[key] for key in inspect.signature(wav2vec2_model).parameters}
    )
    width = settings["encoder_embed_dim"]
    for index, block in enumerate(model.encoder.transformer.layers):
        has_attention = settings["encoder_use_attention"][index]
        block.attention = _attention(settings, index) if has_attention else _NoAttention()
        block.feed_forward = (
            FeedForward(width, settings["encoder_ff_interm_features"][index], 0.0, 0.0)
            if settings["encoder_use_feed_forward"][index]
            else _NoFeedForward()
        )
    # Pruning leaves the last convolution's soft channel mask under this name.
    channels = settings["extractor_conv_layer_config"][-1][0]
    model.feature_extractor.dummy_weight = nn.Parameter(torch.ones(channels))
    model.feature_extractor.register_forward_hook(
        lambda extractor, _, output: (output[0] * extractor.dummy_weight, output[1])
    )
    return model


def _attention(settings: Settings, index: int) -> LibraryModel:
    width = settings["encoder_embed_dim"]
    if "encoder_remaining_heads" in settings:
        return _PrunedWavLmAttention(settings, index)
    attention = SelfAttention(width, 1)
    attention.num_heads = settings["encoder_num_heads"][index]
    attention.head_dim = settings["encoder_head_dim"]
    _add_projections(attention, width, attention.num_heads * attention.head_dim)
    return attention


def _add_projections(attention: nn.Module, width: int, inner: int) -> None:
    for name in ("q_proj", "k_proj", "v_proj"):
        attention.add_module(name, nn.Linear(width, inner))
    attention.add_module("out_proj", nn.Linear(inner, width))


class _NoAttention(nn.Module):
    def forward(
        self, x: Tensor, position_bias: Tensor | None, **_masks: None
    ) -> tuple[Tensor, Tensor | None]:
        return torch.zeros_like(x), position_bias


class _NoFeedForward(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        return torch.zeros_like(x)


class _PrunedWavLmAttention(WavLMSelfAttention):  # type: ignore[misc]
    """The position bias and its gate keep every head; only the remaining heads attend."""

    def __init__(self, settings: Settings, index: int) -> None:
        super().__init__(
            settings["encoder_embed_dim"],
            settings["encoder_total_num_heads"][index],
            has_relative_attention_bias=index == 0,
            num_buckets=settings["encoder_num_buckets"],
            max_distance=settings["encoder_max_distance"],
        )
        del self.attention
        self.remaining = list(settings["encoder_remaining_heads"][index])
        _add_projections(self, self.embed_dim, len(self.remaining) * self.head_dim)

    def forward(
        self, x: Tensor, position_bias: Tensor | None, **_masks: None
    ) -> tuple[Tensor, Tensor | None]:
        if self.rel_attn_embed is not None:
            position_bias = self.compute_bias(x.shape[1], x.shape[1])
        bias = None if position_bias is None else (self._gate(x) * position_bias)[:, self.remaining]
        heads = (self._by_head(project(x)) for project in (self.q_proj, self.k_proj, self.v_proj))
        query, key, value = heads
        attended = F.scaled_dot_product_attention(query, key, value, attn_mask=bias)
        return self.out_proj(attended.transpose(1, 2).flatten(2)), position_bias

    def _by_head(self, x: Tensor) -> Tensor:
        return x.view(*x.shape[:2], -1, self.head_dim).transpose(1, 2)

    def _gate(self, x: Tensor) -> Tensor:
        sums = self.gru_rel_pos_linear(self._by_head(x)).unflatten(-1, (2, 4)).sum(-1)
        update, reset = sums.sigmoid().chunk(2, dim=-1)
        gate: Tensor = update * (reset * self.gru_rel_pos_const - 1) + 2
        return gate
