"""The commands that prepare and inspect a machine."""

import hashlib
import subprocess

from harness.models.targets import bundled_manifests
from tests.download_server import serve
from tests.end_to_end.support import VENV, models_of, write_model
from tests.support import ROOT


def test_models_lists_every_bundled_manifest(harness):
    listed = {line.split()[0] for line in harness("models").stdout.splitlines() if line.strip()}
    assert listed >= bundled_manifests().keys() >= {"fbank", "wavlm-large", "whisper-tiny"}


def test_init_never_overwrites(harness, tmp_path):
    harness("init", "models/mine")
    (tmp_path / "models" / "mine.yaml").write_text("edited")
    assert "already exists" in harness("init", "models/mine", status=2).stderr
    assert (tmp_path / "models" / "mine.yaml").read_text() == "edited"


def test_a_fetched_and_built_store_works_with_no_network(harness, data, tmp_path, monkeypatch):
    (tmp_path / "weights.pt").write_text("the weights")
    manifest = write_model(
        tmp_path, "tiny", in_build="assert open(checkpoint).read() == 'the weights'"
    )
    recordings = f"--data=librispeech={data}/LibriSpeech"
    with serve(tmp_path) as server, monkeypatch.context() as online:
        online.delenv("HARNESS_OFFLINE")
        manifest.write_text(
            manifest.read_text() + f"checkpoint: {server.url}/weights.pt?key=s3cret\n"
        )
        said = harness("fetch", manifest, "voxceleb1", recordings, status=1).stderr
    assert f"Ready: {manifest}" in said
    assert "--data voxceleb1=DIR" in said
    assert harness("build", manifest, *VENV).stdout.startswith("torchaudio: venv")

    done = harness("run", manifest, recordings, "--strict", "--json", "--out=run", *VENV)
    digest = hashlib.sha256(b"the weights").hexdigest()
    assert models_of(done)["tiny"]["inputs"]["checkpoint"] == digest
    kept = (tmp_path / "run/models/01-tiny/manifest.yaml").read_text()
    assert digest in kept
    assert "s3cret" not in kept

    assert "features" in harness("cache").stdout
    harness("cache", "prune")
    assert not list(tmp_path.glob("store/extract/*/frames"))
    harness("verify", "run")


def test_an_own_family_is_locked_and_its_packages_are_there(harness, store, tmp_path):
    # Its environment must not outlive the test.
    (store.root / "virtualenvs").unlink()
    (tmp_path / "extra.in").write_text("six==1.16.0\n")
    manifest = write_model(tmp_path, "tiny", in_build="import six")
    manifest.write_text(manifest.read_text().replace("torchaudio", "extra.in"))
    model = models_of(harness("profile", manifest, "--json", *VENV))["tiny"]
    lock = (tmp_path / "extra.lock").read_bytes()
    assert model["environment"]["packages"]["six"] == "1.16.0"
    assert model["environment"]["lock_sha256"] == hashlib.sha256(lock).hexdigest()
    assert b"://" not in lock


def test_doctor_gives_a_remedy_for_what_is_missing(harness, tmp_path, monkeypatch):
    monkeypatch.setenv("COLUMNS", "300")
    rows = {line.split()[0]: line for line in harness("doctor").stdout.splitlines() if line.strip()}
    assert rows.keys() >= {"store", "disk", "docker", "apptainer", "compiler", "gpu", "source"}
    assert "limited" in rows["docker"]
    assert "harness fetch" in rows["source"]
    (tmp_path / "file").touch()
    monkeypatch.setenv("HARNESS_HOME", str(tmp_path / "file"))
    assert "Set HARNESS_HOME" in harness("doctor", status=1).stdout


def test_the_host_has_no_torch():
    check = [ROOT / ".venv" / "bin" / "python", "-c", "import torch"]
    assert "No module named" in subprocess.run(check, capture_output=True, text=True).stderr


def test_an_adapter_can_import_its_familys_library(harness, tmp_path):
    manifests = []
    for family, module in [("fairseq", "fairseq.models.wav2vec"), ("s3prl", "s3prl.hub")]:
        manifests.append(write_model(tmp_path, f"on-{family}", in_build=f"import {module}"))
        manifests[-1].write_text(manifests[-1].read_text().replace("torchaudio", family))
    models = models_of(harness("profile", *manifests, "--json", *VENV)).values()
    assert [model["environment"]["family"] for model in models] == ["fairseq", "s3prl"]
