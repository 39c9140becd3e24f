"""Regression and verification on real speech, through each command."""

import json

import soundfile

from tests.end_to_end.support import HEARS, VENV, models_of, write_model

RECIPE = """\
extends: linear
name: lab
tasks:
  loudness: {dataset: "t.csv:level", kind: regression}
  voices: {dataset: t.csv, kind: verification}
"""


def write_recipe(data, folder):
    """A second of four recordings of each speaker, each at a level of its own in decibels."""
    rows, speakers = [], sorted((data / "librispeech-slice").glob("*/test-clean/*"))[:25]
    for number, file in enumerate(f for each in speakers for f in sorted(each.rglob("*.flac"))[:4]):
        samples, rate = soundfile.read(file, start=8000, stop=24_000)
        level, name = -40.5 + number * 7 % 23, f"{file.stem}.wav"
        soundfile.write(folder / name, samples / samples.std() * 10 ** (level / 20), rate, "FLOAT")
        rows.append(f"{name},reader{name.split('-')[0]},{level}")
    (folder / "t.csv").write_text("\n".join(["path,speaker,level", *rows]) + "\n")
    (folder / "lab.yaml").write_text(RECIPE)
    return "--suite=lab.yaml", "--tasks=loudness,voices", "--json", *VENV


def test_they_go_wherever_classification_goes(harness, data, tmp_path):
    options, hears = write_recipe(data, tmp_path), write_model(tmp_path, "hears", in_forward=HEARS)
    done = harness("run", hears, *options, "--out=plain")
    results, models = json.loads(done.stdout), models_of(done)
    assert results["choice"].keys() == {"loudness", "voices"}
    for model in models.values():  # FBANK's averages would be zero if it were normalised.
        assert list(model["tasks"]["loudness"]) == ["rmse", "mae", "pearson", "spearman", "ccc"]
        assert model["tasks"]["loudness"]["pearson"] > 0.8
        assert model["tasks"]["voices"]["eer"] < 40
    harness("verify", "plain")
    assert "EER" in (tmp_path / "plain" / "report.md").read_text()

    twin = write_model(tmp_path, "twin", in_forward=HEARS)
    named = harness("screen", twin, *options, "--include-private", "--out=named")
    assert json.loads(named.stdout)["protocol"] == results["protocol"]
    assert models_of(named)["twin"]["tasks"] == models["hears"]["tasks"]
    assert "reader1089" in named.stdout
    compared = harness("compare", "plain", "named", "--json").stdout
    assert all(name in compared for name in ("hears", "twin"))
    assert "reader1089" not in compared + done.stdout

    datasets = "--dataset=loudness=t.csv:level", "--dataset=voices=t.csv"
    again = harness("reproduce", "plain", "--trust", *datasets, "--json", *VENV)
    assert models_of(again)["hears"]["tasks"] == models["hears"]["tasks"]
