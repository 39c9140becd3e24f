"""The linear suite's folds, on real recordings."""

import pytest

from harness.corpora.catalogue import Sources
from harness.corpora.split import SPLITS
from harness.errors import InputError
from harness.suites.cross_validated import FoldedPool
from harness.suites.recipe import load_suite

RECIPE = load_suite("linear").recipe


@pytest.fixture
def listed(store, data):
    def make(*tasks, noise=None, speech=data / "librispeech-slice", **changes):
        sources = Sources(store, {"librispeech": speech} | ({"noise": noise} if noise else {}))
        design = RECIPE.cross_validated.model_copy(update=changes)
        return list(map(FoldedPool(sources, design, RECIPE.seed).task_data, tasks))

    return make


def assert_apart(task, heard_in):
    for fold in task.folds:
        parts = [{each for clip in fold[split] for each in heard_in(clip)} for split in SPLITS]
        assert all(parts)
        assert sum(map(len, parts)) == len(set().union(*parts))


def voices(*sounds):
    paths = [path for each in sounds for path in getattr(each, "paths", [])]
    paths += [each.path for each in sounds if hasattr(each, "path")]
    return [path.parent.parent.name for path in paths]


def clips_tested(task):
    return [clip for fold in task.folds for clip in fold["test"]]


@pytest.mark.parametrize("changes", [{}, {"speakers": 7, "folds": 3, "mixtures_per_speaker": 25}])
def test_every_clip_is_tested_once_and_no_voice_is_in_two_parts(listed, changes):
    for task in listed("asr", "se", "ss", **changes):
        assert_apart(task, lambda clip: voices(clip, getattr(clip, "noise", None)))
        tested = [clip.id for clip in clips_tested(task)]
        assert sorted(tested) == sorted(clip.id for clip in task.clips)
        assert len({task.speakers[name][0] for name in tested}) == changes.get("speakers", 40)


def test_a_clips_speakers_are_those_whose_speech_is_wanted(listed):
    for task, count in zip(listed("asr", "se", "ss"), (1, 1, 2), strict=True):
        assert task.speakers == {clip.id: voices(clip) for clip in task.clips}
        assert {len(set(speakers)) for speakers in task.speakers.values()} == {count}


def test_sid_has_asrs_clips_and_never_tests_a_chapter_that_it_has_heard(listed):
    asr, sid = listed("asr", "sid")
    assert set(sid.clips) == set(asr.clips)
    assert_apart(sid, lambda clip: [clip.path.parent])
    for fold in sid.folds:
        assert len({sid.labels[clip.id] for clip in fold["train"]}) == 40
    with_two = {c for c in sid.clips if len(list(c.path.parent.parent.iterdir())) > 1}
    assert sorted(clips_tested(sid), key=repr) == sorted(with_two, key=repr)


@pytest.mark.parametrize(("files", "folds"), [(9, 5), (3, 3)])
def test_no_recorded_noise_is_in_two_parts(listed, data, tmp_path, files, folds):
    (noise := tmp_path / "noise").mkdir()
    for path in sorted((data / "noise").iterdir())[:files]:
        (noise / path.name).symlink_to(path)
    (task,) = listed("se", noise=noise)
    assert len(task.folds) == folds
    assert len(clips_tested(task)) == 40
    assert_apart(task, lambda clip: [clip.noise.path])


def test_a_task_is_the_same_alone_as_with_the_others(listed):
    assert list(listed("ss")) == list(listed("asr", "se", "ss"))[2:]


def test_too_few_speakers_are_refused(listed):
    with pytest.raises(InputError, match="gives 9 speakers, but 5 folds need 10"):
        listed("asr", speakers=9)


def test_sid_is_refused_where_nobody_read_two_chapters(listed, data, tmp_path):
    for speaker in (data / "librispeech-slice" / "LibriSpeech" / "test-clean").iterdir():
        chapter = min(speaker.iterdir())
        (link := tmp_path / "test-clean" / speaker.name / chapter.name).parent.mkdir(parents=True)
        link.symlink_to(chapter)
    with pytest.raises(InputError, match="only 0 speakers"):
        listed("sid", speech=tmp_path / "test-clean")
