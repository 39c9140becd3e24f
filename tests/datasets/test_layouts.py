import csv
import random
import shutil

import pytest

from harness.corpora.datasets import sheet
from tests.datasets import made
from tests.datasets.made import facts, load, record, refusal, write, write_lines, write_table

LAYOUTS = [
    made.as_tsv,
    made.as_nemo,
    made.as_audio_folder,
    made.as_exported_list,
    made.as_kaldi,
    made.as_supervisions,
    made.as_cuts,
]


@pytest.fixture(scope="module")
def emodb(data):
    table = data / "emodb" / "emotions.csv"
    with table.open() as file:
        rows = [row | {"path": str(table.parent / row["path"])} for row in csv.DictReader(file)]
    random.Random(0).shuffle(rows)
    return rows, load(table)


def with_splits(rows):
    of_speaker = {"ingrid": "dev", "joao": "test"}
    return [row | {"split": of_speaker.get(row["speaker"], "train")} for row in rows]


def by_split(rows):
    for split, name in {"train": "train", "dev": "validation", "test": "test"}.items():
        yield name, made.without([row for row in rows if row["split"] == split], "split")


@pytest.mark.parametrize("layout", [*LAYOUTS, made.as_common_voice])
def test_emodb_is_one_task_in_every_layout(emodb, layout, tmp_path):
    rows, clean = emodb
    assert facts(load(layout(tmp_path, rows)))[:4] == facts(clean)[:4]


def test_emodb_tests_each_utterance_once_with_speakers_apart(emodb):
    _, task = emodb
    tested = [clip.id for fold in task.folds for clip in fold["test"]]
    assert len(tested) == len(set(tested)) == 224
    for fold in task.folds:
        heard = [{task.speakers[clip.id] for clip in part} for part in fold.values()]
        assert sum(map(len, heard)) == len(set().union(*heard)) == 10


def test_class_folders_equal_a_table_without_speakers(emodb, data, tmp_path):
    table = write_table(tmp_path / "t.csv", made.without(emodb[0], "speaker"))
    assert facts(load(data / "emodb" / "audio")) == facts(load(table))


def test_a_folder_with_one_table_is_that_table(emodb, data):
    assert facts(load(data / "emodb")) == facts(emodb[1])


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_folder_for_each_split(full_rows, layout, tmp_path):
    rows = with_splits(full_rows)
    for name, part in by_split(rows):
        layout(tmp_path / "set" / "data" / name, part)
    assert facts(load(tmp_path / "set")) == facts(load(write_table(tmp_path / "t.csv", rows)))


def test_a_file_for_each_split(full_rows, tmp_path):
    rows = with_splits(full_rows)
    for name, part in by_split(rows):
        write_lines(tmp_path / "set" / f"cuts_{name}.jsonl.gz", map(made.cut, part))
    assert facts(load(tmp_path / "set")) == facts(load(write_table(tmp_path / "t.csv", rows)))
    write(tmp_path / "set" / "cuts_test.jsonl.gz", "[oops\n")
    assert "cuts_test.jsonl.gz, line 1" in refusal(tmp_path / "set")


def test_class_folders_below_split_folders(full_rows, tmp_path):
    rows = made.without(with_splits(full_rows), "speaker")
    folder = made.as_class_folders(tmp_path / "set", rows)
    assert facts(load(folder)) == facts(load(write_table(tmp_path / "t.csv", rows)))
    record(folder / "extra" / "Calm" / "a.wav", 99)
    assert "extra holds recordings" in refusal(folder)


def test_one_metadata_file_above_split_folders(rows, tmp_path):
    rows = with_splits(rows)
    for row in rows:
        (tmp_path / row["split"]).mkdir(exist_ok=True)
        row["path"] = shutil.move(tmp_path / row["path"], tmp_path / row["split"])
    clean = load(write_table(tmp_path / "elsewhere" / "t.csv", rows))
    write_table(tmp_path / "metadata.csv", made.without(rows, "split"))
    assert facts(load(tmp_path)) == facts(clean)


def test_classes_may_be_called_like_splits(tmp_path):
    for n in range(9):
        record(tmp_path / ("train", "test", "tram")[n % 3] / f"{n}.wav", n)
    assert set(load(tmp_path).labels.values()) == {"train", "test", "tram"}
    shutil.rmtree(tmp_path / "tram")
    assert "no labels" in refusal(tmp_path)


def test_common_voice(rows, tmp_path):
    (tmp_path / "audio").rename(tmp_path / "clips")
    header = "client_id\tpath\tsentence\tup_votes\taccent\n"
    lines = [
        f'{row["speaker"]}\t{row["path"][6:]}\t"Line {n}, he said\t2\t{("", "a", "b")[n % 3]}\n'
        for n, row in enumerate(rows)
    ]
    tables = {"validated": lines[:10], "other": lines[10:20], "invalidated": lines[20:], "dev": []}
    for name, part in tables.items():
        write(tmp_path / f"{name}.tsv", header + "".join(part))
    assert set(load(tmp_path).labels.values()) == {f"line {n} he said" for n in range(20)}
    assert "await votes" in load(tmp_path).method
    assert len(load(tmp_path / "validated.tsv").labels) == 10
    assert sorted(load(f"{tmp_path}:accent").labels.values()) == ["a"] * 7 + ["b"] * 6

    for name, part in {"train": lines[:5], "dev": lines[5:7], "test": lines[7:10]}.items():
        write(tmp_path / f"{name}.tsv", header + "".join(part))
    assert [len(part) for part in load(tmp_path).folds[0].values()] == [5, 2, 3]


def test_segments_are_the_same_in_every_layout(tmp_path):
    path = str(record(tmp_path / "long.flac", 0, seconds=3))
    spans = [(round(n * 0.3, 1), f"word {n}") for n in range(10)]
    rows = [{"path": path, "start": s, "end": round(s + 0.3, 1), "text": t} for s, t in spans]
    clean = facts(load(write_table(tmp_path / "t.csv", rows)))
    assert {clip[3] for fold in clean[1] for clip in fold["test"]} >= {(0.3, 0.6), (2.7, None)}

    nemo = [{"audio_filepath": path, "offset": s, "duration": 0.3, "text": t} for s, t in spans]
    del nemo[0]["offset"]
    assert facts(load(write_lines(tmp_path / "nemo.json", nemo))) == clean

    kaldi = tmp_path / "data" / "all"
    write(kaldi / "wav.scp", "r flac -c -d -s long.flac |\n")
    ends = [row["end"] for row in rows[:-1]] + [-1]
    write(kaldi / "segments", "".join(f"u{n} r {s} {ends[n]}\n" for n, (s, _) in enumerate(spans)))
    write(kaldi / "text", "".join(f"u{n} {text}\n" for n, (_, text) in enumerate(spans)))
    write(kaldi / "utt2spk", "".join(f"u{n} u{n}\n" for n in range(10)))
    assert facts(load(kaldi)) == clean

    # A supervision's start counts from its cut's.
    inside = [{"start": s - 0.1, "duration": 0.3, "text": t} for s, t in spans]
    cut = {"start": 0.1, "supervisions": inside, "recording": made.recording({"path": path})}
    assert facts(load(write_lines(tmp_path / "cuts.jsonl", [cut]))) == clean


def test_no_command_of_wav_scp_is_run(full_rows, tmp_path):
    folder = made.as_kaldi(tmp_path / "kaldi", full_rows)
    rest = (folder / "wav.scp").read_text().split("\n", 1)[1]
    write(folder / "wav.scp", f"r0 touch {tmp_path}/ran |\n{rest}")
    assert "wav.scp, line 1: the line names no plain audio file" in refusal(folder)
    assert not (tmp_path / "ran").exists()


def test_lhotse_audio_that_is_not_a_plain_file_is_refused(full_rows, tmp_path):
    cuts = [made.cut(row) for row in full_rows]
    cuts[0]["recording"]["sources"][0]["type"] = "command"
    cuts[1]["recording"]["sources"][0]["channels"] = [0, 1]
    cuts[2]["recording"]["transforms"] = [{"name": "Speed", "kwargs": {"factor": 1.1}}]
    cuts[3] = {"id": "m", "tracks": [], "type": "MixedCut"}
    del cuts[4]["supervisions"][0]["duration"]
    message = refusal(write_lines(tmp_path / "cuts.jsonl", cuts))
    causes = ["its audio is a command", "its channels", "its recording is tr", "the cut is mixed"]
    for line, cause in enumerate([*causes, "a field is missing"], start=1):
        assert f"line {line}: {cause}" in message


def test_two_tables_are_not_chosen_between(rows, tmp_path):
    write_table(tmp_path / "old.csv", rows)
    write_table(tmp_path / "new.csv", rows)
    assert "new.csv" in refusal(tmp_path)


@pytest.mark.parametrize("layout", [*LAYOUTS, made.as_class_folders])
def test_too_many_rows_are_refused(full_rows, layout, tmp_path, monkeypatch):
    path = layout(tmp_path / "set", full_rows)
    monkeypatch.setattr(sheet, "MOST_ROWS", 24)
    assert len(load(path).labels) == 24
    monkeypatch.setattr(sheet, "MOST_ROWS", 23)
    assert "limit of 23 utterances" in refusal(path)
