"""One row for each model type of transformers that loads without an adapter."""

from dataclasses import dataclass

from harness.worker.upstreams.huggingface import front_ends, spectral, speech_llms


@dataclass(frozen=True)
class Encoder:
    # The class that is built and run, in the type's modelling module.
    class_name: str
    # A pattern for the attribute that holds it in the models that are built around it.
    held_as: str
    front_end: type[front_ends.FrontEnd] = front_ends.FrontEnd
    # The path of its list of blocks. None: it is no stack, and its output is its only state.
    blocks: str | None = "encoder.layers"
    # The last state is the output of the module that holds the blocks, final norm included.
    # If that output has another frame rate or width, it is the last block's own.
    ends_at_last_block: bool = False
    # Of waveform normalisation: transformers' own, unless the weights also come in fairseq's form.
    epsilon: float = 1e-7


def _from_fairseq(class_name: str, held_as: str) -> Encoder:
    return Encoder(class_name, held_as, epsilon=1e-5)


def _tower(
    class_name: str, front_end: type[front_ends.FrontEnd], blocks: str = "layers"
) -> Encoder:
    """One that goes on after its blocks to fit a language model."""
    return Encoder(class_name, "audio_tower", front_end, blocks, ends_at_last_block=True)


def _granite(class_name: str) -> Encoder:
    return Encoder(class_name, "encoder", speech_llms.Granite, "layers", ends_at_last_block=True)


# In the files of save_pretrained, Mimi's parts lie side by side, and `encoder` is only the first.
_MIMI_IN_MEMORY = r"encoder(?=\.(encoder_|downsample))"

ENCODERS = {
    "audio-spectrogram-transformer": Encoder(
        "ASTModel", "audio_spectrogram_transformer", spectral.Patches, "layers"
    ),
    "dac": Encoder("DacEncoder", "encoder", front_ends.Dac, None),
    "data2vec-audio": _from_fairseq("Data2VecAudioModel", "data2vec_audio"),
    "encodec": Encoder("EncodecEncoder", "encoder", front_ends.Codec, None),
    "gemma3n_audio": _tower("Gemma3nAudioEncoder", speech_llms.Gemma3n, "conformer"),
    "gemma4_audio": _tower("Gemma4AudioModel", speech_llms.Gemma4),
    "granite_speech_encoder": _granite("GraniteSpeechCTCEncoder"),
    "granite_speech_plus_encoder": _granite("GraniteSpeechPlusCTCEncoder"),
    "hubert": _from_fairseq("HubertModel", "hubert"),
    "mimi": Encoder(
        "MimiEncoderModel", _MIMI_IN_MEMORY, front_ends.Codec, "encoder_transformer.layers"
    ),
    "moonshine": Encoder("MoonshineEncoder", "encoder", blocks="layers"),
    "moonshine_streaming_encoder": Encoder(
        "MoonshineStreamingEncoder", "encoder", front_ends.StreamingMoonshine, "layers"
    ),
    "nemotron_asr_streaming_encoder": Encoder(
        "NemotronAsrStreamingEncoder", "encoder", spectral.Nemotron, "layers"
    ),
    "omniasr_audio": Encoder(
        "OmniASRAudioModel", "audio_tower", front_ends.Omnilingual, "layers", epsilon=1e-5
    ),
    "parakeet_encoder": Encoder("ParakeetEncoder", "encoder", spectral.Parakeet, "layers"),
    "qwen2_5_omni_audio_encoder": _tower("Qwen2_5OmniAudioEncoder", speech_llms.Qwen25Omni),
    "qwen2_audio_encoder": _tower("Qwen2AudioEncoder", spectral.Qwen2Audio),
    "qwen3_asr_encoder": Encoder("Qwen3ASREncoder", "audio_tower", speech_llms.Qwen3Asr, "layers"),
    "qwen3_omni_moe_audio_encoder": _tower("Qwen3OmniMoeAudioEncoder", speech_llms.Qwen3Omni),
    "seamless_m4t": Encoder("SeamlessM4TSpeechEncoder", "speech_encoder", spectral.StackedFbank),
    "seamless_m4t_v2": Encoder(
        "SeamlessM4Tv2SpeechEncoder", "speech_encoder", spectral.StackedFbank
    ),
    "sew": Encoder("SEWModel", "sew", ends_at_last_block=True),
    "sew-d": Encoder("SEWDModel", "sew_d", blocks="encoder.encoder.layer"),
    "speecht5": Encoder(
        "SpeechT5EncoderWithSpeechPrenet",
        "encoder",
        front_ends.SpeechT5Waveform,
        "wrapped_encoder.layers",
    ),
    "unispeech": _from_fairseq("UniSpeechModel", "unispeech"),
    "unispeech-sat": _from_fairseq("UniSpeechSatModel", "unispeech_sat"),
    "voxtral_encoder": Encoder("VoxtralEncoder", "audio_tower", spectral.Voxtral, "layers"),
    "wav2vec2": _from_fairseq("Wav2Vec2Model", "wav2vec2"),
    "wav2vec2-bert": Encoder("Wav2Vec2BertModel", "wav2vec2_bert", spectral.StackedFbank),
    "wav2vec2-conformer": _from_fairseq("Wav2Vec2ConformerModel", "wav2vec2_conformer"),
    "wavlm": _from_fairseq("WavLMModel", "wavlm"),
    "whisper": Encoder("WhisperEncoder", "encoder", spectral.Whisper, "layers"),
}

# Types whose configuration holds that of an encoder above, or of another of these, and its key.
AROUND_AN_ENCODER = {
    "canary": "encoder_config",
    "gemma3n": "audio_config",
    "gemma4": "audio_config",
    "granite_speech": "encoder_config",
    "granite_speech_plus": "encoder_config",
    "moonshine_streaming": "encoder_config",
    "nemotron3_5_asr": "encoder_config",
    "nemotron_asr_streaming": "encoder_config",
    "omniasr": "audio_config",
    "omniasr_ctc": "audio_config",
    "parakeet_ctc": "encoder_config",
    "parakeet_rnnt": "encoder_config",
    "parakeet_tdt": "encoder_config",
    "qwen2_5_omni": "thinker_config",
    "qwen2_5_omni_thinker": "audio_config",
    "qwen2_audio": "audio_config",
    "qwen3_asr": "audio_config",
    "qwen3_omni_moe": "thinker_config",
    "qwen3_omni_moe_thinker": "audio_config",
    "speech-encoder-decoder": "encoder",
    "voxtral": "audio_config",
}

MODEL_TYPES = sorted([*ENCODERS, *AROUND_AN_ENCODER])
