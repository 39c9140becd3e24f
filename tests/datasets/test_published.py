"""Datasets in the forms in which they are published."""

import csv
import io
import json
import shlex
import shutil
import tarfile
from pathlib import Path

import openpyxl
import pyarrow
import pyarrow.parquet
import pytest

from harness.corpora.datasets.dataset import declared_columns
from harness.corpora.datasets.describing import described
from harness.corpora.datasets.names import part_alike
from harness.errors import InputError
from harness.pipeline.plan import outline
from harness.pipeline.request import Request
from harness.store import pruning
from harness.suites.prepare import prepare_suite
from tests.datasets import made
from tests.datasets.made import (
    facts,
    load,
    options_offered,
    read,
    record,
    refusal,
    renamed,
    without,
    write,
    write_table,
)


def write_parquet(path, rows, classes=None):
    """As Hugging Face's datasets does, with the audio inside and numbers for the classes."""
    classes = classes or sorted({row["label"] for row in rows}, reverse=True)
    features = {"audio": {"_type": "Audio"}, "label": {"names": classes, "_type": "ClassLabel"}}
    entries = [
        row
        | {
            "path": f"/home/maker/{Path(row['path']).name}",
            "audio": {"bytes": Path(row["path"]).read_bytes(), "path": Path(row["path"]).name},
            "label": classes.index(row["label"]) if row["label"] else -1,
        }
        for row in rows
    ]
    metadata = {"huggingface": json.dumps({"info": {"features": features}})}
    path.parent.mkdir(parents=True, exist_ok=True)
    table = pyarrow.Table.from_pylist(entries).replace_schema_metadata(metadata)
    pyarrow.parquet.write_table(table, path, row_group_size=100)
    return path


def write_shard(path, rows):
    path.parent.mkdir(parents=True, exist_ok=True)
    with tarfile.open(path, "w") as tar:
        for n, row in enumerate(rows):
            members = {
                "cls": row["label"].encode(),
                "json": json.dumps(without([row], "path", "label")[0]).encode(),
                "wav": Path(row["path"]).read_bytes(),
            }
            for part, content in members.items():
                member = tarfile.TarInfo(f"../../take{n}.{part}")
                member.size = len(content)
                tar.addfile(member, io.BytesIO(content))
    return path


def write_workbook(path, **sheets):
    book = openpyxl.Workbook()
    book.active.append(["Made by", "the lab"])
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for line in (["Recordings"], [], list(rows[0]), *(row.values() for row in rows)):
            sheet.append([int(cell) if cell.isdecimal() else cell for cell in line])
    book.save(path)
    return path


def in_shards(folder, rows, writer, name):
    for split in {row["split"] for row in rows}:
        part = without([row for row in rows if row["split"] == split], "split")
        for n in range(2):
            writer(folder / name.format(split=split, n=n), part[n::2])
    write(folder / "README.md", "# Digits")
    return folder


@pytest.fixture
def digits(data):
    with (data / "fsdd" / "digits.csv").open() as file:
        rows = [row for row in csv.DictReader(file) if row["label"] in "012"]
    return [row | {"path": str(data / "fsdd" / row["path"])} for row in rows]


def test_the_digits_are_one_protocol_and_one_set_of_audio_in_every_format(digits, store, tmp_path):
    def prepared(path):
        plan = outline("run", Request("fbank", dataset={"digits": path}))
        task = prepare_suite(store, plan.recipe, {}, plan.settings).tasks["digits"]
        return task.protocol, task.audio, task.folds

    clean = prepared(write_table(tmp_path / "t.csv", digits))
    hub = "data/{split}-0000{n}-of-00002.parquet"
    for path in (
        write_parquet(tmp_path / "t.parquet", digits),
        in_shards(tmp_path / "hub", digits, write_parquet, hub),
        in_shards(tmp_path / "converted", digits, write_parquet, "all/{split}/000{n}.parquet"),
        write_shard(tmp_path / "t.tar", digits),
        in_shards(tmp_path / "shards", digits, write_shard, "{split}-00000{n}.tar"),
        write_workbook(tmp_path / "t.xlsx", labels=digits),
    ):
        assert prepared(path) == clean


def test_audio_is_unpacked_once_inside_the_store_and_can_be_pruned(full_rows, store, tmp_path):
    shard = write_shard(tmp_path / "t.tar", full_rows)
    paths = [row.path for row in read(shard).rows]
    assert [row.path for row in read(shutil.copy(shard, tmp_path / "copy.tar")).rows] == paths
    (entry,) = pruning.entries(store, "corpora")
    assert {path.resolve().parent for path in paths} == {entry / "audio"}
    pruning.prune(store, ["corpora"], 0)
    assert not entry.exists()
    assert all(row.path.exists() for row in read(shard).rows)


def test_a_split_whose_labels_are_withheld_is_left_out(full_rows, store, tmp_path):
    hidden = [row | {"label": ""} for row in full_rows[:4]]
    for split, rows in {"train": full_rows[4:], "test": hidden}.items():
        write_parquet(tmp_path / "hub" / f"{split}.parquet", rows, ["calm", "cross"])
    listing = read(tmp_path / "hub")
    assert (len(listing.rows), listing.notes) == (
        20,
        ["Left out, as the dataset gives them no label: 4."],
    )


def test_a_cut_shard_and_a_plain_archive_are_refused(full_rows, store, tmp_path):
    shard = write_shard(tmp_path / "t.tar", full_rows)
    shard.write_bytes(shard.read_bytes()[:20_000])
    assert "Copy it again" in refusal(shard)
    assert "Unpack it" in refusal(shutil.make_archive(tmp_path / "a", "gztar", tmp_path / "audio"))


def test_metadata_in_parquet_or_a_workbook_beside_the_audio(rows, store, tmp_path):
    clean = facts(load(write_table(tmp_path / "t.csv", rows)))
    (tmp_path / "t.csv").unlink()
    write_workbook(tmp_path / "moods.xlsx", moods=rows)
    assert facts(load(tmp_path)) == clean
    table = pyarrow.Table.from_pylist(renamed(rows, path="file_name"))
    pyarrow.parquet.write_table(table, tmp_path / "metadata.parquet")
    assert facts(load(tmp_path)) == clean


def test_a_workbook_has_one_table_or_one_for_each_split(rows, tmp_path):
    assert "several tables: old, new" in refusal(
        write_workbook(tmp_path / "t.xlsx", old=rows, new=rows)
    )
    listing = read(write_workbook(tmp_path / "t.xlsx", Train=rows[:20], Test=rows[20:]))
    assert [row.split for row in listing.rows] == ["train"] * 20 + ["test"] * 4
    rows[1]["label"] = "#N/A"
    assert "sheet moods, row 5: its label" in refusal(
        write_workbook(tmp_path / "t.xlsx", moods=rows)
    )


def test_what_kaldi_says_of_speakers_is_a_column(full_rows, tmp_path):
    folder = made.as_kaldi(tmp_path / "kaldi", full_rows)
    write(folder / "spk2age", "ingrid 9\njoao 31\nkwame 64\nleila 17\n")
    write(folder / "spk2utt", "ingrid u0 u4\n")
    for listing in (read(folder, task="age"), read(f"{folder}:spk2age")):
        assert listing.kind == "regression"
        assert [row.answer for row in listing.rows[:4]] == ["9.0", "31.0", "64.0", "17.0"]


def sources(folder, name):
    """Five folds of two classes. Each source gives two takes."""
    rows = []
    for n in range(40):
        row = {"fold": n // 8 + 1, "source": 7000 + n // 2, "take": "AB"[n % 2], "n": n // 2 % 2}
        row["label"] = ("dog", "rain")[row["n"]]
        rows.append(row | {"path": record(folder / name.format(**row), n, seconds=0.25)})
    return rows


def assert_folds_and_sources(listing, rows):
    found = {row.path: row for row in listing.rows}
    in_order = [found[row["path"]] for row in rows]
    assert [(r.answer, r.fold) for r in in_order] == [(r["label"], str(r["fold"])) for r in rows]
    assert part_alike([row.group for row in in_order], [row["source"] for row in rows])


def root_offered(path):
    remedy = refusal(path).rpartition("Add --audio-root ")[2]
    return Path(shlex.split(remedy.removesuffix("."))[0])


def test_esc_50(tmp_path):
    rows = sources(tmp_path / "my esc", "audio/{fold}-{source}-{take}-{n}.wav")
    listed = renamed(rows, path="filename", n="target", label="category", source="src_file")
    table = tmp_path / "my esc" / "meta" / "esc50.csv"
    write_table(table, [row | {"filename": row["filename"].name} for row in listed])
    assert_folds_and_sources(read(tmp_path / "my esc"), rows)
    assert_folds_and_sources(read(table, audio_root=root_offered(table)), rows)


def test_esc_10_whose_folds_are_in_the_files_names(tmp_path):
    rows = sources(tmp_path, "{label}/{fold}-{source}-{take}.wav")
    assert_folds_and_sources(read(tmp_path), rows)
    ignored = read(tmp_path, column={"ignore": ["name1", "name2"]})
    assert {(row.fold, row.group) for row in ignored.rows} == {("", "")}


def test_a_takes_number_in_a_files_name_is_no_fold(tmp_path):
    for n in range(30):
        record(tmp_path / "ab"[n % 2] / f"{n % 2}_{'xyz'[n % 3]}_{n // 6}.wav", n)
    write(tmp_path / "logs" / "train.json", "[0.3, 0.2]")
    assert read(tmp_path).reading == "path, label"


def test_urbansound(tmp_path):
    rows = sources(tmp_path, "audio/fold{fold}/{source}-{take}.wav")
    listed = [
        {"slice_file_name": row["path"].name, "fsID": row["source"], "start": n, "end": n + 0.25}
        | {"salience": 1 + n % 2, "fold": row["fold"], "classID": row["n"], "class": row["label"]}
        for n, row in enumerate(rows)
    ]
    table = write_table(tmp_path / "metadata" / "UrbanSound8K.csv", listed)
    for listing in (read(tmp_path), read(table, audio_root=root_offered(table))):
        assert_folds_and_sources(listing, rows)
        assert {(row.start, row.end) for row in listing.rows} == {(0, None)}


def test_folders_of_folds_are_never_classes(tmp_path):
    rows = sources(tmp_path, "fold{fold}/{source}-{take}.wav")
    assert "no labels" in refusal(tmp_path)
    listed = [{"slice": r["path"].name, "class": r["label"], "src": r["source"]} for r in rows]
    write_table(tmp_path / "classes.csv", listed)
    assert_folds_and_sources(read(tmp_path), rows)


def test_speech_commands(tmp_path):
    names = [
        f"{word}/{n:08x}_nohash_{take}.wav" for word in "ab" for n in range(4) for take in "01"
    ]
    for n, name in enumerate([*names, "_background_noise_/tap.wav"]):
        record(tmp_path / name, n)
    write(tmp_path / "validation_list.txt", "\n".join(n for n in names if "2_" in n))
    write(tmp_path / "testing_list.txt", "\r\n".join(n for n in names if "3_" in n))
    rows = read(tmp_path).rows
    assert {row.answer for row in rows} == {"a", "b"}
    splits = {(int(row.speaker), row.split) for row in rows}
    assert splits == {(0, "train"), (1, "train"), (2, "dev"), (3, "test")}


def test_paths_that_start_a_folder_up(rows, tmp_path):
    for name, part in {"train": rows[:20], "valid": rows[20:]}.items():
        write_table(tmp_path / "data" / f"{name}_data.csv", part)
    write(tmp_path / "data" / "speakers.csv", "speakerId,age\ningrid,9\n")
    for given in (tmp_path, tmp_path / "data"):
        assert [row.path for row in read(given).rows] == [tmp_path / row["path"] for row in rows]


def test_a_namesake_never_stands_in_for_a_file(rows, tmp_path):
    shutil.copytree(tmp_path / "audio", tmp_path / "noisy" / "audio")
    (tmp_path / rows[0]["path"]).unlink()
    assert "line 2: there is no file" in refusal(write_table(tmp_path / "t.csv", rows))
    bare = write_table(tmp_path / "t.csv", [r | {"path": Path(r["path"]).name} for r in rows[1:]])
    assert f"--audio-root {tmp_path}/audio or --audio-root {tmp_path}/noisy/audio" in refusal(bare)


def test_a_stale_path_beside_a_good_one(rows, tmp_path):
    clean = facts(load(write_table(tmp_path / "t.csv", rows)))
    stale = [row | {"path": f"/gone/{row['path']}", "file_name": row["path"]} for row in rows]
    assert facts(load(write_table(tmp_path / "t.csv", stale))) == clean


@pytest.mark.parametrize("indent", [None, 2])
def test_speechbrain(tmp_path, indent):
    path = record(tmp_path / "corpus" / "wav" / "long.wav", 0, seconds=3)
    spans = {f"u{n}": {"start": n * 4000, "stop": n * 4000 + 3200} for n in range(8)}
    by_id = {
        key: {"wav": {"file": "{data_root}/wav/long.wav", **span}, "length": 3, "words": key}
        for key, span in spans.items()
    }
    rows = [
        {"ID": key, "duration": 3.0, "wav": "$data_root/wav/long.wav", **span, "wrd": key}
        for key, span in spans.items()
    ]
    folder = tmp_path / "results" / "save"
    tables = (
        write(folder / "a.json", json.dumps(by_id, indent=indent)),
        write_table(folder / "b.csv", rows),
    )
    for table in tables:
        listed = read(table, audio_root=tmp_path / "corpus").rows
        assert [(r.path, r.start, r.end) for r in listed] == [
            (path, n / 4, pytest.approx(n / 4 + 0.2)) for n in range(8)
        ]
        assert "--audio-root" in refusal(table)


def test_common_voice_spontaneous_speech(rows, tmp_path):
    (tmp_path / "audio").rename(tmp_path / "audios")
    listed = [
        {"client_id": row["speaker"], "audio_id": n, "audio_file": Path(row["path"]).name}
        | {"duration_ms": 50, "prompt_id": n % 6, "prompt": f"Why {n % 6}?"}
        | {"transcription": f"Because {n}" * (n != 0), "votes": 1, "language": "Scots"}
        | {"split": ["train", "train", "dev", "test", "", "unassigned"][n % 6]}
        for n, row in enumerate(rows)
    ]
    write_table(tmp_path / "ss-corpus-sco.tsv", listed, "\t")
    write_table(tmp_path / "ss-reported-audios-sco.tsv", without(listed, "transcription"), "\t")
    kept = [f"Because {n}" for n in range(1, 24) if n % 6 < 4]
    assert [row.answer for row in read(tmp_path).rows] == kept


@pytest.mark.parametrize(
    ("name", "line"),
    [
        ("metadata.csv", '{id}|"It is {n}, he said|it is number {n}'),
        ("dev.tsv", '{n}\t{id}.wav\t"It is {n}, he said\tit is number {n}\ti t | i s |\t800\tMALE'),
    ],
)
def test_a_table_without_a_header(tmp_path, name, line):
    paths = [record(tmp_path / "wavs" / f"LJ001-{n:04}.wav", n) for n in range(6)]
    write(tmp_path / name, "\n".join(line.format(id=p.stem, n=n) for n, p in enumerate(paths)))
    listing = read(tmp_path, column=options_offered(tmp_path)[:1])
    assert listing.kind == "recognition"
    assert [(row.path, row.answer) for row in listing.rows] == [
        (path, f'"It is {n}, he said') for n, path in enumerate(paths)
    ]


def test_each_of_several_datasets_gets_the_options_that_fit_it(rows, tmp_path):
    plain = made.described(write_table(tmp_path / "a.csv", rows), "a")
    apart = made.described(write_table(tmp_path / "x/y/b.csv", renamed(rows, speaker="vp")), "b")
    (tmp_path / "x" / "root").mkdir()
    for n, row in enumerate(rows):
        row["path"] = f"{n}.flac"
        record(tmp_path / "x" / "root" / row["path"], n)
    write_table(apart.path, renamed(rows, speaker="vp"))
    columns, root = declared_columns(["group=VP"]), tmp_path / "x" / "root"
    done = described([plain, apart], columns, root)
    assert [(each.columns, each.audio_root) for each in done] == [((), None), (columns, root)]
    with pytest.raises(InputError, match="no dataset has it"):
        described([plain, apart], declared_columns(["group=ward"]), None)
    with pytest.raises(InputError, match="holds no dataset's recordings"):
        described([plain, apart], (), tmp_path / "x" / "y")
