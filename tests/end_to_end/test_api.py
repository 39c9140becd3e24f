"""The Python API, as users install and call it."""

import json
import os
import re
import subprocess
import sys

import numpy as np
import pytest
from uv import find_uv_bin

import harness as api
from tests.end_to_end.support import VENV, write_digits, write_model
from tests.support import ROOT


def test_the_documented_examples_run_from_a_wheel(harness, data, tmp_path):
    uv, installed = find_uv_bin(), tmp_path / "installed"
    subprocess.run([uv, "build", "--quiet", "--wheel", "--out-dir", tmp_path, ROOT], check=True)
    (wheel,) = tmp_path.glob("*.whl")
    install = [uv, "pip", "install", "--quiet", "--no-deps", "--python", sys.executable]
    subprocess.run([*install, "--target", installed, wheel], check=True)
    assert (installed / "harness" / "py.typed").exists()

    harness("init")
    write_digits(data, tmp_path)
    (tmp_path / "recordings").symlink_to(data / "awkward")
    examples = re.findall(r"(?s)```python\n(.*?)```", (ROOT / "docs" / "api.md").read_text())
    script = "".join([*examples, "print(harness.__file__)"])
    environment = os.environ | {"PYTHONPATH": str(installed)}
    done = subprocess.run(
        [sys.executable, "-c", script],
        cwd=tmp_path,
        env=environment,
        capture_output=True,
        text=True,
    )
    assert not done.stderr, done.stderr
    assert done.stdout.split()[1:3] == ["words", "balanced_accuracy"]
    assert "\nmy-model None params" in done.stdout
    assert done.stdout.endswith(f"{installed}/harness/__init__.py\n")
    assert sorted(path.name for path in (tmp_path / "runs").iterdir()) == [
        "both",
        "paper",
        "paper.zip",
    ]


def test_importing_it_brings_in_nothing_slow():
    slow = "{'torch', 'numpy', 'pydantic', 'rich'} & {*sys.modules}"
    script = f"import sys, harness; harness.run, harness.profile; print({slow})"
    assert subprocess.check_output([sys.executable, "-c", script], cwd=ROOT) == b"set()\n"


def test_a_failure_is_raised_only_if_no_target_succeeded(store, tmp_path, capfd):
    broken = write_model(tmp_path, "broken", in_build="raise RuntimeError('no such layer')")
    with pytest.raises(api.InputError, match="no such layer"):
        api.profile(broken, runtime="current")
    run = api.profile([broken, write_model(tmp_path, "tiny")], runtime="current")
    assert [model.status for model in run.results.models] == ["failed", "ok"]
    assert (list(run.errors), run.folder) == (["broken"], None)
    assert capfd.readouterr() == ("", "")


def test_features_come_under_the_recordings_names_whatever_the_seed(harness, store, data, tmp_path):
    audio = tmp_path / "audio"
    (audio / "deep").mkdir(parents=True)
    sources = {"a.wav": "mono_c0.wav", "a.flac": "stereo_8bit.flac", "deep/b.c.mp3": "stereo.mp3"}
    for name, source in sources.items():
        (audio / name).symlink_to(data / "awkward" / source)
    harness("features", "fbank", "--audio", audio, "--out=states", *VENV)
    index = json.loads((tmp_path / "states" / "features.json").read_text())
    assert index["files"] == {
        "a.flac": "a.flac.npy",
        "a.wav": "a.wav.npy",
        "deep/b.c.mp3": "deep/b.c.npy",
    }
    for name, states in api.features("fbank", audio=audio, runtime="venv").items():
        assert (len(states), states.shape[2], states.dtype) == (1, 240, np.float32)
        np.testing.assert_array_equal(states, np.load(tmp_path / "states" / index["files"][name]))
    again = api.run("fbank", audio=audio, runtime="venv", seed=7, include_private=True)
    seeded = again.results.models[0]
    assert [job.reused for job in seeded.jobs] == [True, True]
    assert seeded.features.sha256 == index["sha256"]
