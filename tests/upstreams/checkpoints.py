"""Writes a transformers wav2vec 2.0 or WavLM in each family's own checkpoint format."""

import re

import torch
import transformers
from torchaudio.models.wav2vec2.utils import import_huggingface_model

from tests.upstreams.models import unsettle

TINY = {
    "hidden_size": 32,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "intermediate_size": 48,
    "conv_dim": [16] * 7,
    "num_conv_pos_embeddings": 16,
    "num_conv_pos_embedding_groups": 4,
}
PRE_NORM = {"do_stable_layer_norm": True, "feat_extract_norm": "layer", "conv_bias": True}

_FAIRSEQ_NAMES = {
    r"conv_layers\.(\d)\.conv": r"conv_layers.\1.0",
    r"feature_projection\.layer_norm": "layer_norm",
    r"feature_projection\.projection": "post_extract_proj",
    r"pos_conv_embed\.conv": "pos_conv.0",
    r"parametrizations\.weight\.original0": "weight_g",
    r"parametrizations\.weight\.original1": "weight_v",
    r"(encoder\.layers\.\d+)\.layer_norm": r"\1.self_attn_layer_norm",
    r"\.attention\.": ".self_attn.",
    r"feed_forward\.intermediate_dense": "fc1",
    r"feed_forward\.output_dense": "fc2",
    "masked_spec_embed": "mask_emb",
    "gru_rel_pos_linear": "grep_linear",
    "gru_rel_pos_const": "grep_a",
    "rel_attn_embed": "relative_attention_bias",
}


def tiny_model(class_name="Wav2Vec2Model", **settings):
    model_class = getattr(transformers, class_name)
    return unsettle(model_class(model_class.config_class(**{**TINY, **settings})))


def save_transformers(model, folder, normalize=False, **options):
    model.save_pretrained(folder, **options)
    if normalize is not None:
        transformers.Wav2Vec2FeatureExtractor(do_normalize=normalize).save_pretrained(folder)
    return folder


def save_fairseq(model, path, normalize=False):
    settings = {"_name": "wav2vec2", **_fairseq_settings(model.config)}
    config = {"model": settings, "task": {"_name": "audio_pretraining", "normalize": normalize}}
    torch.save({"args": None, "cfg": config, "model": _with_pre_training_head(model)}, path)
    return path


def save_s3prl(model, path, normalize=False):
    settings = _fairseq_settings(model.config)
    if model.config.model_type == "wavlm":
        settings |= {
            "relative_position_embedding": True,
            "gru_rel_pos": True,
            "num_buckets": model.config.num_buckets,
            "max_distance": model.config.max_bucket_distance,
            "normalize": normalize,
        }
        contents = {"cfg": settings, "model": _fairseq_tensors(model)}
    else:
        contents = {
            "task_cfg": {"normalize": normalize},
            "model_cfg": {"_name": "wav2vec2", **settings},
            "model_weight": _with_pre_training_head(model),
        }
    torch.save(contents, path)
    return path


def save_torchaudio(model, path, normalize=False):
    config = {**torchaudio_settings(model.config), "normalize_waveform": normalize}
    torch.save({"config": config, "state_dict": import_huggingface_model(model).state_dict()}, path)
    return path


def save_lightning(tensors, path, **hyperparameters):
    """As a LightningModule saves them, with the model as `net` and a head of its own."""
    state = {f"net.{name}": tensor for name, tensor in tensors.items()}
    contents = {
        "epoch": 3,
        "pytorch-lightning_version": "2.5.0",
        "state_dict": {**state, "classifier.weight": torch.ones(5, 32)},
        "hyper_parameters": {"lr": 0.1, **hyperparameters},
    }
    torch.save(contents, path)
    return path


def torchaudio_settings(config):
    from torchaudio.models.wav2vec2.utils import import_huggingface as importer

    is_wavlm = config.model_type == "wavlm"
    settings = importer._get_config_wavlm(config) if is_wavlm else importer._get_config(config)
    return {**settings, "aux_num_out": None}


def _fairseq_settings(config):
    layers = zip(config.conv_dim, config.conv_kernel, config.conv_stride, strict=True)
    return {
        "extractor_mode": "layer_norm" if config.feat_extract_norm == "layer" else "default",
        "conv_feature_layers": " + ".join(f"[{layer}]" for layer in layers),
        "conv_bias": config.conv_bias,
        "layer_norm_first": config.do_stable_layer_norm,
        "encoder_layers": config.num_hidden_layers,
        "encoder_embed_dim": config.hidden_size,
        "encoder_ffn_embed_dim": config.intermediate_size,
        "encoder_attention_heads": config.num_attention_heads,
        "conv_pos": config.num_conv_pos_embeddings,
        "conv_pos_groups": config.num_conv_pos_embedding_groups,
        "final_dim": 8,
        "required_seq_len_multiple": 2,
    }


def _fairseq_tensors(model):
    norm = "2.1" if model.config.feat_extract_norm == "layer" else "2"
    rules = {r"conv_layers\.(\d)\.layer_norm": rf"conv_layers.\1.{norm}", **_FAIRSEQ_NAMES}
    tensors = {}
    for name, tensor in model.state_dict().items():
        for pattern, replacement in rules.items():
            name = re.sub(pattern, replacement, name)
        tensors[name] = tensor
    return tensors


def _with_pre_training_head(model):
    head = torch.nn.ModuleDict(
        {
            "project_q": torch.nn.Linear(model.config.conv_dim[-1], 8),
            "final_proj": torch.nn.Linear(model.config.hidden_size, 8),
        }
    )
    return {**_fairseq_tensors(model), **head.state_dict()}
