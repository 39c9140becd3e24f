"""The cost that belongs to an answer, a budget for it, and what went wrong for whom."""

import csv
import json

import pytest
import soundfile

from harness import InputError, api
from tests.end_to_end.support import HEARS, VENV, write_digits, write_model
from tests.upstreams.checkpoints import save_torchaudio, tiny_model


@pytest.fixture
def table(data, tmp_path):
    return write_digits(data, tmp_path, "01")


def rows_of(file):
    with file.open(encoding="utf-8", newline="") as stream:
        return list(csv.DictReader(stream))


def test_each_state_costs_what_its_cut_does_and_a_budget_cuts_there(store, table, tmp_path):
    checkpoint = save_torchaudio(tiny_model(num_hidden_layers=3), tmp_path / "tiny.pt")
    options = {"dataset": {"digits": table}, "runtime": "venv"}
    whole = api.run(checkpoint, **options).results.models[0]
    costs = whole.layers["digits"].macs_per_clip

    (clips := tmp_path / "clips").mkdir()
    for number, row in enumerate(rows := rows_of(table)):
        (clips / f"{number}.wav").symlink_to(row["path"])
    cuts = api.profile(checkpoint, depth=[1, 3], audio=clips, runtime="venv").results.models
    assert [cut.cost.upstream_macs / len(rows) for cut in cuts] == [costs[1], costs[3]]

    run = api.run(checkpoint, max_macs=costs[2] - 1, out=tmp_path / "run", **options)
    limited = run.results.models[0]
    assert limited.layers["digits"].macs_per_clip == costs[:2]
    assert limited.layers["digits"].test == pytest.approx(whole.layers["digits"].test[:2])
    assert limited.cost == whole.cost
    extracted = store.path("extract", limited.linear_probes["digits"].extraction)
    assert json.loads((extracted / "job.json").read_bytes())["model"]["depth"] == 1
    api.verify(run.folder)

    none = api.run(checkpoint, max_macs=costs[0] - 1, **options).results.models[0]
    assert (none.tasks, "--max-macs" in none.skipped[0].cause) == ({}, True)


def test_a_model_that_cannot_be_cut_competes_with_the_states_that_fit(store, table, tmp_path):
    manifest = write_model(tmp_path, "solid", width=400)
    options = {"dataset": {"digits": table}, "runtime": "venv"}
    costs = api.run(manifest, **options).results.models[0].layers["digits"].macs_per_clip
    limited = api.run(manifest, max_macs=costs[1] - 1, **options).results.models[0]
    assert limited.layers["digits"].macs_per_clip == costs[:1]


def test_predictions_have_real_names_and_add_up_to_the_figures(harness, table, tmp_path):
    table.write_text(table.read_text().replace(",one,", ",=one,"))
    options = (f"--dataset=digits={table}", "--predictions=anna.csv", "--json", *VENV)
    done = harness("run", "fbank", *options, "--by=speaker", "--out=run")
    (model,) = json.loads(done.stdout)["models"]
    rows, listed = rows_of(tmp_path / "anna.csv"), {row["path"]: row for row in rows_of(table)}
    assert ",".join(rows[0]) == "path,start,end,model,truth,prediction,confidence,speaker"
    assert sorted(row["path"] for row in rows) == sorted(listed)
    for row in rows:
        assert row["truth"] == {"zero": "zero", "=one": "'=one"}[listed[row["path"]]["label"]]
        assert row["speaker"] == listed[row["path"]]["speaker"]
        assert 0.5 <= float(row["confidence"]) <= 1
    right = sum(row["truth"] == row["prediction"] for row in rows)
    assert model["tasks"]["digits"]["accuracy"] == pytest.approx(100 * right / len(rows))
    assert len(model["subgroups"]["digits"]) == 6
    assert [name for name in ("anna", "george") if name in done.stdout] == []
    assert "anna.csv already exists" in harness("run", "fbank", *options, status=2).stderr


def test_a_column_called_as_one_of_the_predictions_is_kept_beside_it(store, table, tmp_path):
    header, *lines = table.read_text().splitlines()
    systems = [f"{line},tts-{number % 2}" for number, line in enumerate(lines)]
    table.write_text("\n".join([f"{header},model", *systems]))
    file = tmp_path / "answers.csv"
    api.run("fbank", dataset={"digits": table}, by="model", predictions=file, runtime="venv")
    found = {(row["model"], row["by model"]) for row in rows_of(file)}
    assert found == {("fbank", "tts-0"), ("fbank", "tts-1")}


def test_predictions_are_refused_inside_the_run(store, table, tmp_path):
    places = {"out": tmp_path / "run", "predictions": tmp_path / "run" / "p.csv"}
    with pytest.raises(InputError, match="lies in the run's folder"):
        api.run("fbank", dataset={"digits": table}, runtime="venv", **places)


def test_a_clip_that_is_too_short_is_named_before_any_extraction(harness, store, table, tmp_path):
    soundfile.write(tmp_path / "blip-anna.wav", [0.1, -0.1] * 50, 16_000)
    table.write_text(f"{table.read_text()}blip-anna.wav,one,theo\n")
    manifest = write_model(tmp_path, "hears", in_forward=HEARS)
    done = harness("run", manifest, f"--dataset=digits={table}", "--json", *VENV, status=2)
    assert "blip-anna.wav (" in done.stderr
    assert "labels.csv, line 50" in done.stderr
    assert "too short" in done.stdout
    assert "anna" not in done.stdout
    assert not list(store.root.glob("extract/*/job.json"))
