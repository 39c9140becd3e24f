"""s3prl's models that read the waveform itself: WavLM, DistilHuBERT and CPC.

Each function takes a checkpoint's settings and tensors, or a manifest's architecture and None.
"""

from torch import Tensor

from harness.errors import InputError
from harness.worker.upstreams.blueprint import USE_AN_ADAPTER, Blueprint, Settings, require_known
from harness.worker.upstreams.conflicts import passed_over
from harness.worker.upstreams.conv_layers import literal_conv_layers
from harness.worker.upstreams.tensors import Tensors
from harness.worker.upstreams.upstream import LibraryModel, tap_encoder
from harness.worker.upstreams.wav2vec_family import BLOCKS, recorded_normalisation


def wavlm(settings: Settings, tensors: Tensors | None) -> Blueprint:
    from s3prl.upstream.wavlm.WavLM import WavLM, WavLMConfig

    if tensors is None:
        require_known(settings, vars(WavLMConfig()).keys() - {"normalize"})
    config = WavLMConfig(settings)
    config.conv_feature_layers = literal_conv_layers(config.conv_feature_layers)
    normalize, remarks = (None, []) if tensors is None else recorded_normalisation([settings])
    return Blueprint(
        lambda: WavLM(config),
        _wavlm_states,
        tensors,
        normalize,
        remarks=remarks + passed_over(settings, vars(WavLMConfig())),
        settings=vars(config),
        blocks=BLOCKS,
    )


def _wavlm_states(model: LibraryModel, waveform: Tensor) -> list[Tensor]:
    with tap_encoder(model.encoder, time_first=True) as states:
        model.extract_features(waveform)
    return states


def distiller(settings: Settings, tensors: Tensors | None) -> Blueprint:
    from s3prl.upstream.distiller.model import DistillerConfig, DistillerModel

    config = DistillerConfig(settings)
    if tensors is None:
        require_known(settings, vars(config))
    if (config.task_emb_type, config.out_layer_type) != ("expand-last", "expand-last"):
        raise InputError(
            "The distilled model does not have DistilHuBERT's 'expand-last' prediction heads.",
            USE_AN_ADAPTER,
        )
    config.extractor_conv_feature_layers = literal_conv_layers(config.extractor_conv_feature_layers)
    return Blueprint(
        lambda: DistillerModel(config),
        _distiller_states,
        tensors,
        normalize=False,
        remarks=passed_over(settings, vars(config)),
        settings=vars(config),
        blocks=BLOCKS,
        trim=lambda model: delattr(model, "output_layer"),
    )


def _distiller_states(model: LibraryModel, waveform: Tensor) -> list[Tensor]:
    """As s3prl gives them: the projected features, each block's output, and each prediction."""
    # The model's own forward needs a padding mask and reads its values, which counting cannot.
    features = model.feature_extractor(waveform).transpose(1, 2)
    if model.post_extract_proj is not None:
        features = model.post_extract_proj(features)
    output, blocks = model.encoder(features, get_hidden=True)
    if not hasattr(model, "output_layer"):  # It was cut to a depth.
        return [features, *blocks]
    predictions = model.output_layer(output).chunk(model.n_tasks, dim=-1)
    return [features, *blocks, *predictions]


def cpc(settings: Settings, tensors: Tensors | None) -> Blueprint:
    from s3prl.upstream.cpc.cpc_default_config import get_default_cpc_config
    from s3prl.upstream.cpc.feature_loader import getAR, getEncoder
    from s3prl.upstream.cpc.model import CPCModel

    config = get_default_cpc_config()
    if tensors is None:
        require_known(settings, vars(config))
    # Under "sequential" sampling, the recurrent state would pass from one utterance to the next.
    vars(config).update(settings, samplingType="uniform")

    def build() -> LibraryModel:
        return CPCModel(getEncoder(config), getAR(config))

    return Blueprint(build, _cpc_states, tensors, normalize=False, settings=vars(config))


def _cpc_states(model: LibraryModel, waveform: Tensor) -> list[Tensor]:
    context, encoded, _ = model(waveform.unsqueeze(1), None)
    return [encoded, context]
