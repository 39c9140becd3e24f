"""What a reviewer does with someone else's run."""

import json
import shutil
from pathlib import Path

import pytest

from tests.end_to_end.support import VENV, models_of, write_model
from tests.samples import renew_checksums

# Runs as each released format version wrote them. They must open for ever; never regenerate them.
STORED = sorted((Path(__file__).parent / "stored").glob("*.zip"))


@pytest.mark.parametrize("run", STORED, ids=lambda run: run.stem)
def test_a_stored_run_verifies_and_renders(harness, tmp_path, run):
    assert "intact" in harness("verify", run).stdout
    harness("report", run, "--out=again")
    suffixes = {file.suffix for file in (tmp_path / "again").rglob("*")}
    assert suffixes >= {".html", ".md", ".csv", ".tex"}


def test_runs_of_different_protocols_are_compared_apart(harness, tmp_path):
    groups = json.loads(harness("compare", *STORED, "--json", "--out=both").stdout)
    protocols = [group["protocol"] for group in groups]
    assert len(set(protocols)) == len(protocols) >= 2
    assert list((tmp_path / "both").glob("*.html"))


def test_an_archive_reproduces_only_with_consent_and_its_checkpoint(harness, tmp_path):
    author, mark = tmp_path / "author", tmp_path / "adapter-ran"
    author.mkdir()
    manifest = write_model(author, "tiny", in_build=f"open({str(mark)!r}, 'w').close()")
    manifest.write_text(manifest.read_text() + "checkpoint: weights.pt\n")
    (author / "weights.pt").write_text("the weights")
    original = models_of(harness("profile", manifest, "--out=run", "--archive", "--json", *VENV))
    shutil.rmtree(author)
    mark.unlink()

    assert "inside the run" in harness("report", ".", cwd=tmp_path / "run", status=2).stderr
    with next(tmp_path.glob("run/models/*/adapter/*.py")).open("a") as adapter:
        adapter.write("# edited")
    renew_checksums(tmp_path / "run")
    assert "tiny_adapter.py: results.json has" in harness("verify", "run", status=1).stderr

    assert "tiny_adapter.py" in harness("reproduce", "run.zip", *VENV, status=2).stderr
    again = ("reproduce", "run.zip", "--trust", "--checkpoints=received", *VENV)
    (tmp_path / "received").mkdir()
    assert "--checkpoints DIR" in harness(*again, status=2).stderr
    (tmp_path / "received" / "weights.pt").write_text("other weights")
    assert "not the one that the run used" in harness(*again, status=2).stderr
    assert not mark.exists()

    (tmp_path / "received" / "weights.pt").write_text("the weights")
    done = harness(*again, "--json")
    assert mark.exists()
    assert models_of(done)["tiny"]["cost"] == original["tiny"]["cost"]
    assert done.stderr.strip().endswith("Reproduced.")


def test_a_run_made_in_docker_reproduces_in_the_virtualenv(harness, docker_engine):
    original = models_of(harness("profile", "wav2vec2", "--runtime=docker", "--out=run", "--json"))
    done = harness("reproduce", "run", "--json", *VENV)
    again = models_of(done)
    assert [run["wav2vec2"]["environment"]["runtime"] for run in (original, again)] == [
        "docker",
        "venv",
    ]
    assert again["wav2vec2"]["cost"] == original["wav2vec2"]["cost"]
    assert "What changed" in done.stderr
