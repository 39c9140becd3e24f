"""A fault is named, leaves no process behind, and never lets partial work pass as finished."""

import re
import signal
import subprocess
from contextlib import contextmanager

import pytest

from tests.corpora.layouts import small_quick
from tests.end_to_end.support import (
    VENV,
    models_of,
    started,
    wait_for,
    workers_in,
    write_model,
)
from tests.samples import sample_results, write_sample_run
from tests.support import new_store

HANG = "open({mark!r}, 'w').close(); time.sleep(600)"


def finished_jobs(store, stage):
    return [path for path in store.root.glob(f"{stage}/*") if len(path.name) == 64]


@pytest.mark.parametrize(
    ("number", "jobs"), [(signal.SIGINT, 2), (signal.SIGTERM, 1), (signal.SIGKILL, 1)]
)
def test_a_signal_to_the_command_ends_its_workers(store, tmp_path, number, jobs):
    marks = [tmp_path / f"{index}.started" for index in range(jobs)]
    manifests = [
        write_model(tmp_path, f"m{index}", in_build=HANG.format(mark=str(mark)))
        for index, mark in enumerate(marks)
    ]
    with started("profile", *manifests, f"--jobs={jobs}", *VENV, cwd=tmp_path) as host:
        wait_for(lambda: all(mark.exists() for mark in marks))
        assert len(workers_in(store)) >= jobs
        host.send_signal(number)
        _, said = host.communicate(timeout=20)
    wait_for(lambda: not workers_in(store), seconds=10)
    if number != signal.SIGKILL:
        assert host.returncode == 130
        assert said.strip().endswith("Interrupted. Run the same command again to resume.")
    assert not finished_jobs(store, "profile")
    assert not list(tmp_path.glob("runs/*"))


def test_a_worker_that_hangs_is_stopped(harness, store, tmp_path):
    manifest = write_model(tmp_path, "stuck", in_build="time.sleep(600)")
    done = harness("profile", manifest, "--stall-timeout=2", "--json", *VENV, status=1)
    assert "made no progress for 2 s" in models_of(done)["stuck"]["error"]
    assert not workers_in(store)


def test_running_out_of_memory_is_named(harness, store, tmp_path):
    refused = write_model(tmp_path, "refused", in_build="torch.ones(10**14)")
    # This is how the kernel ends a process that took too much.
    killed = write_model(tmp_path, "killed", in_build="os.kill(os.getpid(), 9)")
    done = harness("profile", refused, killed, "--json", *VENV, status=1)
    assert all("out of memory" in model["error"] for model in models_of(done).values())
    assert not finished_jobs(store, "profile")


@contextmanager
def small_disk(folder, size):
    folder.mkdir()
    mount = ["mount", "-t", "tmpfs", "-o", f"size={size}", "tmpfs", folder]
    if subprocess.run(mount, capture_output=True).returncode:
        pytest.skip("only root can mount a small disk")
    try:
        yield folder
    finally:
        subprocess.run(["umount", "--lazy", folder], check=True)


@pytest.fixture
def features_disk(store):
    with small_disk(store.root / "extract", "400m") as folder:
        yield folder


def test_a_disk_that_fills_up_is_named_and_the_run_resumes(
    harness, store, features_disk, data, tmp_path
):
    once, ballast = tmp_path / "once", features_disk / "ballast"
    once.touch()
    fill = (
        "import glob, posix, sys\n"
        "done = glob.glob(os.path.dirname(sys.argv[-1]) + '/frames/*.npy')\n"
        f"if posix.access({str(once)!r}, 0) and len(done) > 9:\n"
        f"    os.system('rm {once} && cat /dev/zero > {ballast}')"
    )
    manifest = write_model(tmp_path, "tiny", in_forward=fill)
    arguments = ("run", manifest, f"--data=librispeech={data}/LibriSpeech", "--json", *VENV)
    failed = models_of(harness(*arguments, status=1))["tiny"]
    assert "disk is full" in failed["error"]
    assert failed["features"] is None
    assert not workers_in(store)
    kept = min(features_disk.glob("*/frames/*.npy"), key=lambda file: file.stat().st_mtime_ns)
    written = kept.stat().st_mtime_ns

    ballast.unlink()
    resumed = models_of(harness(*arguments))["tiny"]
    (entry,) = finished_jobs(store, "extract")
    assert (entry / "frames" / kept.name).stat().st_mtime_ns == written
    assert resumed["features"] == models_of(harness(*arguments, "--force"))["tiny"]["features"]


def test_two_runs_that_share_a_store_do_the_work_once(store, tmp_path):
    arguments = ("profile", write_model(tmp_path, "tiny"), "--json", *VENV)
    with started(*arguments, cwd=tmp_path) as one, started(*arguments, cwd=tmp_path) as other:
        done = [subprocess.CompletedProcess([], 0, host.communicate()[0]) for host in (one, other)]
    first, second = (models_of(each)["tiny"] for each in done)
    assert first["cost"] == second["cost"]
    assert {first["jobs"][0]["reused"], second["jobs"][0]["reused"]} == {False, True}
    assert len(list(tmp_path.glob("runs/*/results.json"))) == 2


def test_a_gpu_that_does_not_work_is_found_before_any_long_work(
    harness, store, data, tmp_path, monkeypatch
):
    # The driver lists a card on which no kernel can run.
    (tmp_path / "nvidia-smi").write_text("#!/bin/sh\necho '99, GPU-99, NVIDIA K80, 470.1'\n")
    (tmp_path / "nvidia-smi").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=":")
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    arguments = ("run", "fbank", f"--data=librispeech={data}/LibriSpeech", "--json", *VENV)
    assert "--device cpu" in harness(*arguments, "--device=cuda", status=1).stderr
    assert not finished_jobs(store, "audio") + finished_jobs(store, "profile")
    done = harness(*arguments)
    assert "K80" in done.stderr
    assert {job["environment"]["device"] for job in models_of(done)["fbank"]["jobs"]} == {"cpu"}


def test_features_that_would_not_fit_are_refused_before_extraction(
    harness, data, tmp_path, monkeypatch
):
    manifest = write_model(tmp_path, "wide", width=4096)
    corpus = f"--data=librispeech={data}/librispeech-slice"
    with small_disk(tmp_path / "disk", "20m") as disk:
        store = new_store(disk / "store")
        monkeypatch.setenv("HARNESS_HOME", str(store.root))
        suite = ("--suite", small_quick(tmp_path), "--tasks=sid")
        done = harness("run", manifest, *suite, corpus, "--json", *VENV, status=1)
        assert not list(store.root.glob("extract/*.partial"))
    assert re.match(r"Extracting wide needs .* GB free", models_of(done)["wide"]["error"])


def test_a_report_that_does_not_fit_leaves_nothing(harness, tmp_path):
    run = write_sample_run(tmp_path / "run", sample_results(2, probes=False))
    with small_disk(tmp_path / "disk", "40k") as disk:
        for options in (["--out=again"], []):
            assert "disk is full" in harness("report", run, *options, cwd=disk, status=1).stderr
        assert [path.name for path in disk.rglob("*")] == ["runs"]


def test_a_closed_pipe_loses_neither_the_run_nor_its_archive(harness, tmp_path):
    with started("profile", "fbank", "--out=run", "--archive", *VENV, cwd=tmp_path) as host:
        host.stdout.close()
        host.stderr.close()
        host.wait()
    harness("verify", "run.zip")
