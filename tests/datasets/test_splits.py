import shutil
from collections import Counter

import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st

from harness.suites.own import splits
from harness.suites.own.folds import Splitter
from harness.suites.own.units import Units
from tests.datasets.made import facts, load, record, refusal, without, write_table


def splitter(utterances, ties=(), seed=0):
    """From pairs of a class and a speaker."""
    classes, speakers = zip(*utterances, strict=True)
    return Splitter(classes, Units.of(classes, {"speaker": speakers}, ties), seed)


def all_folds(made):
    everything = list(range(len(made.classes)))
    return [*made.cross_validated(everything), made.one_fold(everything)]


def are_apart(fold, names):
    sides = [{names[at] for at in part} for part in fold.values()]
    return sum(map(len, sides)) == len(set().union(*sides))


speakers_of_a_class = st.lists(st.sampled_from(["", *"abcdefg"]), min_size=3, max_size=20)


@given(st.lists(speakers_of_a_class, min_size=1, max_size=5), st.integers(0, 99))
def test_any_design_gets_whole_folds_that_train_every_class(classes, seed):
    made = splitter([(str(n), each) for n, said in enumerate(classes) for each in said], seed=seed)
    everything, folds = list(range(len(made.classes))), all_folds(made)
    assert sorted(at for fold in folds[:-1] for at in fold["test"]) == everything
    for fold in folds:
        assert all(fold.values())
        assert sorted(fold["train"] + fold["dev"] + fold["test"]) == everything
        assert {made.classes[at] for at in fold["train"]} == set(made.classes)


@given(st.lists(st.integers(2, 30), min_size=3, max_size=12), st.integers(1, 4), st.integers(0, 99))
def test_three_speakers_who_say_every_class_are_kept_apart(sizes, classes, seed):
    said = [(str(c), str(s)) for s, size in enumerate(sizes) for c in [*range(classes)] * size]
    made = splitter(said, seed=seed)
    assert all(are_apart(fold, made.units.bonds["speaker"]) for fold in all_folds(made))


@given(st.lists(st.integers(3, 8), min_size=2, max_size=6), st.integers(0, 99))
def test_speakers_of_one_language_each_are_kept_apart(languages, seed):
    said = [(str(n), f"{n}-{s}") for n, count in enumerate(languages) for s in [*range(count)] * 4]
    made = splitter(said, seed=seed)
    *_, single = folds = all_folds(made)
    assert all(are_apart(fold, made.units.bonds["speaker"]) for fold in folds)
    assert all({made.classes[at] for at in part} == set(made.classes) for part in single.values())


@given(st.lists(st.tuples(st.integers(0, 39), st.integers(0, 39)), max_size=12))
def test_utterances_that_share_audio_are_never_parted(ties):
    for fold in all_folds(splitter([(str(n % 2), str(n % 7)) for n in range(40)], ties)):
        side = {at: name for name, part in fold.items() for at in part}
        assert all(side[one] == side[other] for one, other in ties)


def test_classes_are_stratified():
    made = splitter([("common", "")] * 200 + [("rare", "")] * 25)
    for fold in all_folds(made):
        counts = [Counter(made.classes[at] for at in fold[name]) for name in ("dev", "test")]
        assert counts == [{"common": 32, "rare": 4}, {"common": 40, "rare": 5}]


def test_a_few_large_speakers_train_and_no_part_is_tiny():
    many_small = ["a"] * 450 + ["b"] * 350 + [str(n // 10) for n in range(200)]
    *_, fold = all_folds(splitter([("", each) for each in many_small]))
    assert [len(part) for part in fold.values()] == [800, 100, 100]
    one_small = ["a"] * 100 + ["b"] * 100 + ["c"] * 100 + ["d"]
    *_, fold = all_folds(splitter([("", each) for each in one_small]))
    assert min(map(len, fold.values())) >= 100


def test_a_speaker_who_says_nearly_all_is_not_kept_apart():
    for fold in all_folds(splitter([("", "a")] * 97 + [("", "b")] * 3)):
        assert [len(part) for part in fold.values()] == [64, 16, 20]


def test_a_class_of_one_speaker_mixes_only_that_speaker(rows, tmp_path):
    for row in rows[:12:4]:
        row["label"] = "bored"
    assert "not kept apart: 1 of 4" in load(write_table(tmp_path / "t.csv", rows)).method


def test_one_fold_for_trained_probes_and_large_sets(rows, tmp_path, monkeypatch):
    table = write_table(tmp_path / "t.csv", rows)
    single = load(table, probing="trained")
    assert (len(single.folds), len(load(table).folds)) == (1, 4)
    monkeypatch.setattr(splits, "CROSS_VALIDATED_AT_MOST", 23)
    assert len(load(table).folds) == 4  # One split would test a single speaker.
    monkeypatch.setattr(splits, "_ENOUGH_UNITS", 4)
    assert facts(load(table)) == facts(single)


def test_the_seed_decides_the_split(rows, tmp_path):
    table = write_table(tmp_path / "t.csv", without(rows, "speaker"))
    assert facts(load(table, seed=1)) != facts(load(table, seed=2))


def test_a_class_with_too_few_utterances_is_named(rows, tmp_path):
    rows[5]["label"] = "clam"
    assert "line 7: the class 'clam' has only 1" in refusal(write_table(tmp_path / "t.csv", rows))


def split_by_speaker(rows, *names):
    return [row | {"split": names[n % 4]} for n, row in enumerate(rows)]


@pytest.mark.parametrize(
    ("written", "tested", "dev"),
    [
        (("Train", "training", "Valid", "TEST"), "leila", "kwame"),
        (("train", "train", "eval", "test"), "leila", "kwame"),
        (("train", "train", "eval", "dev"), "kwame", "leila"),
        (("train", "train", "train", "test"), "leila", None),
        (("train", "dev", "train", "train"), "joao", None),
    ],
)
def test_a_given_split_is_kept(rows, written, tested, dev, tmp_path):
    task = load(write_table(tmp_path / "t.csv", split_by_speaker(rows, *written)))
    (fold,) = task.folds
    heard = {name: {c.path.name.split("_")[0] for c in part} for name, part in fold.items()}
    assert [len(part) for part in fold.values()] == [12, 6, 6]
    assert heard["test"] == {tested}
    assert heard["dev"] == {dev} if dev else "set aside as dev" in task.method
    assert not heard["dev"] & heard["train"]


def test_one_split_for_all_is_no_split(rows, tmp_path):
    marked = write_table(tmp_path / "marked.csv", [row | {"split": "train"} for row in rows])
    assert facts(load(marked)) == facts(load(write_table(tmp_path / "t.csv", rows)))


@pytest.mark.parametrize(
    ("written", "cause"),
    [
        (("train", "train", "", "test"), "line 4: it has no split"),
        (("", "", "", "test"), "line 2: it has no split"),
        (("dev", "dev", "test", "test"), "has the splits dev, test"),
        (("train", "dev", "eval", "test"), "has the splits dev, eval, test, train"),
    ],
)
def test_an_unclear_split_is_refused(rows, written, cause, tmp_path):
    assert cause in refusal(write_table(tmp_path / "t.csv", split_by_speaker(rows, *written)))


def test_a_tested_class_must_be_trained(rows, tmp_path):
    rows = split_by_speaker(rows, "train", "train", "dev", "test")
    rows[3]["label"] = "bored"
    assert "line 5: the class 'bored' has no" in refusal(write_table(tmp_path / "t.csv", rows))


def transcode(source, target):
    soundfile.write(target, *soundfile.read(source, dtype="int16"), format="FLAC")


@pytest.mark.parametrize("copy", [shutil.copyfile, transcode])
def test_a_copy_is_never_on_both_sides(rows, copy, tmp_path):
    copy(tmp_path / rows[0]["path"], tmp_path / "copy.flac")
    twin = rows[0] | {"path": "copy.flac", "speaker": "leila"}
    task = load(write_table(tmp_path / "t.csv", [*rows, twin]))
    assert len(task.clips) == 24
    assert "repeats of the same audio: 1" in task.method
    assert facts(load(write_table(tmp_path / "t.csv", [twin, *rows]))) == facts(task)

    message = refusal(write_table(tmp_path / "t.csv", [*rows, twin | {"label": "cross"}]))
    assert all(part in message for part in ("line 2", "line 26", "listed twice"))

    rows = [*split_by_speaker(rows, "train", "train", "dev", "test"), twin | {"split": "test"}]
    message = refusal(write_table(tmp_path / "t.csv", rows))
    assert all(part in message for part in ("line 2", "line 26", "is the same audio as"))


def test_files_that_only_begin_alike_are_no_copies(tmp_path):
    for n in range(4):
        samples, rate = soundfile.read(record(tmp_path / f"{n}.wav", 0, seconds=1), dtype="int16")
        samples[-1] = n
        soundfile.write(tmp_path / f"{n}.wav", samples, rate)
    rows = [{"path": f"{n}.wav", "text": n} for n in range(4)]
    assert len(load(write_table(tmp_path / "t.csv", rows)).clips) == 4


def test_spans_may_touch_across_splits_but_not_overlap(tmp_path):
    transcode(record(tmp_path / "a.wav", 0, seconds=3), tmp_path / "a.flac")
    spans = [("a.wav", 0, 1, "train"), ("a.wav", 1, 2, "dev"), ("a.flac", 2, 3, "test")]
    rows = [{"path": p, "start": s, "end": e, "split": name, "text": s} for p, s, e, name in spans]
    assert len(load(write_table(tmp_path / "t.csv", rows)).clips) == 3
    rows[0]["end"] = 2.5
    message = refusal(write_table(tmp_path / "t.csv", rows))
    assert "line 4: this test utterance overlaps the train utterance of" in message
    assert "too few separate" in refusal(write_table(tmp_path / "t.csv", without(rows, "split")))


def test_without_speakers_the_segments_of_a_recording_stay_together(tmp_path):
    files = [record(tmp_path / f"{n}.wav", n, seconds=1).name for n in range(5)]
    rows = [
        {"path": f, "start": n / 4, "end": (n + 1) / 4, "text": n} for f in files for n in range(4)
    ]
    for fold in load(write_table(tmp_path / "t.csv", rows)).folds:
        assert [len({clip.path for clip in part}) for part in fold.values()] == [3, 1, 1]
