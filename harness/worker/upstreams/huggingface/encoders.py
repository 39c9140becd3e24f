"""One row for each model type of transformers that loads without an adapter."""

from dataclasses import dataclass

from harness.worker.upstreams.huggingface import front_ends, spectral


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
    # If that output has another frame rate, it is the last block's own.
    ends_at_last_block: bool = False
    # Of waveform normalisation: transformers' own, unless the weights also come in fairseq's form.
    epsilon: float = 1e-7


def _from_fairseq(class_name: str, held_as: str) -> Encoder:
    return Encoder(class_name, held_as, epsilon=1e-5)


# In the files of save_pretrained, Mimi's parts lie side by side, and `encoder` is only the first.
_MIMI_IN_MEMORY = r"encoder(?=\.(encoder_|downsample))"

ENCODERS = {
    "audio-spectrogram-transformer": Encoder(
        "ASTModel", "audio_spectrogram_transformer", spectral.Patches, "layers"
    ),
    "dac": Encoder("DacEncoder", "encoder", front_ends.Dac, None),
    "data2vec-audio": _from_fairseq("Data2VecAudioModel", "data2vec_audio"),
    "encodec": Encoder("EncodecEncoder", "encoder", front_ends.Codec, None),
    "hubert": _from_fairseq("HubertModel", "hubert"),
    "mimi": Encoder(
        "MimiEncoderModel", _MIMI_IN_MEMORY, front_ends.Codec, "encoder_transformer.layers"
    ),
    "moonshine": Encoder("MoonshineEncoder", "encoder", blocks="layers"),
    "parakeet_encoder": Encoder("ParakeetEncoder", "encoder", spectral.Parakeet, "layers"),
    "qwen2_audio_encoder": Encoder(
        "Qwen2AudioEncoder", "audio_tower", spectral.Qwen2Audio, "layers", ends_at_last_block=True
    ),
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

# Types whose configuration holds that of an encoder above, and under which key.
AROUND_AN_ENCODER = {
    "parakeet_ctc": "encoder_config",
    "parakeet_rnnt": "encoder_config",
    "parakeet_tdt": "encoder_config",
    "qwen2_audio": "audio_config",
    "voxtral": "audio_config",
}

MODEL_TYPES = sorted([*ENCODERS, *AROUND_AN_ENCODER])
