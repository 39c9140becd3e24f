"""Runtimes that answer but cannot run a job. These need only the base image."""

import os
import sys
from pathlib import Path

import docker
import pytest

from harness.errors import HarnessError
from harness.pipeline.doctor import examine
from harness.runtimes import venv
from harness.runtimes.apptainer import image
from harness.runtimes.apptainer.program import Outcome
from harness.runtimes.apptainer.runtime import ApptainerRuntime
from harness.runtimes.choose import choose_runtime
from harness.runtimes.layers import DEFAULT_BASE_IMAGE, BuildFile
from harness.runtimes.trial import try_runtime
from harness.runtimes.utf8_paths import utf8_path
from harness.store.entries import Store
from tests.runtimes.support import family_with, pin, python, run

ODD_NAMES = ['12:30, "é" $HOME', os.fsdecode(b"caf\xe9")]


@pytest.fixture
def small_family(tmp_path):
    return family_with(tmp_path, pin("tabulate", "fairseq"), shared=False)


@pytest.fixture
def snap_engine(docker_engine, monkeypatch):
    """Docker from a snap starts nothing under no-new-privileges."""
    create = docker.APIClient.create_container

    def confined(api, name, **options):
        if "no-new-privileges" in options["host_config"]["SecurityOpt"]:
            options["entrypoint"] = ["sh", "-c", "echo exec: operation not permitted >&2; exit 1"]
        return create(api, name, **options)

    monkeypatch.setattr(docker.APIClient, "create_container", confined)


@pytest.fixture
def apptainer_refusing(apptainer_runtime, tmp_path, monkeypatch):
    """Puts a script before the real program, which refuses one word."""

    def refuse(word, message):
        real, script = Path(os.environ["HARNESS_APPTAINER"]), tmp_path / "apptainer"
        script.write_text(
            f'#!/bin/sh\ncase " $* " in *" {word} "*) echo "{message}"; exit 1;; esac\n'
            f'PATH={real.parent}:$PATH exec {real} "$@"\n'
        )
        script.chmod(0o755)
        monkeypatch.setenv("HARNESS_APPTAINER", str(script))

    return refuse


def test_docker_from_a_snap_is_passed_over_unless_named(snap_engine, store, capsys):
    assert choose_runtime("auto", store).name == "venv"
    assert "Not docker: A trial job failed: exec: operation not" in capsys.readouterr().err
    with pytest.raises(HarnessError, match=r"docker runtime cannot be used.*not permitted"):
        choose_runtime("docker", store)
    [found] = [each for each in examine(store, None) if each.subject == "docker"]
    assert (found.state, "not permitted" in found.detail) == ("limited", True)
    assert not list(store.root.glob(".trial-*"))


def test_docker_without_the_toolkit_gives_way_when_a_gpu_was_named(docker_engine, store, capsys):
    assert choose_runtime("auto", store, gpus=["GPU-absent"]).name == "venv"
    assert "could not start a container with GPU" in capsys.readouterr().err


def test_apptainer_without_user_namespaces_is_passed_over(apptainer_refusing, store, capsys):
    apptainer_refusing("exec", "Failed to create user namespace")
    assert choose_runtime("auto", store).name == "venv"
    assert "Failed to create user namespace" in capsys.readouterr().err


def test_apptainer_runs_without_a_network_namespace_and_records_it(
    apptainer_refusing, store, small_family, monkeypatch, capsys
):
    apptainer_refusing("--net", "Failed to create network namespace: maximum number exceeded")
    monkeypatch.setattr(BuildFile, "layers", lambda *_: [])  # The base alone needs no build.
    built = choose_runtime("auto", store).build(small_family)
    assert (built.runtime, built.host_network) == ("apptainer", True)
    assert "jobs keep its network" in capsys.readouterr().err


def test_only_a_base_image_that_was_named_must_be_had(apptainer_runtime, store, monkeypatch):
    monkeypatch.delenv("HARNESS_BASE_IMAGE")
    assert choose_runtime("auto", store).name == "venv"
    with pytest.raises(HarnessError, match="localhost/absent is not here"):
        choose_runtime("auto", store, "localhost/absent")


@pytest.mark.parametrize("name", ODD_NAMES, ids=ascii)
@pytest.mark.parametrize("kind", ["docker", "apptainer"])
def test_a_container_reads_and_writes_a_store_with_any_path(request, tmp_path, kind, name):
    assert try_runtime(request.getfixturevalue(f"{kind}_runtime"), Store(tmp_path / name)) is None


@pytest.mark.parametrize("name", ODD_NAMES, ids=ascii)
def test_a_virtualenv_is_built_in_a_store_with_any_path(tmp_path, small_family, name):
    runtime = venv.VenvRuntime(Store(tmp_path / name))
    runtime.build(small_family)
    code = "import tabulate; print(tabulate.__file__.encode().decode())"
    imported = Path(run(runtime, python(tmp_path, code), small_family).strip())
    assert imported.resolve().is_relative_to(tmp_path / name)


def test_a_link_keeps_a_files_suffix_and_its_neighbours(tmp_path):
    file = tmp_path / ODD_NAMES[1] / f"{ODD_NAMES[1]}.pt"
    assert (utf8_path(file).name, utf8_path(file).resolve()) == ("caf_.pt", file)
    assert utf8_path(file.with_name("a.json")).parent == utf8_path(file.parent)
    assert utf8_path(tmp_path / ODD_NAMES[0]) == tmp_path / ODD_NAMES[0]


def test_the_hosts_python_serves_where_the_pinned_one_cannot_be_had(
    tmp_path, small_family, monkeypatch, capsys
):
    monkeypatch.setattr(venv, "PYTHON_VERSION", "3.99")
    monkeypatch.setenv("UV_PYTHON_DOWNLOADS", "never")
    runtime = venv.VenvRuntime(Store(tmp_path / "store"))
    runtime.build(small_family)
    code = "import sys, tabulate; print(sys.version)"
    assert run(runtime, python(tmp_path, code), small_family) == f"{sys.version}\n"
    assert "No Python 3.99 could be had" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("base", "last_try"),
    [(DEFAULT_BASE_IMAGE, ("docker://python:3.11-bookworm", "--no-privs")), ("site/python", None)],
)
def test_an_unprivileged_build_prefers_a_base_with_a_compiler_to_fakeroot(
    store, small_family, monkeypatch, base, last_try
):
    tries = []

    def install(base, work, *options):
        tries.append((base, *options))
        return Outcome(77 if len(tries) == 1 else 1, "It failed.")

    monkeypatch.setattr(image, "_install", install)
    monkeypatch.setattr(os, "getuid", lambda: 1000)
    monkeypatch.setattr(ApptainerRuntime, "_base_file", lambda self, base: base.source)
    monkeypatch.setattr(ApptainerRuntime, "_host_network", False)
    with pytest.raises(HarnessError, match="It failed") as raised:
        ApptainerRuntime(store, base).build(small_family)
    assert tries[1:] == [last_try or (f"docker://{base}", "--overlay", "overlay", "--fakeroot")]
    assert ("one that has gcc" in raised.value.remedy) == (last_try is None)
