import pytest

from harness.suites.splits import neutral
from tests.datasets.made import as_class_folders, facts, load, without, write_table

NAMES = ("ingrid", "joao", "kwame", "leila", ".wav")


def shown(task):
    return repr([task.labels, task.speakers, task.method, task.sources]).lower()


@pytest.fixture(params=["moods", "speakers", "labelled speakers", "speakers' folders"])
def dataset(request, full_rows, tmp_path):
    by_speaker = [row | {"label": f"Dr {row['speaker']}"} for row in full_rows]
    if request.param == "speakers' folders":
        return f"{as_class_folders(tmp_path / 'set', by_speaker)}:speaker"
    rows = {"moods": full_rows, "speakers": without(full_rows, "label")}
    return write_table(tmp_path / "t.csv", rows.get(request.param, by_speaker))


def test_names_appear_only_on_request(dataset):
    assert [name for name in NAMES if name in shown(load(dataset))] == []
    assert all(name in shown(load(dataset, named=True)) for name in NAMES)


def test_real_names_change_no_split_and_no_order(dataset):
    def listed(task, name):
        folds = [[[name(c.id) for c in part] for part in fold.values()] for fold in task.folds]
        speakers = sorted({speaker for (speaker,) in task.speakers.values()})
        labels = [(name(clip), name(label)) for clip, label in sorted(task.labels.items())]
        return folds, labels, list(map(name, speakers)), task.method

    assert listed(load(dataset, named=True), neutral) == listed(load(dataset), str)


def test_nothing_that_is_shown_depends_on_a_name(rows, tmp_path):
    before = facts(load(write_table(tmp_path / "t.csv", rows)))
    for n, row in enumerate(rows):
        (tmp_path / row["path"]).rename(tmp_path / f"{99 - n}.wav")
        row |= {"path": f"{99 - n}.wav", "speaker": row["speaker"][::-1]}
    assert facts(load(write_table(tmp_path / "other.csv", rows))) == before
