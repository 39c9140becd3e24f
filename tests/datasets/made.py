"""Small datasets of noise, and the facts of a dataset written in each layout."""

import csv
import gzip
import json
import re
import shlex
import shutil
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest
import soundfile

from harness.corpora.datasets.dataset import Dataset, declared_columns
from harness.corpora.datasets.layouts import read_dataset
from harness.errors import InputError
from harness.store.entries import Store
from harness.suites.own.task import own_data


def described(path, task="t", kind=None, tokens=False, column=None, audio_root=None):
    return Dataset(Path(path), task, kind, tokens, declared_columns(column), audio_root)


def load(path, *, seed=0, named=False, probing="linear", by=None, **description):
    dataset = described(path, **description)
    return own_data(dataset, Store.default(), probing, seed=seed, named=named, by=by)


def read(path, **description):
    """The rows as they are listed, before any audio is checked."""
    listing = read_dataset(described(path, **description), Store.default())
    listing.problems.raise_any()
    return listing


def options_offered(path, **description):
    """What follows each --column in the reader's question."""
    with pytest.raises(InputError) as raised:
        read(path, **description)
    words = shlex.split(re.sub(r"\.( |$)", " ", raised.value.remedy))
    return [pair for flag, pair in pairwise(words) if flag == "--column"]


def refusal(path, **options):
    with pytest.raises(InputError) as raised:
        load(path, **options)
    return str(raised.value)


def facts(data):
    """All of a task but where its files lie."""

    def clip(each):
        span = getattr(each, "start", None), getattr(each, "end", None)
        return each.id, each.kind, hash(each.path.read_bytes()), span

    folds = [{split: list(map(clip, part)) for split, part in fold.items()} for fold in data.folds]
    return data.kind, folds, data.labels, data.speakers, data.method


def record(path, seed, seconds=0.05):
    path.parent.mkdir(parents=True, exist_ok=True)
    noise = np.random.default_rng(seed).integers(-9000, 9000, round(16_000 * seconds), np.int16)
    soundfile.write(path, noise, 16_000)
    return path


def moods(folder):
    """Four speakers say each of two moods three times."""
    rows = []
    for number in range(24):
        speaker = ("ingrid", "joao", "kwame", "leila")[number % 4]
        name = f"audio/{speaker}_{number}.wav"
        record(folder / name, number)
        rows.append({"path": name, "label": ("calm", "cross")[number // 12], "speaker": speaker})
    return rows


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    raw = text.encode()
    path.write_bytes(gzip.compress(raw) if path.suffix == ".gz" else raw)
    return path


def write_table(path, rows, delimiter=","):
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]), delimiter=delimiter)
        writer.writeheader()
        writer.writerows(rows)
    return path


def write_lines(path, entries):
    return write(path, "".join(json.dumps(entry) + "\n" for entry in entries))


def renamed(rows, **names):
    return [{names.get(key, key): cell for key, cell in row.items()} for row in rows]


def without(rows, *names):
    return [{key: cell for key, cell in row.items() if key not in names} for row in rows]


# Each takes rows with a full path, a label and a speaker, and returns what to give as the dataset.


def as_tsv(folder, rows):
    return write_table(folder / "all.tsv", renamed(rows, path="File", label="Emotion"), "\t")


def as_nemo(folder, rows):
    rows = [row | {"duration": _seconds(row), "offset": 0, "text": "-"} for row in rows]
    return write_lines(folder / "manifest.json", renamed(rows, path="audio_filepath"))


def as_audio_folder(folder, rows):
    write_lines(folder / "metadata.jsonl", renamed(_moved(folder, rows), path="file_name"))
    return folder


def as_exported_list(folder, rows):
    entries = [row | {"audio": {"path": row["path"], "bytes": None}} for row in rows]
    return write(folder / "all.json", json.dumps(without(entries, "path"), indent=2))


def as_common_voice(folder, rows):
    rows = renamed(_moved(folder / "clips", rows), speaker="client_id", label="accents")
    write_table(folder / "validated.tsv", [row | {"sentence": "Hi."} for row in rows], "\t")
    return f"{folder}:accents"


def as_kaldi(folder, rows):
    lines = {
        "wav.scp": lambda n, row: f"r{n} {row['path']}",
        "segments": lambda n, row: f"u{n} r{n} 0.00 {_seconds(row):.2f}",
        "utt2spk": lambda n, row: f"u{n} {row['speaker']}",
        "utt2emo": lambda n, row: f"u{n}\t{row['label']}",
        "utt2dur": lambda n, row: f"u{n} {_seconds(row)}",
    }
    for name, line in lines.items():
        write(folder / name, "".join(line(n, row) + "\n" for n, row in enumerate(rows)))
    return folder


def as_supervisions(folder, rows):
    write_lines(folder / "x_recordings_all.jsonl.gz", map(recording, rows))
    write_lines(folder / "x_supervisions_all.jsonl.gz", map(supervision, rows))
    return folder


def as_cuts(folder, rows):
    return write_lines(folder / "cuts.jsonl.gz", map(cut, rows))


def recording(row):
    source = {"type": "file", "channels": [0], "source": row["path"]}
    return {"id": row["path"], "sources": [source], "sampling_rate": 16_000}


def supervision(row):
    span = {"start": 0, "duration": _seconds(row), "channel": 0}
    said = {"speaker": row["speaker"], "language": "German", "custom": {"emotion": row["label"]}}
    return {"id": row["path"], "recording_id": row["path"], **span, **said}


def cut(row):
    parts = {"supervisions": [supervision(row)], "recording": recording(row)}
    return {"id": row["path"], "start": 0, "duration": _seconds(row), **parts, "type": "MonoCut"}


def as_class_folders(folder, rows):
    for row in rows:
        _moved(folder / row.get("split", "") / row["label"].title(), [row])
    return folder


def _seconds(row):
    return soundfile.info(row["path"]).duration


def _moved(folder, rows):
    folder.mkdir(parents=True, exist_ok=True)
    names = [
        f"take {len(list(folder.iterdir())) + n}{Path(r['path']).suffix}"
        for n, r in enumerate(rows)
    ]
    for row, name in zip(rows, names, strict=True):
        shutil.copyfile(row["path"], folder / name)
    return [row | {"path": name} for row, name in zip(rows, names, strict=True)]
