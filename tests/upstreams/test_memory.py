import subprocess
import sys
from textwrap import dedent

import pytest

from harness.worker.memory import cgroup_limits
from tests.support import ROOT

MB = 10**6


def test_the_peak_counts_what_forks_share_once_and_what_they_add_each():
    # In a new process, whose own peak is small.
    source = f"""
        import os, time
        from harness.worker.memory import MemoryWatch

        shared, watch = b"s" * {200 * MB}, MemoryWatch()
        for _ in range(2):
            if not os.fork():
                own = b"o" * {100 * MB}
                os.read(0, 1)
                os._exit(0)
        watch.start()
        deadline = time.monotonic() + 30
        while watch.peak_bytes() < {400 * MB} and time.monotonic() < deadline:
            time.sleep(0.05)
        print(watch.peak_bytes(), flush=True)
    """
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", dedent(source)], cwd=ROOT, **pipes) as child:
        assert 400 * MB <= int(child.stdout.readline()) < 480 * MB


@pytest.mark.parametrize(
    ("memberships", "files", "limits"),
    [
        pytest.param(
            "0::/slurm/job_7/step_0\n",
            {
                "slurm/job_7/step_0/memory.max": "max\n",
                "slurm/job_7/memory.max": "8000\n",
                "slurm/job_8/memory.max": "1000\n",
            },
            [8000],
            id="version 2, limited one level up",
        ),
        pytest.param(
            "5:cpu,cpuacct:/other\n4:memory:/slurm/job_7\n0::/\n",
            {
                "memory/slurm/job_7/memory.limit_in_bytes": "8000\n",
                "memory/slurm/memory.limit_in_bytes": "9000\n",
                "memory/other/memory.limit_in_bytes": "1000\n",
            },
            [8000, 9000],
            id="version 1",
        ),
        pytest.param("0::/\n", {"memory.max": "8000\n"}, [8000], id="in a container"),
        pytest.param("0::/user\n", {}, [], id="not mounted"),
    ],
)
def test_the_limits_of_a_cgroup_and_its_parents_are_found(tmp_path, memberships, files, limits):
    tree = {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    for name, text in {"proc/self/cgroup": memberships, **tree}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert list(cgroup_limits(tmp_path)) == limits
