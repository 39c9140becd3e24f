"""The main job, through the real command."""

import getpass
import json
import shutil
import subprocess
from pathlib import Path

import numpy as np
from uv import find_uv_bin

from tests.download_server import serve
from tests.end_to_end.support import VENV, models_of, write_model
from tests.support import ROOT


def test_make_bench_gives_the_exact_cost_when_nothing_can_be_downloaded(
    store, tmp_path, monkeypatch
):
    out = tmp_path / "run"
    with serve(tmp_path) as empty:
        monkeypatch.delenv("HARNESS_OFFLINE")
        monkeypatch.setenv("HARNESS_MIRROR", empty.url)
        command = [
            "make",
            "-o",
            "install",
            "bench",
            "MODEL=wav2vec2",
            f"ARGS=--runtime venv --out {out}",
        ]
        done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=True)
    (model,) = json.loads((out / "results.json").read_text())["models"]
    cost = model["cost"]
    assert cost["params"] == 95_044_608
    assert (cost["upstream_macs"], cost["superb_macs"]) == (1_665_522_780_160, 1_669_156_022_848)
    assert cost["downstream_macs"] == {
        "asr": 49_463_083_008,
        "sid": 16_539_648,
        "se": 120_973_810_176,
        "ss": 64_967_146_496,
    }
    assert cost["total_macs"]["asr"] == cost["upstream_macs"] + cost["downstream_macs"]["asr"]
    assert model["environment"]["packages"]["fairseq"] == "0.12.2"
    assert model["features"] is None
    assert not list(store.root.glob("extract/*/frames"))
    for text in (done.stdout, (out / "report.html").read_text()):
        said = " ".join(text.split())
        assert all(part in said for part in ("404", "--checkpoint", "--data librispeech="))
        assert "1,665,522,780,160" in said


def test_strict_makes_an_unreachable_input_an_error(harness, tmp_path):
    done = harness("run", "wav2vec2", "--strict", *VENV, status=1)
    assert "--checkpoint" in done.stderr
    assert not list(tmp_path.glob("runs/*"))


def test_real_weights_and_recordings_are_extracted_once(harness, store, data, wav2vec2_960h):
    manifest = ROOT / "manifests" / "wav2vec2-960h.yaml"
    arguments = ("run", manifest, "--strict", f"--data=librispeech={data}/LibriSpeech", "--json")
    first, again = (models_of(harness(*arguments, *VENV))["wav2vec2-960h"] for _ in range(2))
    features = first["features"]
    assert (features["layers"], features["width"], features["utterances"]) == (13, 768, 32)
    shapes = [np.load(file, "r").shape for file in store.root.glob("extract/*/frames/*.npy")]
    assert len(shapes) == 32
    assert max(shapes) == (13, 1018, 768)
    assert all(job["environment"]["peak_memory_bytes"] < 4e9 for job in first["jobs"])
    assert [job["reused"] for job in first["jobs"] + again["jobs"]] == [False, False, True, True]
    assert again["features"] == features


def test_one_failure_does_not_stop_the_others(harness, tmp_path):
    broken = write_model(tmp_path, "broken", in_build="raise RuntimeError('no such layer')")
    (tmp_path / "typo.yaml").write_text("name: typo\nfamliy: fairseq\n")
    harness("init", "mine")
    targets = (broken, "typo.yaml", "mine.yaml")
    done = harness("run", *targets, "--json", "--out=run", "--jobs=2", *VENV, status=2)
    failed, refused, mine = models_of(done).values()
    assert "no such layer" in failed["error"]
    assert "Did you mean 'family'" in refused["error"]
    assert (mine["status"], mine["cost"]["layers"]) == ("ok", 3)
    harness("verify", "run")
    log = (tmp_path / "run/models" / failed["folder"] / "logs/profile.log").read_text()
    assert "no such layer" in log
    private = (str(tmp_path), f"{Path.home()}/", f"/{getpass.getuser()}/")
    for file in filter(Path.is_file, (tmp_path / "run").rglob("*")):
        assert not any(part in file.read_text() for part in private), file


def test_own_recordings_get_no_leaderboard_comparison(harness, data, tmp_path):
    done = harness("run", "fbank", "--audio", data / "awkward", "--json", "--out=run", *VENV)
    model = models_of(done)["fbank"]
    assert (model["features"]["utterances"], model["published"]) == (8, None)
    report = (tmp_path / "run" / "report.md").read_text()
    assert "resampled" in report
    assert "mixed down" in report
    held = "".join(file.read_text() for file in (tmp_path / "run").rglob("*") if file.is_file())
    assert [name for name in ("awkward", "LJ002", "stereo_8bit", "mono_c0") if name in held] == []


def test_it_works_when_installed_from_a_wheel_or_a_git_url(store, tmp_path):
    def run(*command, cwd=tmp_path):
        return subprocess.run(command, cwd=cwd, capture_output=True, text=True, check=True)

    source, uv = tmp_path / "source", find_uv_bin()
    for name in run("git", "ls-files", "-co", "--exclude-standard", cwd=ROOT).stdout.splitlines():
        if (ROOT / name).exists():
            (source / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, source / name)
    git = ("git", "-C", source, "-c", "user.name=test", "-c", "user.email=test@localhost")
    for step in (["init"], ["add", "."], ["commit", "-m", "test"]):
        run(*git, *step)
    run(uv, "build", "--wheel", "--out-dir", tmp_path, source)
    (wheel,) = tmp_path.glob("*.whl")

    for name, package, verb in [("a", wheel, "profile"), ("b", f"git+file://{source}", "run")]:
        run(uv, "venv", "--python=3.11", name)
        run(uv, "pip", "install", "--python", name, "-c", ROOT / "requirements.lock", package)
        done = run(tmp_path / name / "bin/harness", verb, "wav2vec2", "--json", *VENV)
        model = models_of(done)["wav2vec2"]
        assert model["cost"]["superb_macs"] == 1_669_156_022_848
        assert "typer" not in model["environment"]["packages"]
