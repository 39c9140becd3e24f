import pickle
import random
import shutil

import numpy as np
import pytest
import soundfile

from harness.errors import InputError, UnreachableError
from harness.results.run import Settings
from harness.store.entries import Store
from harness.suites.prepare import prepare_suite
from harness.suites.recipe import load_suite
from tests.corpora import layouts
from tests.corpora.layouts import read_audio_set, write_audio, write_text


@pytest.fixture(scope="module")
def small(data, tmp_path_factory):
    recipe, corpora = layouts.small_minisuperb(data, tmp_path_factory.mktemp("small"))
    return load_suite(str(recipe)), corpora


@pytest.fixture(scope="module")
def prepare(small, tmp_path_factory):
    store = Store(tmp_path_factory.mktemp("store"))

    def run(task, suite=small[0], **corpora):
        settings = Settings(suite=suite.name, tasks=[task])
        return prepare_suite(store, suite, corpora, settings).tasks[task]

    return run


@pytest.fixture(scope="module")
def prepared(small, tmp_path_factory):
    return prepare_suite(
        Store(tmp_path_factory.mktemp("store")), *small, Settings(suite=small[0].name)
    )


@pytest.fixture
def copies(small, tmp_path):
    return {name: shutil.copytree(path, tmp_path / name) for name, path in small[1].items()}


def ids(examples):
    return [example.id for example in examples]


def test_each_task_gets_its_sizes_tracks_and_form(prepared):
    found = {
        name: (
            [len(task.folds[0]["train"]), len(task.folds[0]["dev"]), len(task.folds[0]["test"])],
            {len(tracks) for tracks in read_audio_set(task.audio).values()},
            task.form,
        )
        for name, task in prepared.tasks.items()
    }
    assert found == {
        "asr": ([4, 2, 2], {1}, "normalised"),
        "sid": ([6, 3, 3], {1}, "pooled"),
        "se": ([2, 1, 2], {2}, "normalised"),
        "ss": ([2, 1, 2], {3}, "normalised"),
    }
    assert prepared.tasks["sid"].seconds == 12
    assert pickle.loads(pickle.dumps(prepared)) == prepared


def test_a_shortened_run_never_has_the_papers_name(prepared):
    for protocol in (prepared.protocol, *(task.protocol for task in prepared.tasks.values())):
        assert protocol.startswith("modified-minisuperb-")


def test_asr_labels_are_the_corpus_transcripts(prepared, data):
    files = layouts.slice_of(data).rglob("*.trans.txt")
    lines = {line for file in files for line in file.read_text().splitlines()}
    asr = prepared.tasks["asr"]
    assert {
        f"{each.id} {each.label}"
        for each in asr.folds[0]["train"] + asr.folds[0]["dev"] + asr.folds[0]["test"]
    } <= lines


def test_sid_crops_are_stretches_of_the_files_at_differing_places(prepared, small):
    starts = set()
    for name, [crop] in read_audio_set(prepared.tasks["sid"].audio).items():
        [file] = small[1]["voxceleb1"].glob(f"*/wav/{name}.wav")
        starts.add(soundfile.read(file, dtype="float32")[0].tobytes().index(crop.tobytes()))
    assert len(starts) == 12
    assert [each.label for each in prepared.tasks["sid"].folds[0]["test"]] == [
        "id10001",
        "id10002",
        "id10003",
    ]


def test_se_holds_out_the_dev_speakers_and_draws_as_the_released_sampler(prepared):
    pool = ["p230_001", "p230_002", "p231_001", "p231_002"]
    random.Random(8830).shuffle(pool)
    assert ids(prepared.tasks["se"].folds[0]["train"]) == sorted(pool[:2])
    assert prepared.tasks["se"].folds[0]["dev"][0].id in ("p226_001", "p287_001")


@pytest.mark.parametrize(
    ("task", "corpus", "level"),
    [
        ("asr", "librilight", "librispeech_finetuning"),
        ("asr", "librilight", "librispeech_finetuning/1h/0"),
        ("asr", "librispeech", "LibriSpeech/dev-clean"),
        ("sid", "voxceleb1", "dev"),
        ("sid", "voxceleb1", "test/wav"),
        ("se", "voicebank", "clean_testset_wav"),
        ("ss", "librimix", "Libri2Mix/wav16k"),
        ("ss", "librimix", "Libri2Mix/wav16k/min/dev/mix_clean"),
        *[("asr", "librilight", ".."), ("sid", "voxceleb1", "..")],
        *[("se", "voicebank", ".."), ("ss", "librimix", "..")],
    ],
)
def test_any_folder_level_gives_the_same_protocol(prepare, prepared, small, task, corpus, level):
    corpora = small[1] | {corpus: small[1][corpus] / level}
    assert prepare(task, **corpora).protocol == prepared.tasks[task].protocol


def test_voicebank_sounds_the_same_at_48_and_16_khz(prepare, prepared, data, tmp_path):
    low = read_audio_set(prepare("se", voicebank=layouts.voicebank(data, tmp_path, 16_000)).audio)
    for name, tracks in read_audio_set(prepared.tasks["se"].audio).items():
        assert np.linalg.norm(tracks - low[name]) < 0.02 * np.linalg.norm(tracks)
        noisy = soundfile.read(next(tmp_path.glob(f"noisy*/{name}.wav")))[0]
        np.testing.assert_array_equal(low[name][0], noisy)


def test_mixtures_built_from_recipes_equal_generated_ones(prepare, prepared, data, tmp_path):
    built = read_audio_set(prepare("ss", **layouts.librimix_recipes(data, tmp_path)).audio)
    generated = read_audio_set(prepared.tasks["ss"].audio)
    assert list(built) == list(generated)
    for name, tracks in built.items():
        np.testing.assert_allclose(tracks, generated[name], atol=2**-14)


@pytest.mark.parametrize("other", ["Libri2Mix/wav8k/min", "Libri2Mix/wav16k/max"])
def test_librimixs_other_sets_are_never_taken(prepare, prepared, copies, other):
    folder = copies["librimix"]
    shutil.copytree(folder / "Libri2Mix/wav16k/min", folder / other)
    assert prepare("ss", librimix=folder).protocol == prepared.tasks["ss"].protocol
    with pytest.raises(InputError, match="holds neither"):
        prepare("ss", librimix=folder / other)


def test_a_list_already_cut_down_gives_the_same_speaker_task(prepare, prepared, copies):
    sid, folder = prepared.tasks["sid"], copies["voxceleb1"]
    splits = enumerate([sid.folds[0]["train"], sid.folds[0]["dev"], sid.folds[0]["test"]], start=1)
    rows = [f"{code} {name}.wav\n" for code, split in splits for name in ids(split)]
    (folder / "iden_split.txt").unlink()
    write_text(folder / "mini_veri_test_class.txt", "".join(reversed(rows)))
    assert prepare("sid", voxceleb1=folder).protocol == sid.protocol


@pytest.mark.parametrize("task", ["asr", "sid", "se", "ss"])
def test_a_small_corpus_does_not_pass_for_the_whole(prepare, small, task):
    with pytest.raises(InputError, match=rf"the recipe expects .* four_corpora\.{task}"):
        prepare(task, load_suite("minisuperb"), **small[1])


@pytest.mark.parametrize(
    ("task", "pattern", "message"),
    [
        ("asr", "librilight/*/9h/clean/*/*/*.txt", "has no transcript"),
        ("sid", "voxceleb1/test/wav/*/*/00005.wav", r"00005\.wav, which .* lists, is not in"),
        ("se", "voicebank/clean_testset_wav/p232_001.wav", "p232_001.wav has no clean"),
        ("se", "voicebank/noisy_train*/p231_002.wav", "gives 3 utterances .* expects 4"),
        ("ss", "librimix/*/*/*/test/s2/*.wav", r"s2/.*\.wav is missing"),
    ],
)
def test_a_missing_file_is_named(prepare, copies, tmp_path, task, pattern, message):
    next(tmp_path.glob(pattern)).unlink()
    with pytest.raises(InputError, match=message):
        prepare(task, **copies)


def test_a_pair_of_unequal_lengths_is_named(prepare, copies):
    write_audio(copies["voicebank"] / "clean_testset_wav/p232_001.wav", np.zeros(999))
    with pytest.raises(InputError, match=r"p232_001\.wav has 999 samples"):
        prepare("se", **copies)


def test_a_recording_in_two_splits_is_refused(prepare, copies):
    folder = copies["librispeech"] / "LibriSpeech"
    shutil.rmtree(folder / "dev-clean")
    shutil.copytree(folder / "test-clean", folder / "dev-clean")
    with pytest.raises(InputError, match="in both the dev and the test split"):
        prepare("asr", **copies)


@pytest.mark.parametrize("name", ["librilight", "voxceleb1", "voicebank", "librimix"])
def test_a_wrong_folder_is_bad_input_and_an_absent_one_is_unreachable(store, small, data, name):
    suite, corpora = small
    with pytest.raises(InputError, match=f"--data {name}="):
        prepare_suite(store, suite, corpora | {name: data / "noise"}, Settings())
    with pytest.raises(UnreachableError, match=f"--data {name}="):
        prepare_suite(store, suite, {n: p for n, p in corpora.items() if n != name}, Settings())
    assert not (store.root / "audio").exists()
