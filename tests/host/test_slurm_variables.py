"""What `sbatch` inherits. The commands here are stand-ins that only write that down."""

import os

import pytest

from harness.errors import InputError
from harness.jobs.slurm import SlurmOptions, map_on_slurm


def test_an_enclosing_allocation_is_not_passed_on_but_the_users_settings_are(tmp_path, monkeypatch):
    for name in ("sbatch", "scancel", "scontrol", "squeue", "srun"):
        (tmp_path / name).write_text(f"#!/bin/sh\nenv > {tmp_path}/{name}.txt\nexit 1\n")
        (tmp_path / name).chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    inherited = {"SLURM_JOB_ID": "7", "SLURM_CPU_BIND": "mask_cpu:0x3", "SLURM_MEM_PER_CPU": "512"}
    settings = {"SLURM_CONF": f"{tmp_path}/slurm.conf", "SBATCH_QOS": "long"}
    for name, text in (inherited | settings).items():
        monkeypatch.setenv(name, text)
    before = dict(os.environ)

    with pytest.raises(InputError, match="Slurm refused"):
        map_on_slurm(abs, [1, 2], SlurmOptions(), tmp_path / "logs")
    lines = (tmp_path / "sbatch.txt").read_text().splitlines()
    seen = {line for line in lines if line.startswith(("SLURM_", "SBATCH_"))}
    assert seen == {f"{name}={text}" for name, text in settings.items()}
    assert dict(os.environ) == before
