import random
from itertools import combinations
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from harness.contract.probes import SAME
from harness.suites.own.trials import TrialSplitter
from tests.datasets.made import load, record, refusal, write, write_table


@pytest.fixture
def rows(tmp_path):
    """Ten speakers, each with two recordings of two segments."""
    return [
        {
            "path": record(tmp_path / f"person{n // 4}" / f"{n // 2}.wav", n // 2, seconds=0.2),
            "speaker": f"person{n // 4}",
            "start": n % 2 / 10,
            "end": n % 2 / 10 + 0.1,
        }
        for n in range(40)
    ]


def verified(rows, folder, **options):
    return load(write_table(folder / "t.csv", rows), kind="verification", **options)


def trials_of(task):
    """For each tested trial, its two files and whether they have one speaker."""
    paths = {clip.id: clip.path for clip in task.clips}
    tested = [trial for fold in task.trials for trial in fold["test"]]
    return [(*sorted(paths[clip] for clip in each.pair), each.label == SAME) for each in tested]


def assert_speakers_are_apart(task):
    speaker = {clip.id: clip.path.parent for clip in task.clips}
    for fold in task.examples():
        heard = [{speaker[clip] for each in part for clip in each.clips} for part in fold.values()]
        assert all(heard)
        assert sum(map(len, heard)) == len(set().union(*heard))


@given(st.lists(st.integers(3, 9), min_size=5, max_size=14), st.integers(0, 99))
def test_each_trial_is_tested_once_by_a_probe_that_heard_neither_speaker(sizes, seed):
    voices = [str(n) for n, size in enumerate(sizes) for _ in range(size)]
    listed = {(a, b): voices[a] == voices[b] for a, b in combinations(range(len(voices)), 2)}
    folds = TrialSplitter(Path(), voices, {}, listed, seed).cross_validated()
    assert sorted(pair for fold in folds for pair in fold.trials["test"]) == list(listed)
    for parts, trials in folds:
        heard = [{voices[at] for pair in each for at in pair} for each in trials.values()]
        heard.append({voices[at] for at in parts["train"]})
        assert sum(map(len, heard)) == len(set().union(*heard))


def test_trials_are_drawn_from_a_table_and_across_recordings(rows, tmp_path):
    task = verified(rows, tmp_path)
    assert_speakers_are_apart(task)
    trials = trials_of(task)
    assert all(one != other and (one.parent == other.parent) == same for one, other, same in trials)
    assert sum(same for *_, same in trials) == 40
    assert task.summary[0].endswith("trials, 40 clips, 10 speakers kept apart in 10 folds")
    assert "person" not in repr([task.examples(), task.speakers, task.method, task.summary])
    assert verified(rows[::-1], tmp_path).examples() == task.examples()


def test_a_speaker_with_one_recording_bears_no_claim(rows, tmp_path):
    task = verified(rows[2:], tmp_path)
    assert len(task.confounded) == 1
    assert task.cautions[0].startswith("This may measure the recordings")


def test_a_given_split_is_kept_if_it_keeps_speakers_apart(rows, tmp_path):
    apart = [row | {"split": "test" if n < 12 else "train"} for n, row in enumerate(rows)]
    task = verified(apart, tmp_path)
    assert_speakers_are_apart(task)
    assert {one.parent.name for one, *_ in trials_of(task)} == {"person0", "person1", "person2"}
    mixed = [row | {"split": "test" if n % 4 < 2 else "train"} for n, row in enumerate(rows)]
    task = verified(mixed, tmp_path)
    assert_speakers_are_apart(task)
    assert "the given split is passed over" in task.summary[0]


def listed_trials(rows):
    paths = sorted({row["path"] for row in rows})
    return [(a, b, a.parent == b.parent) for a, b in combinations(paths, 2)]


def as_voxceleb(path, trials):
    return write(path, "".join(f"{same:d} {one} {other}\n" for one, other, same in trials))


def test_a_list_is_tested_whole_in_any_order_and_form(rows, tmp_path):
    trials = listed_trials(rows)
    task = load(as_voxceleb(tmp_path / "list.txt", trials))
    assert_speakers_are_apart(task)
    assert sorted(trials_of(task)) == trials
    assert not task.cautions
    shuffled = random.Random(0).sample([*trials, trials[0]], len(trials) + 1)
    table = [{"label": int(same), "path": b, "path2": a} for a, b, same in shuffled]
    assert load(write_table(tmp_path / "t.csv", table)).examples() == task.examples()


def test_a_list_without_speakers_has_them_inferred(rows, tmp_path):
    trials = [(tmp_path / a.name, tmp_path / b.name, same) for a, b, same in listed_trials(rows)]
    for path in {row["path"] for row in rows}:
        path.rename(tmp_path / path.name)
    task = load(as_voxceleb(tmp_path / "list.txt", trials))
    assert "10 inferred speakers" in task.summary[0]
    assert "inferred from its pairs" in task.cautions[0]


def test_what_cannot_be_verified_is_refused(rows, tmp_path):
    def refused(rows, **options):
        return refusal(write_table(tmp_path / "t.csv", rows), kind="verification", **options)

    assert "only 4 speakers" in refused(rows[:16])
    assert "too few trials" in refused(rows[::4])
    assert "verification, which has no trained probe" in refused(rows, probing="trained")
    (one, other, same), *_ = trials = listed_trials(rows)
    said = refusal(as_voxceleb(tmp_path / "list.txt", [*trials, (other, one, not same)]))
    assert "line 191: an earlier trial has the same audio" in said
