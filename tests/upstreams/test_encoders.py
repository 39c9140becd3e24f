"""Every type of the table against transformers and its own feature extractors, on real speech."""

import math
from dataclasses import replace

import pytest
import torch

from harness.contract.audio import Length
from harness.contract.cost import ProfileJob
from harness.contract.model import Checkpoint, ModelSpec
from harness.errors import InputError
from harness.models.targets import read_target
from harness.worker.cost.stage import profile
from harness.worker.extract.kernels import fast_kernels
from harness.worker.upstreams.huggingface.encoders import AROUND_AN_ENCODER, ENCODERS
from harness.worker.upstreams.huggingface.settings import encoder_config, model_config
from harness.worker.upstreams.load import load_upstream
from tests.cost.support import real_count
from tests.upstreams.encoders import CASES, DAC
from tests.upstreams.models import as_input, assert_close, folder_spec, load

# The library's states of these go on past the audio: their samples a frame.
PADDED = {"audio-spectrogram-transformer": 1600, "voxtral": 320, "whisper": 160}
NO_STACK = ("dac", "encodec")


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    root = tmp_path_factory.mktemp("encoders")
    return lambda kind: root / kind if (root / kind).exists() else CASES[kind].save(root / kind)


def test_every_type_is_tested_here_or_with_wav2vec2_s_relatives():
    relatives = {"data2vec-audio", "hubert", "unispeech", "unispeech-sat", "wav2vec2-conformer"}
    tested = {encoder_config(case.config()).model_type for case in CASES.values()}
    assert set(ENCODERS) == {*tested, *relatives, "wavlm"}


@pytest.mark.parametrize("kind", AROUND_AN_ENCODER)
def test_a_model_around_an_encoder_leads_to_it(kind):
    settings = {"model_type": kind, **({"audio_config": {}} if kind == "gemma4" else {})}
    assert encoder_config(model_config(settings)).model_type in ENCODERS


@pytest.mark.parametrize(
    "settings",
    [
        {"model_type": "gemma4"},
        {"model_type": "speech-encoder-decoder", "encoder": {"model_type": "speech_to_text"}},
    ],
)
def test_a_model_around_no_known_encoder_is_refused(settings):
    with pytest.raises(InputError, match="has no speech encoder that the harness knows"):
        load(ModelSpec(family="transformers", architecture=settings))


@pytest.mark.parametrize("kind", CASES)
def test_states_are_those_of_transformers(kind, saved, speech):
    upstream = load_upstream(folder_spec(saved(kind)), weights=True)
    model = CASES[kind].load(saved(kind))
    # Odd and even counts of frames, and a whole number of Parakeet's.
    for clip in (speech[0], speech[1][:, :20_500], speech[1][:, :20_700]):
        expected = CASES[kind].states(saved(kind), clip, model)
        with torch.inference_mode():
            plain = torch.cat(upstream(clip))
        if kind in PADDED:
            assert 0 <= math.ceil(clip.shape[1] / PADDED[kind]) - plain.shape[1] <= 1
            expected = expected[:, : plain.shape[1]]
        assert expected.std(1).mean() > 0.005
        assert_close(plain, expected)
    with fast_kernels(upstream, keep_layout=False), torch.inference_mode():
        assert_close(torch.cat(upstream(clip)), expected)


@pytest.mark.parametrize("kind", CASES)
def test_a_bare_configuration_is_counted_exactly_as_real_passes_are(kind, saved, speech):
    files = {file.name: as_input(file) for file in saved(kind).glob("*config.json")}
    spec = ModelSpec(family="transformers", checkpoint=Checkpoint(folder=files, has_weights=False))
    clips = [speech[0], torch.cat(speech * 2, dim=1)]
    lengths = [Length(id=str(i), samples=c.shape[1], bucket="short") for i, c in enumerate(clips)]
    result = profile(ProfileJob(model=spec, lengths=lengths))
    assert (result.method, result.unknown_operators) == ("shapes", [])

    upstream = load_upstream(folder_spec(saved(kind)), weights=True)
    assert result.params == sum(each.numel() for each in upstream.parameters())
    for clip, counted in zip(clips, result.utterances, strict=True):
        real = real_count(upstream, clip)
        assert (counted.upstream_macs, counted.frames) == (real.macs, real.output[0].shape[1])
        # SE and SS need frames that cover the recording evenly.
        assert abs(counted.frames - clip.shape[1] / result.stride) < 2.5


@pytest.mark.parametrize("kind", CASES)
def test_a_cut_model_gives_the_first_states_of_the_whole_one(kind, saved, speech):
    cut = folder_spec(saved(kind), depth=1)
    if kind in NO_STACK:
        with pytest.raises(InputError, match="not a stack of blocks"):
            load(cut)
    else:
        whole = load(folder_spec(saved(kind)), speech[0])
        assert torch.equal(load(cut, speech[0]).states, whole.states[:2])


def test_ast_s_windows_join_without_a_gap(saved, speech):
    kind, columns = "audio-spectrogram-transformer", 29
    audio = torch.cat(speech * 2, dim=1)
    second = load(folder_spec(saved(kind)), audio).states[:, columns : 2 * columns]
    assert_close(second, CASES[kind].states(saved(kind), audio[:, columns * 1600 :]))


def test_dac_s_padding_is_cut_where_its_extractor_s_hop_is_not_its_stride(tmp_path, speech):
    settings = {**DAC, "downsampling_ratios": [2, 4, 5, 8], "hop_length": 512}
    case, clip = replace(CASES["dac"], settings=settings, extractor_settings={}), speech[0]
    expected = case.states(case.save(tmp_path), clip[:, :16_000])
    assert expected.shape[1] > 50
    assert_close(load(folder_spec(tmp_path), clip[:, :16_000]).states, expected[:, :50])


def test_voxtral_s_windows_are_cut_from_one_spectrogram(saved, speech):
    case, audio = CASES["voxtral"], torch.cat([*speech * 2, 0.01 * speech[0]], dim=1)
    extractor = case.extractor_class.from_pretrained(saved("voxtral"))
    as_its_processor = {"padding": True, "truncation": False, "pad_to_multiple_of": 64_000}
    log_mel = extractor(audio[0].numpy(), return_tensors="pt", **as_its_processor).input_features
    tower = case.load(saved("voxtral")).model.audio_tower
    with torch.no_grad():
        expected = tower(torch.cat(log_mel.split(400, dim=2))).last_hidden_state.flatten(0, 1)
    last = load(folder_spec(saved("voxtral")), audio).states[-1]
    assert_close(last, expected[: math.ceil(audio.shape[1] / 320)])


@pytest.mark.parametrize(
    ("name", "params"),
    [
        ("ast", 86_187_264),
        ("encodec", 7_425_792),
        ("mimi", 38_867_232),
        ("moonshine-tiny", 7_681_248),
        ("parakeet", 1_061_489_664),
        ("w2v-bert", 580_493_120),
        ("whisper-base", 20_590_592),
        ("whisper-small", 88_154_112),
    ],
)
def test_a_bundled_encoder_builds_at_its_documented_size(name, params):
    manifest = read_target(name).manifest
    spec = ModelSpec(family=manifest.family, architecture=manifest.architecture)
    assert sum(each.numel() for each in load_upstream(spec, weights=False).parameters()) == params
