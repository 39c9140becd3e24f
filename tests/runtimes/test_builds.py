"""Real builds of small layers."""

import os
import shutil
import signal
import tarfile
import uuid
from concurrent.futures import ThreadPoolExecutor
from threading import Thread, main_thread

import pytest

from harness.errors import HarnessError, InputError
from harness.runtimes.apptainer.runtime import ApptainerRuntime
from harness.runtimes.docker.runtime import DockerRuntime
from harness.store.entries import Store
from tests.end_to_end.support import wait_for
from tests.runtimes.support import TORCHAUDIO, family_with, pin, python, run

TABULATE = pin("tabulate", "fairseq")
SECRET = "a-password-for-the-index"


@pytest.fixture
def never_built():
    """A comment that gives a lock a key of its own."""
    return f"# {uuid.uuid4()}\n"


@pytest.fixture
def new_images(docker_engine, docker_runtime):
    """Lists the top images that the test made, and removes them afterwards."""
    docker_runtime.build(TORCHAUDIO)
    before = set(docker_engine.api.images(quiet=True, all=True))

    def listing():
        return [image for image in docker_engine.api.images() if image["Id"] not in before]

    yield listing
    for image in listing():
        docker_engine.api.remove_image(image["Id"], force=True)


def test_an_own_family_adds_one_clean_layer_to_the_shared_image(
    docker_engine, docker_runtime, new_images, never_built, folder, monkeypatch, capfd
):
    monkeypatch.setenv("UV_INDEX_PRIVATE_PASSWORD", SECRET)
    family = family_with(folder, never_built + TABULATE, shared=True)

    with ThreadPoolExecutor() as pool:
        first, second = pool.map(docker_runtime.build, [family, family])

    assert first == second
    assert capfd.readouterr().err.count("Building the custom image") == 1
    assert [image["Id"] for image in new_images()] == [first.image_id]
    own = docker_engine.images.get(first.image_id)
    shared = docker_engine.images.get(docker_runtime.tag(TORCHAUDIO))
    assert set(shared.attrs["RootFS"]["Layers"]) < set(own.attrs["RootFS"]["Layers"])
    assert own.attrs["Size"] - shared.attrs["Size"] < 2e6
    assert SECRET not in str([own.attrs, own.history()])
    code = """
import os, shutil, psutil, tabulate
print(os.path.exists(tabulate.__cached__), os.path.exists("/build"), shutil.which("uv"))"""
    assert run(docker_runtime, python(folder, code), family) == "True False None\n"


def test_an_image_keeps_its_base_when_the_tag_moves_and_survives_saving(
    docker_engine, store, new_images, never_built, folder
):
    base = docker_engine.images.get(os.environ["HARNESS_BASE_IMAGE"])
    base.tag("moving-base")
    runtime = DockerRuntime(store, "moving-base")
    family = family_with(folder, never_built + TABULATE, shared=False)
    try:
        built = runtime.build(family)
        runtime.save_image(family, folder / "image.tar")
        docker_engine.images.get(runtime.tag(family)).tag("moving-base")
        assert runtime.build(family) == built
    finally:
        docker_engine.images.remove("moving-base")
    assert built.base_digest in (base.id, *base.attrs["RepoDigests"])

    docker_engine.images.remove(runtime.tag(family))
    with (folder / "image.tar").open("rb") as file:
        docker_engine.images.load(file)
    assert runtime.build(family) == built


def test_a_wrong_hash_fails_the_build_and_leaves_no_image(docker_runtime, new_images, folder):
    wrong = f"{TABULATE.split()[0]} --hash=sha256:{'0' * 64}\n"
    with pytest.raises(HarnessError, match=r"(?s)Could not build the custom image.*Hash mismatch"):
        docker_runtime.build(family_with(folder, wrong, shared=True))
    assert new_images() == []


def test_ctrl_c_during_a_build_leaves_no_image_or_container(
    docker_engine, docker_runtime, new_images, never_built, folder
):
    def installers():
        return [each for each in docker_engine.api.containers() if "install.sh" in each["Command"]]

    def interrupt():
        wait_for(installers)
        signal.pthread_kill(main_thread().ident, signal.SIGINT)

    Thread(target=interrupt).start()
    with pytest.raises(KeyboardInterrupt):
        docker_runtime.build(family_with(folder, never_built + TABULATE, shared=True))
    assert (installers(), new_images()) == ([], [])


def test_a_base_image_is_not_pulled_while_offline(docker_engine, apptainer_runtime, store):
    for kind in (DockerRuntime, ApptainerRuntime):
        with pytest.raises(HarnessError, match="is not here, and HARNESS_OFFLINE is set"):
            kind(store, "localhost/absent").build(TORCHAUDIO)


def test_an_own_family_is_one_small_file_that_is_rebuilt_when_cut_short(
    apptainer_runtime, store, never_built, folder
):
    family = family_with(folder, never_built + TABULATE, shared=True)
    entry = store.path("apptainer", apptainer_runtime.environment_id(family))
    try:
        apptainer_runtime.build(family)
        size = (entry / "image.sif").stat().st_size
        assert size < 2e6
        assert {path.suffix for path in entry.iterdir()} == {".sif", ".json"}
        os.truncate(entry / "image.sif", size // 2)
        apptainer_runtime.build(family)
        code = "import os, psutil, tabulate; print(os.path.exists(tabulate.__cached__))"
        assert run(apptainer_runtime, python(folder, code), family) == "True\n"
    finally:
        shutil.rmtree(entry, ignore_errors=True)


def test_saved_sif_files_serve_another_store(apptainer_runtime, store, never_built, tmp_path):
    apptainer_runtime.build(TORCHAUDIO)
    family = family_with(tmp_path, never_built + TABULATE, shared=False)
    try:
        built = apptainer_runtime.build(family)
        apptainer_runtime.save_image(family, tmp_path / "images.tar")
    finally:
        store.remove("apptainer", apptainer_runtime.environment_id(family))
    with tarfile.open(tmp_path / "images.tar") as archive:
        archive.extractall(tmp_path / "other", filter="data")
    other = ApptainerRuntime(Store(tmp_path / "other"), os.environ["HARNESS_BASE_IMAGE"])
    assert other.build(family) == built


def test_a_base_file_is_known_by_its_contents(store, tmp_path):
    def environment_id(name, contents):
        (tmp_path / name).write_text(contents)
        return ApptainerRuntime(store, str(tmp_path / name)).environment_id(TORCHAUDIO)

    assert environment_id("a.sif", "1") == environment_id("b.sif", "1")
    assert environment_id("a.sif", "1") != environment_id("a.sif", "2")
    with pytest.raises(InputError, match=r"absent\.tar is not a file"):
        ApptainerRuntime(store, f"docker-archive:{tmp_path}/absent.tar").build(TORCHAUDIO)
