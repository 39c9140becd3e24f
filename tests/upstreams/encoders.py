"""A small model of each type, and its states as transformers alone gives them."""

import json
from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass, field

import torch
import transformers
from torchaudio.functional import resample

from harness.contract.model import ModelSpec
from harness.models.checkpoints import local_checkpoint
from tests.upstreams.checkpoints import PRE_NORM, TINY


def hidden_states(encoder, inputs):
    return encoder(**inputs, output_hidden_states=True).hidden_states


def where_audio_is(encoder, inputs):
    frames = inputs["attention_mask"].sum()
    return [state[:, :frames] for state in hidden_states(encoder, inputs)]


def parakeet_states(encoder, inputs):
    output = encoder(**inputs, output_hidden_states=True)
    return [state[:, : output.attention_mask.sum()] for state in output.hidden_states]


def seamless_states(encoder, inputs):
    """The library's last state is the length adaptor's. Ours is the conformer's, normalised."""
    with outputs_of(encoder.encoder) as last:
        states = where_audio_is(encoder, inputs)
    return [*states[:-1], last.output[:, : states[0].shape[1]]]


def normalised_last(norm):
    def read(encoder, inputs):
        *states, last = hidden_states(encoder, inputs)
        return [*states, encoder.get_submodule(norm)(last)]

    return read


def ast_states(encoder, inputs):
    rows, columns = encoder.embeddings.get_shape(encoder.config)
    states = normalised_last("layernorm")(encoder, inputs)
    return [state[:, 2:].reshape(1, rows, columns, -1).mean(1) for state in states]


def tower_states(encoder, inputs):
    return hidden_states(encoder, {"input_features": inputs["input_features"]})


def qwen_states(model, inputs):
    """Through the whole model, which is what makes the encoder's mask."""
    tower, mask = model.audio_tower, inputs["attention_mask"]
    frames, tokens = tower._get_feat_extract_output_lengths(mask.sum())
    text = torch.full((1, tokens), model.config.audio_token_id)
    with outputs_of(tower.layers[0]) as first, outputs_of(tower.layers[1]) as second:
        model(text, inputs["input_features"], feature_attention_mask=mask)
    return [state[:, :frames] for state in (first.input, first.output, second.output)]


def around_blocks(path, run):
    """What goes into two blocks and comes out of them, while `run` calls the library."""

    def read(model, inputs):
        blocks = model.get_submodule(path)
        with outputs_of(blocks[0]) as first, outputs_of(blocks[1]) as second:
            run(model, inputs)
        last = second.output[0] if isinstance(second.output, tuple) else second.output
        return [state.view(1, -1, state.shape[-1]) for state in (first.input, second.input, last)]

    return read


def qwen3_asr_states(encoder, inputs):
    given = {"input_features": inputs["input_features"]}
    given["input_features_mask"] = inputs["attention_mask"]
    return [state[None] for state in normalised_last("ln_post")(encoder, given)]


omni_states = around_blocks(
    "audio_tower.layers",
    lambda model, given: model.get_audio_features(given["input_features"], given["attention_mask"]),
)
granite_states = around_blocks("layers", lambda encoder, given: encoder(given["input_features"]))
gemma3n_states = around_blocks(
    "conformer",
    lambda encoder, given: encoder(given["input_features"], ~given["input_features_mask"]),
)


def gemma4_states(encoder, inputs):
    given = inputs["input_features"], inputs["input_features_mask"]
    frames = encoder(*given).attention_mask.sum()
    states = around_blocks("layers", lambda *_: encoder(*given))(encoder, inputs)
    return [state[:, :frames] for state in states]


def codec_states(model, inputs):
    with outputs_of(model.encoder) as encoder:
        model.encode(inputs["input_values"])
    return [encoder.output.mT]


class outputs_of:  # noqa: N801
    def __init__(self, module):
        self.hook = module.register_forward_hook(self.keep)

    def keep(self, _module, inputs, output):
        self.input, self.output = inputs[0], output

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.hook.remove()


@dataclass(frozen=True)
class Case:
    class_name: str
    settings: dict
    # The module that `read` is given.
    encoder: str = ""
    extractor: str = "Wav2Vec2"
    read: Callable = hidden_states
    extractor_settings: dict = field(default_factory=dict)
    call: dict = field(default_factory=dict)

    def config(self):
        return getattr(transformers, self.class_name).config_class(**deepcopy(self.settings))

    def save(self, folder, **options):
        torch.manual_seed(0)
        model = getattr(transformers, self.class_name)(self.config())
        for name, tensor in model.state_dict().items():
            if tensor.is_floating_point():
                tensor += 0.1 * (torch.rand if "running" in name else torch.randn)(tensor.shape)
        model.save_pretrained(folder, **options)
        if self.class_name.startswith("Qwen2_5Omni"):  # transformers insists on its voices.
            torch.save({}, folder / "spk_dict.pt")
        self.extractor_class(**self.extractor_settings).save_pretrained(folder)
        return folder

    @property
    def extractor_class(self):
        return getattr(transformers, f"{self.extractor}FeatureExtractor")

    def load(self, folder):
        return getattr(transformers, self.class_name).from_pretrained(folder).eval()

    @torch.no_grad()
    def states(self, folder, waveform, model=None):
        extractor = self.extractor_class.from_pretrained(folder)
        rate = extractor.sampling_rate
        audio = resample(waveform[0], 16000, rate).numpy()
        torch.manual_seed(0)
        if self.extractor == "GraniteSpeech":
            inputs = extractor([audio])
        else:
            inputs = extractor([audio], sampling_rate=rate, return_tensors="pt", **self.call)
        encoder = (model or self.load(folder)).get_submodule(self.encoder)
        return torch.cat(list(self.read(encoder, dict(inputs))))


BLOCKS = {
    "hidden_size": 32,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "intermediate_size": 48,
}
# Windows of 4 s, to keep the tests quick.
WINDOW = {"max_source_positions": 200}
WHISPER = {"d_model": 16, "encoder_layers": 2, "encoder_attention_heads": 2, "encoder_ffn_dim": 32}
DECODER = {"decoder_layers": 2, "decoder_attention_heads": 2, "decoder_ffn_dim": 32}
TOKENS = {"vocab_size": 9, "pad_token_id": 0, "bos_token_id": 1, "eos_token_id": 2}
TEXT = {**BLOCKS, **TOKENS, "num_key_value_heads": 4}
SEW = {**TINY, "conv_stride": [5, 2, 2, 2, 2, 2, 2], "conv_kernel": [10, 3, 3, 3, 3, 2, 2]}
SEAMLESS = {
    **DECODER,
    **TOKENS,
    "hidden_size": 32,
    "speech_encoder_layers": 2,
    "speech_encoder_attention_heads": 4,
    "speech_encoder_intermediate_size": 48,
}
PARAKEET = {**BLOCKS, "subsampling_conv_channels": 8, "initializer_range": 0.2}
CODEC = {"num_filters": 4, "hidden_size": 16, "codebook_size": 16}
MIMI = {**CODEC, "num_hidden_layers": 2, "intermediate_size": 32, "upsample_groups": 16}
MIMI |= {"num_attention_heads": 2, "num_key_value_heads": 2, "num_quantizers": 2}
DAC = {"encoder_hidden_size": 2, "decoder_hidden_size": 16, "n_codebooks": 1}

MOONSHINE = {**BLOCKS, "num_key_value_heads": 4, "sliding_windows": [[16, 4], [8, 0]]}
NEMOTRON = {**PARAKEET, "sliding_window": 7, "default_num_lookahead_tokens": 2}
GRANITE = {"num_layers": 2, "hidden_dim": 32, "num_heads": 4, "context_size": 24}
GRANITE_AROUND = {
    "text_config": TEXT,
    "projector_config": {**BLOCKS, "encoder_hidden_size": 32},
}
QWEN3 = {**WHISPER, "downsample_hidden_size": 4, "n_window_infer": 200}
VISION = {"depth": 1, "hidden_size": 16, "intermediate_size": 16, "num_heads": 2}
EXPERTS = {"num_experts": 2, "num_experts_per_tok": 1, "moe_intermediate_size": 8}
MEL_128 = {"feature_size": 128, "return_attention_mask": True}
WHOLE = {"padding": True, "truncation": False, "return_attention_mask": True}

CASES = {
    "audio-spectrogram-transformer": Case(
        "ASTForAudioClassification",
        {**BLOCKS, "num_mel_bins": 40, "max_length": 300},
        "audio_spectrogram_transformer",
        "AST",
        ast_states,
        {"num_mel_bins": 40, "max_length": 300, "mean": -6.8, "std": 5.5},
    ),
    "canary": Case(
        "CanaryForConditionalGeneration",
        {
            "encoder_config": PARAKEET | {"num_mel_bins": 128},
            "decoder_config": BLOCKS | {"num_key_value_heads": 4},
        },
        "model.encoder",
        "Parakeet",
        parakeet_states,
        {"feature_size": 128},
    ),
    "dac": Case(
        "DacModel",
        {**DAC, "sampling_rate": 44100},
        "",
        "Dac",
        codec_states,
        {"sampling_rate": 44100},
    ),
    "encodec": Case("EncodecModel", {**CODEC, "normalize": True}, "", "Encodec", codec_states),
    "gemma3n_audio": Case(
        "Gemma3nAudioEncoder",
        {"hidden_size": 32, "conf_num_hidden_layers": 2, "sscp_conv_channel_size": [4, 4]},
        "",
        "Gemma3nAudio",
        gemma3n_states,
    ),
    "gemma4": Case(
        "Gemma4ForConditionalGeneration",
        {
            "audio_config": {"hidden_size": 32, "num_hidden_layers": 2, "output_proj_dims": 8}
            | {"subsampling_conv_channels": [16, 4]},
            "text_config": TEXT | {"vocab_size_per_layer_input": 9},
        },
        "model.audio_tower",
        "Gemma4Audio",
        gemma4_states,
        {"feature_size": 16, "preemphasis": 0.9, "preemphasis_htk_flavor": False}
        | {"per_bin_mean": [-2.0] * 16, "per_bin_stddev": [2.0] * 16},
    ),
    "granite_speech": Case(
        "GraniteSpeechForConditionalGeneration",
        {"encoder_config": GRANITE, **GRANITE_AROUND, "has_lora_adapter": False},
        "model.encoder",
        "GraniteSpeech",
        granite_states,
    ),
    "granite_speech_plus_encoder": Case(
        "GraniteSpeechPlusCTCEncoder",
        GRANITE | {"cat_hidden_layers": [1]},
        "",
        "GraniteSpeech",
        granite_states,
    ),
    "mimi": Case("MimiModel", {**MIMI, "sliding_window": 20}, "encoder", "Encodec"),
    "moonshine": Case(
        "MoonshineForConditionalGeneration",
        {**TOKENS, "hidden_size": 40, "intermediate_size": 48, "pad_head_dim_to_multiple_of": 8}
        | {"encoder_num_hidden_layers": 2, "encoder_num_attention_heads": 2},
        "model.encoder",
        extractor_settings={"do_normalize": False},
    ),
    "moonshine_streaming": Case(
        "MoonshineStreamingForConditionalGeneration",
        {"encoder_config": MOONSHINE, **TEXT},
        "model.encoder",
        extractor_settings={"do_normalize": False, "return_attention_mask": True},
        call={"padding": True, "pad_to_multiple_of": 80},
    ),
    "nemotron_asr_streaming": Case(
        "NemotronAsrStreamingForRNNT",
        {"encoder_config": NEMOTRON, "decoder_hidden_size": 8},
        "encoder",
        "NemotronAsrStreaming",
        parakeet_states,
        {"mel_filters_dtype": "bfloat16"},
    ),
    "omniasr_ctc": Case(
        "OmniASRForCTC",
        {"audio_config": BLOCKS | {"conv_dim": [8] * 7}, "vocab_size": 9},
        "model.audio_tower",
        "OmniASR",
    ),
    "parakeet_ctc": Case(
        "ParakeetForCTC", {"encoder_config": PARAKEET}, "encoder", "Parakeet", parakeet_states
    ),
    "parakeet_encoder": Case(
        "ParakeetEncoder",
        {**PARAKEET, "num_mel_bins": 128},
        "",
        "Parakeet",
        parakeet_states,
        {"feature_size": 128, "preemphasis": None, "win_length": 320},
    ),
    **{
        f"parakeet_{kind.lower()}": Case(
            f"ParakeetFor{kind}",
            {"encoder_config": PARAKEET, "decoder_hidden_size": 8},
            "encoder",
            "Parakeet",
            parakeet_states,
        )
        for kind in ("RNNT", "TDT")
    },
    "qwen2_5_omni": Case(
        "Qwen2_5OmniForConditionalGeneration",
        {
            "thinker_config": {
                "audio_config": WHISPER | {"n_window": 30, "output_dim": 32},
                "vision_config": VISION,
                "text_config": TEXT,
            },
            "enable_audio_output": False,
        },
        "thinker.model",
        "Whisper",
        omni_states,
        MEL_128 | {"chunk_length": 4},
        {"return_attention_mask": True},
    ),
    "qwen3_asr": Case(
        "Qwen3ASRForConditionalGeneration",
        {"audio_config": QWEN3, "text_config": TEXT},
        "model.audio_tower",
        "Qwen3ASR",
        qwen3_asr_states,
        call=WHOLE,
    ),
    "qwen3_omni_moe_thinker": Case(
        "Qwen3OmniMoeThinkerForConditionalGeneration",
        {"audio_config": QWEN3, "vision_config": VISION, "text_config": TEXT | EXPERTS},
        "model",
        "Whisper",
        omni_states,
        MEL_128,
        WHOLE,
    ),
    "qwen2_audio": Case(
        "Qwen2AudioForConditionalGeneration",
        {"audio_config": WHISPER | WINDOW, "text_config": TEXT, "audio_token_index": 8},
        "model",
        "Whisper",
        qwen_states,
        {"feature_size": 128, "chunk_length": 4, "return_attention_mask": True},
        {"return_attention_mask": True},
    ),
    "seamless_m4t": Case(
        "SeamlessM4TForSpeechToText", SEAMLESS, "speech_encoder", "SeamlessM4T", seamless_states
    ),
    "seamless_m4t_v2": Case(
        "SeamlessM4Tv2ForSpeechToText", SEAMLESS, "speech_encoder", "SeamlessM4T", seamless_states
    ),
    "sew": Case("SEWForCTC", SEW | {"feat_extract_norm": "layer", "conv_bias": True}, "sew"),
    "sew-d": Case("SEWDModel", SEW),
    "speech-encoder-decoder": Case(
        "SpeechEncoderDecoderModel",
        {
            "encoder": {"model_type": "hubert", **TINY, "architectures": ["HubertForCTC"]},
            "decoder": {"model_type": "bert", **BLOCKS, **TOKENS}
            | {"is_decoder": True, "add_cross_attention": True},
        },
        "encoder",
        extractor_settings={"do_normalize": False},
    ),
    "speecht5": Case(
        "SpeechT5ForSpeechToText",
        {**TINY, **DECODER, "encoder_layers": 2, "encoder_attention_heads": 4},
        "speecht5.encoder",
        "SpeechT5",
    ),
    "voxtral": Case(
        "VoxtralForConditionalGeneration",
        {"audio_config": BLOCKS | WINDOW, "text_config": TEXT},
        "model.audio_tower",
        "Whisper",
        tower_states,
        {"feature_size": 128, "chunk_length": 4},
    ),
    "wav2vec2": Case(
        "Wav2Vec2ForCTC",
        TINY | PRE_NORM,
        "wav2vec2",
        read=normalised_last("encoder.layer_norm"),
        extractor_settings={"do_normalize": False, "sampling_rate": 8000},
    ),
    "wav2vec2-bert": Case(
        "Wav2Vec2BertForCTC",
        {**BLOCKS, "vocab_size": 9, "add_adapter": True},
        "wav2vec2_bert",
        "SeamlessM4T",
        where_audio_is,
    ),
    "whisper": Case(
        "WhisperForConditionalGeneration",
        {**WHISPER, **DECODER, **TOKENS, **WINDOW},
        "model.encoder",
        "Whisper",
        tower_states,
        {"chunk_length": 2, "hop_length": 80, "n_fft": 512, "dither": 1e-3, "padding_value": 0.1},
    ),
}


def as_given(folder, store=None, **fields):
    """The spec that the host makes of a folder."""
    checkpoint = local_checkpoint(folder, store=store)
    return ModelSpec(family="transformers", checkpoint=checkpoint, **fields)


def edit(file, **changes):
    file.write_text(json.dumps(json.loads(file.read_text()) | changes))
