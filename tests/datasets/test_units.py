from itertools import cycle
from pathlib import Path

import numpy as np
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st

from harness.suites.own.folds import Splitter
from harness.suites.own.units import Units
from tests.datasets.made import load, record, refusal, renamed, without, write_table


def folded(labels, seed=0, **bonds):
    units = Units.of(labels, bonds)
    return units, Splitter(labels, units, seed).cross_validated(list(range(len(labels))))


def parted(folds, keys):
    """The keys that a fold both trains and tests on."""
    sides = [[{keys[at] for at in fold[name]} for name in ("train", "test")] for fold in folds]
    return {key for trained, tested in sides for key in trained & tested}


@given(
    st.lists(st.tuples(st.sampled_from("abc"), st.integers(4, 12)), min_size=4, max_size=20),
    st.sampled_from(["speaker", "group", "recording"]),
    st.integers(0, 99),
)
def test_a_unit_with_one_label_is_kept_apart_or_bears_no_claim(design, bond, seed):
    keys = [str(n) for n, (_, size) in enumerate(design) for _ in range(size)]
    labels = [design[int(key)][0] for key in keys]
    units, folds = folded(labels, seed, **{bond: keys})
    assert len(set(units.names)) == len(set(zip(units.names, keys, strict=True))) == len(design)
    assert {keys[at] for at in units.confounded(labels, folds)} == parted(folds, keys)


def test_speakers_who_share_a_call_are_one_unit():
    speakers, calls = [str(n // 5) for n in range(60)], [str(n // 10) for n in range(60)]
    units, folds = folded(["ab"[n % 2] for n in range(60)], speaker=speakers, recording=calls)
    assert len(set(units.names)) == 6
    assert not parted(folds, calls)


@pytest.mark.parametrize(("label_of", "kept"), [("recording", "recording"), ("", "speaker")])
def test_of_bonds_that_together_join_all_the_one_that_tells_the_label_is_kept(label_of, kept):
    bonds = {
        "speaker": [str(n // 10) if n % 5 else "the interviewer" for n in range(80)],
        "recording": [str(n // 10) for n in range(80)],
    }
    labels = ["ab"[(n // 10 if label_of else n) % 2] for n in range(80)]
    units, folds = folded(labels, **bonds)
    assert units.kept == (kept,)
    assert not parted(folds, bonds[kept])
    assert not units.confounded(labels, folds)


def test_a_lone_speakers_recordings_are_the_units():
    labels, files = ["ab"[n % 2] for n in range(60)], [str(n // 6) for n in range(60)]
    units, folds = folded(labels, speaker=["me"] * 60, recording=files)
    assert len(set(units.names)) == 10
    assert not units.confounded(labels, folds)


def test_a_rare_class_of_the_only_other_speaker_bears_no_claim():
    labels = ["common"] * 97 + ["rare"] * 3
    units, folds = folded(labels, speaker=["a"] * 97 + ["b"] * 3)
    assert set(units.confounded(labels, folds)) == {97, 98, 99}


def segments(folder, labels):
    return [
        {"path": record(folder / f"{n}.wav", n, 1), "label": label, "start": at / 8, "end": end / 8}
        for n, label in enumerate(labels)
        for at, end in enumerate(range(1, 9))
    ]


def test_segments_of_a_recording_are_one_unit(tmp_path):
    task = load(write_table(tmp_path / "t.csv", segments(tmp_path, "ababab")))
    assert len({(clip.path, task.groups[clip.id]) for clip in task.clips}) == 6
    assert len(set(task.groups.values())) == 6
    assert task.summary[0] == "2 classes, 48 clips, 6 recordings kept apart in 5 folds"
    assert (task.cautions, task.confounded) == ([], [])


def test_one_recording_for_each_class_may_measure_the_recordings(tmp_path):
    task = load(write_table(tmp_path / "t.csv", segments(tmp_path, ["anna", "ben", "cem"])))
    (caution,) = task.cautions
    assert caution.startswith("This may measure the recordings, not the classes.")
    assert len(task.confounded) == 24
    assert set(task.labels.values()) == {"class-1", "class-2", "class-3"}


def test_speakers_as_classes_are_tested_by_recording(rows, tmp_path):
    task = load(f"{write_table(tmp_path / 't.csv', rows)}:speaker")
    assert len(set(task.groups.values())) == 24
    assert not task.cautions


def test_a_diagnosis_for_each_speaker_is_not_taken_for_their_names(rows, tmp_path):
    rows = [row | {"label": f"type {n % 4}"} for n, row in enumerate(rows)]
    task = load(write_table(tmp_path / "t.csv", rows))
    assert len(task.confounded) == 24
    assert "PATH:speaker" in task.cautions[0]


@pytest.mark.parametrize(("label_of_speaker", "confounded"), [(True, 8), (False, 0)])
def test_a_given_split_that_parts_speakers(rows, label_of_speaker, confounded, tmp_path):
    for n, row in enumerate(rows):
        row["split"] = ("train", "dev", "test")[n // 4 % 3]
        row["label"] = "ab"[n % 2] if label_of_speaker else row["label"]
    task = load(write_table(tmp_path / "t.csv", rows))
    assert len(set(task.groups.values())) == 4
    assert task.summary[0].endswith("in the given split; 4 of 4 speakers not kept apart")
    assert len(task.confounded) == confounded


def in_folds(rows, folds):
    return [row | {"fold": f"site {fold}"} for row, fold in zip(rows, cycle(folds))]


def test_given_folds_are_tested_in_turn_and_are_the_units(rows, tmp_path):
    rows = in_folds(without(rows, "speaker"), "wwxxyyzz")
    fold_of = {Path(row["path"]).name: row["fold"] for row in rows}
    task = load(write_table(tmp_path / "t.csv", rows))
    heard = [[{fold_of[c.path.name] for c in part} for part in f.values()] for f in task.folds]
    assert [list(map(len, fold)) for fold in heard] == [[2, 1, 1]] * 4
    assert sorted(test.pop() for *_, test in heard) == sorted(set(fold_of.values()))
    assert len({(fold_of[clip.path.name], task.groups[clip.id]) for clip in task.clips}) == 4
    assert task.summary[0] == "2 classes, 24 clips in the 4 given folds"
    assert "site" not in repr([task.groups, task.method, task.summary])
    assert load(tmp_path / "t.csv", probing="trained").folds == task.folds[:1]


def test_speakers_stay_the_units_of_given_folds(rows, tmp_path):
    task = load(write_table(tmp_path / "t.csv", in_folds(rows, "xy")))
    assert (len(task.folds), len(set(task.groups.values()))) == (2, 4)


def test_given_folds_may_not_share_audio(rows, tmp_path):
    rows = in_folds([*rows, rows[1]], "xy")
    assert "is the same audio as the fold" in refusal(write_table(tmp_path / "t.csv", rows))


def test_a_declared_group_is_kept_apart_and_not_named(rows, tmp_path):
    rows = [row | {"label": "ab"[n % 4 > 0]} for n, row in enumerate(renamed(rows, speaker="bed"))]
    task = load(write_table(tmp_path / "t.csv", rows), column=["group=bed"])
    assert task.summary[0].endswith("1 of 4 groups not kept apart")
    assert set(task.labels.values()) == {"class-1", "b"}
    assert "ingrid" not in repr([task.groups, task.method, task.summary, task.cautions])


def test_the_channels_of_a_call_are_one_unit_but_no_repeats(tmp_path):
    rows = []
    for call in range(5):
        sides = np.random.default_rng(call).uniform(-0.5, 0.5, (1600, 2)).astype("f4")
        soundfile.write(tmp_path / f"{call}.wav", sides, 16_000, "FLOAT")
        rows += [{"path": f"{call}.wav", "channel": n, "label": "ab"[n]} for n in (0, 1)]
    task = load(write_table(tmp_path / "t.csv", rows))
    assert (len(task.clips), len(set(task.groups.values()))) == (10, 5)
    for clip in task.clips:
        side = soundfile.read(clip.path, dtype="float32")[0][:, "ab".index(task.labels[clip.id])]
        assert np.array_equal(clip.render()[0], side)


def test_values_are_tested_on_speakers_who_are_kept_apart(rows, tmp_path):
    rows = [row | {"age": 20.5 + n % 4} for n, row in enumerate(without(rows, "label"))]
    task = load(f"{write_table(tmp_path / 't.csv', rows)}:age")
    assert task.summary[0] == "values from 20.5 to 23.5, 24 clips, 4 speakers kept apart in 4 folds"
    assert "regression, which has no trained" in refusal(f"{tmp_path}/t.csv:age", probing="trained")
    rows = [row | {"split": "test" if n < 8 else "train"} for n, row in enumerate(rows)]
    assert load(f"{write_table(tmp_path / 't.csv', rows)}:age").confounded
