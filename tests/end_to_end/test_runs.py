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


def test_reproduce_lists_all_that_is_missing_before_any_work(harness, store, data, tmp_path):
    manifests = [write_model(tmp_path, name) for name in ("one", "two")]
    for manifest in manifests:
        manifest.with_suffix(".pt").write_text(manifest.name)
        manifest.write_text(manifest.read_text() + f"checkpoint: {manifest.stem}.pt\n")
    audio = f"--audio={data}/awkward"
    harness("profile", "fbank", *manifests, audio, "--out=run", *VENV)
    shutil.rmtree(store.root / "profile")
    (tmp_path / "elsewhere").mkdir()
    said = harness(
        "reproduce", "../run", "--trust", *VENV, cwd=tmp_path / "elsewhere", status=2
    ).stderr
    assert all(part in said for part in ("one.pt", "two.pt", "--audio DIR"))
    assert not list(store.root.glob("profile/*/job.json"))


def test_a_stored_run_reproduces_in_todays_environments(harness):
    done = harness("reproduce", STORED[0], *VENV)
    assert done.stdout.strip().endswith("Reproduced.")


def test_a_stored_run_with_probes_names_the_corpus_that_it_lacks(harness):
    said = harness("reproduce", STORED[1], *VENV, status=2).stderr
    assert "the packages in" not in said
    assert (
        "--data librispeech=DIR"
        in harness("reproduce", STORED[1], "--trust", *VENV, status=2).stderr
    )


def test_no_secret_reaches_a_run(harness, tmp_path):
    manifest = write_model(tmp_path, "tiny", in_build="print(width, checkpoint)")
    adapter = tmp_path / "tiny_adapter.py"
    adapter.write_text(adapter.read_text().replace("checkpoint=None", "**checkpoint"))
    secrets = 'options: {width: 8, store: "s3://id:hunter22@bucket/x", api_key: hunter23}'
    manifest.write_text(manifest.read_text().replace("options: {width: 16}", secrets))
    harness("profile", manifest, "--out=run", *VENV)
    texts = [file.read_text() for file in (tmp_path / "run").rglob("*") if file.is_file()]
    assert sum("bucket/x" in text for text in texts) == 2
    assert not any("hunter2" in text for text in texts)
    harness("verify", "run")
