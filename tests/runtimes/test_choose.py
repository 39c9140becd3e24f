import os
import re
import subprocess
import sys

import pytest

from harness import api
from harness.errors import HarnessError, InputError
from harness.runtimes.choose import choose_runtime
from tests.runtimes.support import TORCHAUDIO


def test_auto_is_the_virtualenv_when_there_is_nothing_else(store, capsys):
    assert choose_runtime("auto", store).name == "venv"
    [line] = capsys.readouterr().err.splitlines()
    assert re.match("Using the venv runtime. Not docker: No Docker.* Not apptainer: .*found", line)


def test_auto_prefers_apptainer_to_the_virtualenv(apptainer_runtime, store):
    assert choose_runtime("auto", store).name == "apptainer"


def test_auto_prefers_docker_to_apptainer(apptainer_runtime, docker_engine, store):
    assert choose_runtime("auto", store).name == "docker"


def test_the_base_image_comes_from_the_option_or_else_the_environment(docker_engine, store):
    base = docker_engine.images.get(os.environ["HARNESS_BASE_IMAGE"])
    default, same, other = (
        choose_runtime("docker", store, name).environment_id(TORCHAUDIO)
        for name in (None, os.environ["HARNESS_BASE_IMAGE"], base.id)
    )
    assert default == same != other


@pytest.mark.parametrize(
    ("name", "remedy"), [("docker", "DOCKER_HOST"), ("apptainer", "HARNESS_APPTAINER")]
)
def test_a_named_runtime_that_is_unusable_is_an_error_with_a_remedy(store, name, remedy):
    with pytest.raises(HarnessError, match=f"The {name} runtime cannot be used.*{remedy}"):
        choose_runtime(name, store)


def test_a_malformed_docker_host_is_a_problem_and_not_a_crash(store, monkeypatch):
    monkeypatch.setenv("DOCKER_HOST", "nonsense://")
    assert choose_runtime("auto", store).name == "venv"


def test_an_unknown_runtime_gets_a_suggestion():
    with pytest.raises(InputError, match="Did you mean 'docker'"):
        api.profile("fbank", runtime="dokcer")


def test_a_local_run_in_a_virtualenv_imports_neither_docker_nor_submitit():
    code = """
import sys, harness.jobs.slurm
from harness.runtimes.choose import choose_runtime
from harness.store.entries import Store
choose_runtime("venv", Store.default())
print(sorted({"docker", "submitit"} & set(sys.modules)))"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "[]\n"
