"""On a real one-node cluster. Functions are nested so that they travel by value."""

import _thread
import json
import os
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness.errors import HarnessError, InputError
from harness.jobs.slurm import SlurmOptions, map_on_slurm
from tests.end_to_end.support import VENV, models_of, started, wait_for, write_model


def slurm(*command):
    return subprocess.check_output(command, text=True).strip()


def job_in(file):
    """The job id that a task writes there once it runs."""
    return wait_for(lambda: file.exists() and file.read_text())


@pytest.fixture
def background():
    with ThreadPoolExecutor() as pool:
        yield pool.submit


def test_each_item_gets_its_result_or_its_own_error(slurm_cluster, tmp_path, background):
    def work(item):
        if item == "bad input":
            raise InputError("A cause.", "A remedy.")
        if item == "crash":
            raise ZeroDivisionError
        if item == "cancelled":
            (tmp_path / "running").write_text(os.environ["SLURM_ARRAY_JOB_ID"])
            time.sleep(120)
        return item.upper(), os.environ["SLURM_JOB_PARTITION"], os.environ["SLURM_JOB_ACCOUNT"]

    cancel = background(lambda: slurm("scancel", f"{job_in(tmp_path / 'running')}_0"))
    items = ["cancelled", "fine", "bad input", "crash"]
    options = SlurmOptions(partition="urgent", account="speech", cpus=1, memory_gb=1)
    cancelled, fine, bad, crashed = map_on_slurm(work, items, options, tmp_path / "my logs")

    cancel.result()
    assert fine == ("FINE", "urgent", "speech")
    assert (type(bad), str(bad)) == (InputError, "A cause. A remedy.")
    assert "_0 ended in state CANCELLED" in cancelled.cause
    [log] = tmp_path.glob("my logs/*/*_3_0_log.out")
    assert "_3 ended in state FAILED" in crashed.cause
    assert str(log) in crashed.remedy
    assert "ZeroDivisionError" in log.read_text()


def test_a_task_is_called_again_after_its_time_limit_and_after_pre_emption(
    slurm_cluster, tmp_path, background
):
    def work(_):
        restarts = int(os.environ.get("SLURM_RESTART_COUNT", 0))
        (tmp_path / str(restarts)).write_text(os.environ["SLURM_JOB_ID"])
        time.sleep(120 if restarts < 3 else 0)
        return restarts

    def release(job, partition):
        """Slurm holds a requeued job back for two minutes."""
        wait_for(lambda: slurm("squeue", "--noheader", "--format=%T", f"--job={job}") == "PENDING")
        time.sleep(1.5)  # The node refuses a restart within the second of the requeue.
        slurm("scontrol", "update", f"job={job}", "StartTime=now", f"Partition={partition}")

    def interrupt():
        job = job_in(tmp_path / "0")
        slurm("scancel", "--signal=USR2", job)  # What Slurm sends shortly before the limit.
        for restarts, partition in enumerate(["main", "spare"], 1):
            release(job, partition)
            job_in(tmp_path / str(restarts))
            slurm("srun", "--partition=urgent", "--cpus-per-task=2", "true")
        release(job, "main")

    interruptions = background(interrupt)
    assert map_on_slurm(work, [None], SlurmOptions(minutes=10), tmp_path) == [3]
    interruptions.result()


def test_ctrl_c_cancels_the_whole_array(slurm_cluster, tmp_path, background):
    def work(_):
        (tmp_path / "running").write_text(os.environ["SLURM_ARRAY_JOB_ID"])
        time.sleep(120)

    background(lambda: job_in(tmp_path / "running") and _thread.interrupt_main())
    with pytest.raises(KeyboardInterrupt):
        map_on_slurm(work, range(5), SlurmOptions(), tmp_path)
    wait_for(lambda: not slurm("squeue", "--noheader", f"--job={job_in(tmp_path / 'running')}"), 30)


@pytest.mark.parametrize(
    ("options", "words"),
    [(SlurmOptions(partition="absent"), "partition"), (SlurmOptions(gpus=1), "gres")],
)
def test_a_request_that_the_cluster_refuses_is_bad_input(slurm_cluster, tmp_path, options, words):
    with pytest.raises(InputError, match=rf"(?s)Slurm refused the job:\nsbatch: .*{words}"):
        map_on_slurm(str, [1, 2], options, tmp_path)


def test_a_machine_without_slurm_is_named(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(HarnessError, match="sbatch is not on PATH"):
        map_on_slurm(str, [1], SlurmOptions(), tmp_path)


def test_a_sweep_with_a_cancelled_job_resumes_to_the_local_results(
    slurm_cluster, harness, data, tmp_path
):
    # Until `go` exists, this model stops in the middle of its extraction.
    pause = f"""
import posix, sys
self.calls = getattr(self, "calls", 0) + 1
if "/extract/" in sys.argv[-1] and self.calls == 12 and not posix.access("{tmp_path}/go", 0):
    open("{tmp_path}/paused", "w").close()
    time.sleep(120)"""
    manifests = [
        write_model(tmp_path, "cancelled", width=8, in_forward=pause),
        write_model(tmp_path, "finished", width=16),
    ]
    command = ("run", *manifests, *VENV, "--json", f"--data=librispeech={data}/LibriSpeech")
    on_slurm = (*command, "--executor", "slurm", "--partition", "main", "--time", "30")

    with started(*on_slurm, cwd=tmp_path) as host:
        wait_for((tmp_path / "paused").exists, 300)
        slurm("scancel", slurm("squeue", "--noheader", "--array", "--format=%F").split()[0] + "_0")
        output, messages = host.communicate()
    assert host.returncode == 1
    assert "ended in state CANCELLED" in messages
    assert [model["status"] for model in json.loads(output)["models"]] == ["failed", "ok"]

    (tmp_path / "go").touch()
    resumed = models_of(harness(*on_slurm))
    assert [job["reused"] for job in resumed["finished"]["jobs"]] == [True, True]
    assert {job["label"]: job["reused"] for job in resumed["cancelled"]["jobs"]}["extract"] is False
    local = models_of(harness(*command, "--force", "--jobs", "2"))
    for name in ("cancelled", "finished"):
        assert resumed[name]["cost"] == local[name]["cost"]
        assert resumed[name]["features"]["sha256"] == local[name]["features"]["sha256"]
