"""From a table to a model that runs without the harness, through the real command."""

import csv
import io
import json
import re
import shutil
from itertools import permutations

import numpy as np
import pytest
import soundfile

import harness as api
from harness.analysis.estimates import TaskEstimates
from harness.cli.present import present_run
from harness.corpora.decode import decode
from harness.environments.families import SHARED_LOCK
from harness.pipeline.exports.answers import DECODINGS
from harness.tasks.kinds import KINDS
from tests.end_to_end.support import write_model
from tests.exports.made import run_readme
from tests.support import new_store

WORDS = {"0": "zero", "1": "=one", "2": "Zwei, ß", "3": "3", "4": "-4", "5": "five"}


def write_tune(file, letters):
    """Each letter is a tone, between pauses."""
    time = np.arange(1600) / 16_000
    tones = [np.pad(np.sin(2000 * (ord(each) - 96) * time), 800) for each in letters]
    noise = np.random.default_rng(list(letters.encode())).normal(size=3200 * len(letters))
    soundfile.write(file, np.concatenate(tones) / 4 + noise / 100, 16_000)
    return file


def write_tunes(folder):
    texts = map("".join, permutations("abcd"))
    rows = [f"{write_tune(folder / f'{text}.wav', text)},{text}" for text in texts]
    (folder / "tunes.csv").write_text("\n".join(["path,text", *rows]))
    return folder / "tunes.csv"


@pytest.fixture(scope="module")
def made(data, tmp_path_factory):
    """FBANK's exports for classes and for transcripts."""
    folder = tmp_path_factory.mktemp("made")
    files = sorted((data / "fsdd").rglob("[0-5]_*_[0-3].wav"))
    rows = [(file, WORDS[file.name[0]], file.name.split("_")[1]) for file in files]
    with (folder / "words.csv").open("w", encoding="utf-8") as table:
        csv.writer(table).writerows([("path", "label", "speaker"), *rows])
    datasets = {"words": folder / "words.csv", "said": write_tunes(folder)}
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HARNESS_HOME", str(new_store(folder / "store").root))
        options = {"out": folder / "run", "export": folder / "clinic", "evict": True}
        run = api.run("fbank", dataset=datasets, runtime="venv", **options)
    return run, files


def rows_of(done):
    return list(csv.DictReader(io.StringIO(done.stdout)))


def test_each_task_has_its_folder_and_neither_side_holds_what_is_private(made):
    run, files = made
    assert run.exports == {task: run.folder.parent / "clinic" / task for task in ("words", "said")}
    about = json.loads((run.exports["words"] / "model.json").read_bytes())
    assert about["classes"] == sorted(WORDS.values(), key=str.casefold)
    assert (about["model"], about["state"], about["clips"]) == ("fbank", 0, len(files))
    assert about["choice"] == run.choice["words"].model_dump()
    for file in run.exports["words"].iterdir():
        assert not re.search(rb"/(tmp|home|work|root)/|site-packages|george", file.read_bytes())
    assert not any(b"clinic" in content for content in run.files.values())
    api.verify(run.folder)


def test_it_knows_the_clips_that_it_was_fitted_on(made):
    run, files = made
    rows = api.predict(run.exports["words"], files)
    right = [
        row["prediction"] == WORDS[file.name[0]] for row, file in zip(rows, files, strict=True)
    ]
    assert np.mean(right) > 0.95
    assert all(1 / 6 < row["confidence"] <= 1 for row in rows)


@pytest.mark.parametrize("task", ["words", "said"])
def test_the_readmes_lines_give_the_same_answer(made, task, tmp_path):
    run, files = made
    folder = shutil.copytree(run.exports[task], tmp_path / "copy")
    clip = files[0] if task == "words" else write_tune(tmp_path / "new.wav", "cabbdac")
    soundfile.write(folder / "clip.wav", decode(clip), 16_000, "PCM_16")
    said = run_readme(folder, (folder / "README.md").read_text())
    (row,) = api.predict(folder, folder / "clip.wav")
    assert said[0] == row["prediction"] == {"words": "zero", "said": "cabbdac"}[task]


def test_predict_keeps_text_as_text_and_goes_on_after_a_bad_file(made, harness, tmp_path):
    run, files = made
    (tmp_path / "calls").mkdir()
    one, two = (next(file for file in files if file.name[0] == digit) for digit in "12")
    shutil.copy(one, tmp_path / "=1+1.wav")
    soundfile.write(tmp_path / 'calls/z,  "2".flac', *soundfile.read(two))
    soundfile.write(tmp_path / "calls/click.wav", np.ones(9) / 2, 16_000)
    (tmp_path / "calls/broken.mp3").write_text("no audio")
    done = harness("predict", run.exports["words"], "absent.wav", "=1+1.wav", "calls", status=2)
    assert [(row["path"], row["prediction"]) for row in rows_of(done)] == [
        ("'=1+1.wav", "'=one"),
        ('calls/z,  "2".flac', "Zwei, ß"),
    ]
    assert all(name in done.stderr for name in ("absent.wav", "click.wav", "broken.mp3"))
    assert "clinic/said" in harness("predict", run.exports["said"].parent, one, status=2).stderr


def test_a_graph_that_fails_its_check_is_refused_and_the_run_is_kept(
    made, tmp_path, monkeypatch, capsys
):
    folder = made[0].folder.parent
    monkeypatch.setenv("HARNESS_HOME", str(folder / "store"))
    monkeypatch.setattr("harness.pipeline.exports.graph._LARGEST_ERROR", -1)
    options = {"dataset": {"words": folder / "words.csv"}, "export": tmp_path / "shipped"}
    run = api.run("fbank", runtime="venv", out=tmp_path / "run", check=False, **options)
    assert present_run(run, json=False) == 1
    assert "words was not exported. The choice is fbank. ONNX" in capsys.readouterr().err
    assert not (tmp_path / "shipped").exists()
    api.verify(tmp_path / "run")
    with pytest.raises(api.HarnessError, match="not the probe's own"):
        api.run("fbank", runtime="venv", **options)

    monkeypatch.setattr("harness.pipeline.exports.graph._LARGEST_ERROR", 0.01)
    assert api.run("fbank", runtime="venv", **options).exports == {"words": tmp_path / "shipped"}


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({}, "needs linear probes"),
        ({"suite": "quick"}, "needs linear probes"),
        ({"suite": "linear", "export": "taken"}, "Give --export a new folder"),
        ({"suite": "linear", "out": "run", "export": "run/model"}, "in one another"),
        ({"suite": "linear", "out": "new/run"}, "in one another"),
        ({"suite": "linear", "predictions": "new/all.csv"}, "is to be shipped"),
    ],
)
def test_what_can_give_no_export_is_refused_at_once(store, tmp_path, monkeypatch, options, cause):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "taken").mkdir()
    (tmp_path / "taken/model.onnx").touch()
    with pytest.raises(api.InputError, match=cause):
        api.run("fbank", runtime="venv", **{"export": "new"} | options)
    assert not (store.root / "profile").exists()


def test_a_lock_without_the_exporter_is_refused_before_it_is_built(store, tmp_path):
    shutil.copy(SHARED_LOCK, tmp_path / "own.lock")
    manifest = write_model(tmp_path, "mine")
    manifest.write_text(manifest.read_text().replace("torchaudio", "own.lock"))
    with pytest.raises(api.InputError, match=r"Add onnxscript to .*own\.lock"):
        api.run(manifest, suite="linear", runtime="venv", export=tmp_path / "new")


def test_too_few_speakers_to_tell_give_an_export_that_says_so(made, tmp_path, monkeypatch):
    folder = made[0].folder.parent
    monkeypatch.setenv("HARNESS_HOME", str(folder / "store"))
    monkeypatch.setattr(TaskEstimates, "learning", {"fbank": "too few to tell"})
    run = api.run(
        "fbank", dataset={"words": folder / "words.csv"}, runtime="venv", export=tmp_path / "new"
    )
    assert not run.choice
    assert "Too few were tested" in (tmp_path / "new/README.md").read_text()


def test_every_kind_that_is_exported_can_be_read():
    assert {name for name, kind in KINDS.items() if kind.exportable} <= DECODINGS.keys()
