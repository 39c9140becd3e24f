from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from harness.corpora.catalogue import Sources
from harness.corpora.librispeech import Reading
from harness.corpora.mixing import Babble, ColouredNoise
from harness.corpora.split import SPLITS
from harness.errors import InputError
from harness.results.run import Settings
from harness.store.entries import Store
from harness.suites.noise import noise_files
from harness.suites.one_subset import SplitPool, held_out
from harness.suites.prepare import prepare_suite, ranking_audio
from harness.suites.recipe import load_suite
from tests.corpora.layouts import read_audio_set, slice_of, small_quick, write_audio


@pytest.fixture(scope="module")
def pool(data, tmp_path_factory):
    """The bundled recipe's choices, which cost no decoding."""
    recipe = load_suite("quick").recipe
    sources = Sources(Store(tmp_path_factory.mktemp("store")), {"librispeech": slice_of(data)})
    return SplitPool(sources, recipe.one_subset, recipe.seed)


@pytest.fixture(scope="module")
def prepare(data, tmp_path_factory):
    folder = tmp_path_factory.mktemp("quick")
    suite = load_suite(str(small_quick(folder)))

    def run(corpora=None, **settings):
        corpora = {"librispeech": slice_of(data), **(corpora or {})}
        return prepare_suite(Store(folder), suite, corpora, Settings(**settings))

    return run


def speaker(path):
    return path.name.split("-")[0]


def heard(clip):
    """Every speech file in a clip."""
    noise = getattr(clip, "noise", None)
    return [*(getattr(clip, "paths", None) or [clip.path]), *getattr(noise, "paths", [])]


def decibels(samples):
    return 10 * np.log10(np.mean(np.square(samples, dtype=float)))


@pytest.mark.parametrize("task", ["asr", "se", "ss"])
def test_no_speaker_is_heard_in_two_splits(pool, task):
    splits = pool.task_data(task).folds[0].values()
    speakers = [{speaker(path) for clip in clips for path in heard(clip)} for clips in splits]
    assert list(map(len, speakers)) == [28, 4, 8]
    assert len(set.union(*speakers)) == 40


def test_sid_has_every_speaker_in_every_split_and_unseen_chapters_where_it_can(pool):
    splits = pool.task_data("sid").folds[0]
    chapters = {split: {clip.path.parent for clip in splits[split]} for split in SPLITS}
    assert [len({chapter.parent for chapter in each}) for each in chapters.values()] == [40] * 3
    shared = chapters["train"] & (chapters["dev"] | chapters["test"])
    assert [len(list(chapter.parent.iterdir())) for chapter in shared] == [1] * 11


@given(st.lists(st.integers(1, 4), min_size=3, max_size=30), st.floats(0.01, 0.99))
def test_holding_out_leaves_something_for_each_split(chapters, share):
    readings = [Reading(f"1-{chapter}-{n}", Path()) for n, chapter in enumerate(chapters)]
    held = held_out(readings, share)
    assert 2 <= len(held) < len(readings)
    if 1 < len(set(chapters)) < len(chapters):
        kept = {each.chapter for each in readings if each not in held}
        assert kept.isdisjoint(each.chapter for each in held)


@pytest.mark.parametrize(
    ("task", "tracks", "minutes"), [("asr", 1, 40), ("se", 2, 15), ("ss", 3, 33)]
)
def test_the_audio_stays_within_its_budget(pool, task, tracks, minutes):
    samples = sum(clip.size() for clip in pool.task_data(task).clips) / tracks
    assert 0.8 * minutes < samples / 16_000 / 60 <= minutes


def test_a_mixture_has_two_speakers(pool):
    for clip in pool.task_data("ss").clips:
        assert len(set(map(speaker, clip.paths))) == 2


def test_made_up_noise_is_generated_or_the_babble_of_others(pool):
    clips = pool.task_data("se").clips
    assert {type(clip.noise) for clip in clips} == {Babble, ColouredNoise}
    for target, *voices in map(heard, clips):
        assert speaker(target) not in map(speaker, voices)


def test_asr_and_sid_share_one_extraction(prepare):
    asr, sid = (prepare().tasks[task] for task in ("asr", "sid"))
    assert (asr.audio, asr.form) == (sid.audio, sid.form) == (asr.audio, "normalised")
    assert prepare(tasks=["sid"]).tasks == {"sid": sid}


@pytest.mark.parametrize("recorded", [False, True])
def test_noisy_speech_has_the_recipes_ratios(prepare, data, recorded):
    task = prepare({"noise": data / "noise"} if recorded else {}, tasks=["se"]).tasks["se"]
    tracks = read_audio_set(task.audio)
    pairs = [tracks[example.id] for example in task.folds[0]["train"]]
    ratios = [decibels(clean) - decibels(noisy - clean) for noisy, clean in pairs]
    assert ratios == pytest.approx([0, 5, 10, 0], abs=0.01)


def test_a_mixture_is_the_sum_of_sources_at_the_recipes_levels(prepare):
    for mixture, *sources in read_audio_set(prepare().tasks["ss"].audio).values():
        np.testing.assert_allclose(mixture, sum(sources), atol=1e-6)
        assert all(-33.01 < decibels(source) < -24.99 for source in sources)


def test_no_noise_recording_or_copy_of_one_is_in_two_splits(data, tmp_path):
    for file in (data / "noise").iterdir():
        for name in (file.name, f"copy of {file.name}"):
            (tmp_path / name).symlink_to(file)
    splits = [{path.resolve() for path in files} for files in noise_files(tmp_path, 1).values()]
    assert list(map(len, splits)) == [5, 2, 2]
    assert len(set.union(*splits)) == 9


def test_the_channels_of_one_scene_stay_in_one_split(tmp_path):
    for number in range(12):
        write_audio(tmp_path / f"scene{number % 3}/ch{number}.wav", [number / 20])
    for files in noise_files(tmp_path, 1).values():
        assert (len(files), len({file.parent for file in files})) == (4, 1)


@pytest.mark.parametrize(("count", "cause"), [(2, "too few different"), (3, "is silent")])
def test_unusable_noise_is_explained(prepare, tmp_path, count, cause):
    for number in range(count):
        write_audio(tmp_path / f"{number}.wav", np.zeros(1000 + number))
    with pytest.raises(InputError, match=cause):
        prepare({"noise": tmp_path}, tasks=["se"])


def test_the_protocol_changes_with_whatever_changes_comparability(prepare, data):
    plain, noisy = prepare(), prepare({"noise": data / "noise"})
    others = [noisy, prepare(fraction=0.5), prepare(sweep=True), prepare(tasks=["asr"])]
    assert len({each.protocol.rpartition("-")[2] for each in [plain, *others]}) == 5
    assert [task for task in plain.tasks if plain.tasks[task] != noisy.tasks[task]] == ["se"]
    assert prepare(seed=7, seeds=3) == plain


def test_a_sweep_uses_the_recipes_grid(prepare):
    assert prepare(sweep=True).tasks["se"].training.learning_rates == [1e-4, 1e-3]
    assert len(prepare().tasks["se"].training.learning_rates) == 1


def test_a_fraction_shrinks_only_training_and_reuses_the_audio(prepare):
    whole, few = prepare().tasks, prepare(fraction=0.5).tasks
    assert len(few["asr"].folds[0]["train"]) == len(whole["asr"].folds[0]["train"]) // 2
    assert len({example.label for example in few["sid"].folds[0]["train"]}) == 6
    for name, task in whole.items():
        assert (few[name].audio, few[name].folds[0]["dev"], few[name].folds[0]["test"]) == (
            task.audio,
            task.folds[0]["dev"],
            task.folds[0]["test"],
        )
        assert set(few[name].folds[0]["train"]) <= set(task.folds[0]["train"])


def test_any_subset_serves_wherever_it_lies(prepare, data, tmp_path):
    (tmp_path / "dev-other").symlink_to(slice_of(data) / "test-clean")
    for level in (tmp_path, tmp_path / "dev-other"):
        found = prepare({"librispeech": level})
        assert found.protocol == prepare().protocol
        assert found.tasks["asr"].record.sources[0].part == "dev-other"


def test_too_small_a_subset_is_explained(prepare, data, tmp_path):
    (tmp_path / "test-clean").mkdir()
    for folder in sorted((slice_of(data) / "test-clean").iterdir())[:5]:
        (tmp_path / "test-clean" / folder.name).symlink_to(folder)
    with pytest.raises(InputError, match="2 for dev and 1 for training"):
        prepare({"librispeech": tmp_path})


def test_screening_hears_only_training_speech(store, data, pool):
    audio = ranking_audio(
        store, load_suite("quick"), {"librispeech": slice_of(data)}, Settings(), 5
    )
    assert len(read_audio_set(audio)) == 5
    assert set(read_audio_set(audio)) < {reading.id for reading in pool.readings["train"]}
