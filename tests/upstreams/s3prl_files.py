"""Writes checkpoints in s3prl's formats and runs its own upstreams. Runs in s3prl's interpreter."""

from argparse import Namespace
from importlib import import_module
from pathlib import Path
from types import SimpleNamespace

import torch

from tests.upstreams.fairseq_files import TINY
from tests.upstreams.models import unsettle


def own_states(upstream, path, waveform):
    """What s3prl's loader and wrapper make of a file that the test itself wrote."""
    with torch.serialization.safe_globals([Namespace]):
        expert = import_module(f"s3prl.upstream.{upstream}.expert").UpstreamExpert(str(path)).eval()
    with torch.no_grad():
        return torch.cat(list(expert([waveform[0]])["hidden_states"]))


def own_fbank(name, waveform):
    folder = Path(import_module("s3prl.upstream.baseline").__file__).parent
    return own_states("baseline", folder / f"{name}.yaml", waveform)


def write(path, upstream, **changes):
    torch.save(globals()[f"_{upstream}"](**changes), path)


def _hubert():
    from s3prl.upstream.hubert.hubert_model import HubertConfig, HubertModel

    settings, labels = {**TINY, "label_rate": 50}, [list("abcdefg")]
    model = HubertModel(HubertConfig(**settings), SimpleNamespace(sample_rate=16000), labels)
    return {**_converted("hubert", settings, model), "dictionaries_symbols": labels}


def _data2vec():
    from s3prl.upstream.data2vec.data2vec_model import Data2VecAudioConfig, Data2VecAudioModel

    settings = {**TINY, "pos_conv_depth": 3, "extractor_mode": "layer_norm"}
    model = Data2VecAudioModel(Data2VecAudioConfig(**settings))
    model.remove_pretraining_modules()
    contents = _converted("data2vec_audio", settings, model)
    contents["model_weight"]["_ema"] = {"layer_norm.weight": torch.ones(32)}
    return contents


def _converted(name, settings, model):
    return {
        "task_cfg": {"normalize": True, "sample_rate": 16000},
        "model_cfg": {"_name": name, **settings},
        "model_weight": unsettle(model).state_dict(),
    }


def _distiller():
    from s3prl.upstream.distiller.model import DistillerConfig, DistillerModel

    settings = {**TINY, "n_tasks": 3, "pred_layer_id": [4, 8, 12], "final_dim": 32}
    settings["extractor_conv_feature_layers"] = settings.pop("conv_feature_layers")
    model = unsettle(DistillerModel(DistillerConfig(settings)))
    return {"Config": {"distiller": settings}, "Distiller": model.state_dict(), "Args": Namespace()}


def _cpc():
    from s3prl.upstream.cpc.model import CPCAR, CPCEncoder, CPCModel

    model = unsettle(CPCModel(CPCEncoder(16), CPCAR(16, 16, False, 1, mode="LSTM")))
    settings = {"hiddenEncoder": 16, "hiddenGar": 16, "samplingType": "sequential"}
    return {"config": settings, "weights": model.state_dict()}


def _mockingjay(pre_layer_norm=False):
    from s3prl.upstream.mockingjay.model import TransformerConfig, TransformerModel

    transformer = {
        "hidden_size": 16,
        "num_hidden_layers": 2,
        "num_attention_heads": 2,
        "intermediate_size": 24,
        "hidden_act": "gelu",
        "hidden_dropout_prob": 0.1,
        "attention_probs_dropout_prob": 0.1,
        "initializer_range": 0.02,
        "layer_norm_eps": "1e-12",
        "share_layer": False,
        "pre_layer_norm": pre_layer_norm,
    }
    features = {"feat_type": "mel", "channel": 0, "log": True, "delta": 0, "cmvn": True}
    audio = {"target_level": -25, "n_mels": 40, "input": features}
    model = unsettle(TransformerModel(TransformerConfig(transformer), 40))
    return {
        "Transformer": model.state_dict(),
        "SpecHead": torch.nn.Linear(16, 40).state_dict(),
        "Config": {"runner": {}},
        "Upstream_Config": {
            "transformer": transformer,
            "task": {"sequence_length": 15},
            "audio": audio,
        },
    }


def _decoar2():
    from s3prl.upstream.decoar2.decoar2 import Decoar2

    return {"model": {**Decoar2().half().state_dict(), "decoder.weight": torch.ones(80, 768)}}
