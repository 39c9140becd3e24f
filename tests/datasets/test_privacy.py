import pytest

from harness.contract.probes import Output
from harness.results.run import Settings
from harness.results.tasks import neutral
from harness.store.entries import Store
from harness.suites.prepare import prepare_suite
from harness.suites.recipe import load_suite
from tests.datasets.made import as_class_folders, facts, load, without, write_table

NAMES = ("ingrid", "joao", "kwame", "leila", ".wav")


def prepared(dataset, *, named=False, by=None):
    settings = Settings(suite="linear", tasks=["t"], include_private=named)
    suite = load_suite("linear").with_datasets({"t": dataset})
    return prepare_suite(Store.default(), suite, {}, settings, by).tasks["t"]


def published(task):
    tested = [each for fold in task.folds for each in fold["test"]]
    return task.published([Output(id=e.id, reference=e.label, hypothesis=e.label) for e in tested])


def shown(task):
    return repr([task.record, published(task)]).lower()


@pytest.fixture(
    params=["moods", "speakers", "labelled speakers", "speakers' folders", "other", "two each"]
)
def dataset(request, full_rows, tmp_path):
    def labelled(label):
        return [row | {"label": label(row)} for row in full_rows]

    by_speaker = labelled(lambda row: f"Dr {row['speaker']}")
    if request.param == "speakers' folders":
        return f"{as_class_folders(tmp_path / 'set', by_speaker)}:speaker"
    rows = {
        "moods": full_rows,
        "speakers": without(full_rows, "label"),
        "other": labelled(lambda row: row["speaker"] if row["speaker"] < "k" else "other"),
        "two each": labelled(lambda row: f"{row['speaker']}, {row['label']}"),
    }
    return write_table(tmp_path / "t.csv", rows.get(request.param, by_speaker))


def test_names_appear_only_on_request(dataset):
    assert [name for name in NAMES if name in shown(prepared(dataset))] == []
    assert all(name in shown(prepared(dataset, named=True)) for name in NAMES)


def test_real_names_change_no_job_and_no_protocol_id(dataset):
    plain, named = prepared(dataset), prepared(dataset, named=True)
    assert (named.protocol, named.audio, named.folds) == (plain.protocol, plain.audio, plain.folds)
    outputs = published(named)
    assert [(neutral(o.id), neutral(o.reference)) for o in outputs] == [
        (o.id, o.reference) for o in published(plain)
    ]
    assert list(named.record.groups) == list(named.record.speakers) == [o.id for o in outputs]
    assert set(named.record.classes) == {o.reference for o in outputs}


def test_the_host_knows_where_each_clip_is_from(full_rows, tmp_path):
    full_rows[0]["label"] = full_rows[4]["label"] = full_rows[8]["label"] = "flu"
    task = prepared(write_table(tmp_path / "t.csv", full_rows))
    assert task.class_names == {"class-1": "flu"}
    for output in published(task):
        origin = task.origins[output.id]
        row = full_rows[origin.place.line - 2]
        assert str(origin.path) == row["path"]
        assert task.class_names.get(output.reference, output.reference) == row["label"]


def test_a_name_is_hidden_though_another_speaker_has_it_by_mistake(rows, tmp_path):
    rows = [row | {"label": "Joao" if row["speaker"] == "joao" else "class-1"} for row in rows]
    rows[0]["label"] = "joao"
    task = load(write_table(tmp_path / "t.csv", rows))
    assert task.private.classes == {"class-2": "joao"}


def test_a_class_of_one_recording_is_numbered(rows, tmp_path):
    rows = [row | {"split": "train" if n % 3 else "test"} for n, row in enumerate(rows)]
    rows[1]["label"] = "ingrid"
    task = load(write_table(tmp_path / "t.csv", without(rows, "speaker")))
    assert task.private.classes == {"class-1": "ingrid"}


def test_the_words_of_a_lone_speaker_are_no_names(rows, tmp_path):
    task = load(write_table(tmp_path / "t.csv", [row | {"speaker": "me"} for row in rows]))
    assert set(task.labels.values()) == {"calm", "cross"}


def test_nothing_that_is_shown_depends_on_a_name(rows, tmp_path):
    before = facts(load(write_table(tmp_path / "t.csv", rows)))
    for n, row in enumerate(rows):
        (tmp_path / row["path"]).rename(tmp_path / f"{99 - n}.wav")
        row |= {"path": f"{99 - n}.wav", "speaker": row["speaker"][::-1]}
    assert facts(load(write_table(tmp_path / "other.csv", rows))) == before


@pytest.mark.parametrize(
    ("column", "count"), [("Speaker", 4), ("path", 24), ("nickname", 3), ("gender", 2)]
)
def test_by_gives_subgroups_that_name_nobody(full_rows, tmp_path, column, count):
    for n, row in enumerate(full_rows):
        row |= {"gender": ("f", "M", "m", "F")[n % 4]}
        row["nickname"] = "none" if n % 4 < 2 else row["speaker"]
    table = write_table(tmp_path / "t.csv", full_rows)
    task = prepared(table, by=column)
    assert (task.record.by, len(set(task.record.subgroups.values()))) == (column.lower(), count)
    assert [name for name in NAMES if name in shown(task)] == []
    assert column != "gender" or set(task.record.subgroups.values()) == {"f", "m"}
    assert {origin.by for origin in task.origins.values()} == {r[column.lower()] for r in full_rows}
    assert task.protocol == prepared(table).protocol
