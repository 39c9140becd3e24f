"""A figure belongs to the bytes that were hashed, whatever a trainer does to the file."""

import os
import shutil
from contextlib import contextmanager

import numpy as np
import pytest
import soundfile
import torch

from harness.contract import pinning
from harness.contract.cost import ProfileJob
from harness.corpora import audio_set
from harness.corpora.clips import Recording
from harness.environments.pins import own_family
from harness.errors import InputChangedError
from harness.models.model import resolve
from harness.models.targets import read_target
from harness.runtimes.layers import INSTALL_SCRIPT, BuildFile
from harness.worker.upstreams import load as loading
from tests.end_to_end.support import VENV, models_of, write_model
from tests.runtimes.support import pin
from tests.upstreams.checkpoints import save_transformers, tiny_model
from tests.upstreams.models import load, noise


def overwrite(file, content):
    """In place, keeping its size and times."""
    before = file.stat()
    with file.open("r+b") as stream:
        stream.write(content)
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))


def altered(file):
    content = file.read_bytes()
    return content[:-2] + bytes([content[-2] ^ 1]) + content[-1:]


@contextmanager
def in_place(file):
    content = file.read_bytes()
    overwrite(file, altered(file))
    yield
    overwrite(file, content)


@contextmanager
def by_rename(file):
    other = file.with_name("other")
    overwrite(shutil.copy2(file, other), altered(file))
    kept = file.rename(file.with_name("kept"))
    other.rename(file)
    yield
    kept.replace(file)


@contextmanager
def with_its_folder(file):
    folder = file.parent
    kept = folder.rename(folder.with_name("kept"))
    overwrite(shutil.copytree(kept, folder) / file.name, altered(kept / file.name))
    yield
    shutil.rmtree(folder)
    kept.rename(folder)


@contextmanager
def deleted(file):
    content = file.read_bytes()
    file.unlink()
    yield
    file.write_bytes(content)


each_change = pytest.mark.parametrize("change", [in_place, by_rename, with_its_folder, deleted])


def resolved(target, store):
    return resolve(read_target(str(target)), store, weights=True)


@pytest.fixture
def folder(tmp_path):
    return save_transformers(tiny_model(), tmp_path / "last")


@each_change
@pytest.mark.parametrize("name", ["model.safetensors", "preprocessor_config.json"])
def test_other_bytes_are_refused_and_the_same_ones_load_again(change, name, folder, store):
    spec = resolved(folder, store).spec
    states = load(spec).states
    with change(folder / name), pytest.raises(InputChangedError, match=f"{name} was .* hashed"):
        load(spec)
    assert torch.equal(load(spec).states, states)


@each_change
def test_a_change_that_is_undone_while_the_model_loads_is_seen(change, folder, store, monkeypatch):
    spec, fill = resolved(folder, store).spec, loading._fill

    def fill_from_other_bytes(*arguments):
        with change(folder / "model.safetensors"):
            return fill(*arguments)

    monkeypatch.setattr(loading, "_fill", fill_from_other_bytes)
    with pytest.raises(InputChangedError, match="while it was being read"):
        load(spec)


def test_a_loaded_model_needs_its_files_no_more(folder, store):
    upstream = loading.load_upstream(resolved(folder, store).spec, weights=True)
    states = upstream(noise())[-1]
    (folder / "model.safetensors").write_bytes(b"")
    assert torch.equal(upstream(noise())[-1], states)


def test_a_file_that_stays_is_not_hashed_again_while_others_are_saved(folder, store, monkeypatch):
    files = resolved(folder, store).spec.checkpoint.files
    monkeypatch.delattr(pinning, "pin")
    with pinning.Unchanged(files):
        shutil.copytree(folder, folder.with_name("next"))
        (folder / "optimizer.pt").write_text("more")
    assert list(map(pinning.confirm, files)) == files


def test_a_file_that_never_holds_still_is_not_pinned(tmp_path, monkeypatch):
    (file := tmp_path / "last.pt").write_bytes(b"weights")
    wait = pinning._await_next_tick
    monkeypatch.setattr(
        pinning, "_await_next_tick", lambda time: (wait(time), overwrite(file, altered(file)))
    )
    with pytest.raises(InputChangedError, match="is being written"):
        pinning.pin(file)


def adapter_with_weights(folder, name, **code):
    manifest = write_model(folder, name, **code)
    manifest.write_text(f"{manifest.read_text()}checkpoint: {name}.pt\n")
    (folder / f"{name}.pt").write_text("11")
    return manifest


@pytest.mark.parametrize("name", ["mine.pt", "stats.json"])
def test_an_adapter_s_files_are_held_through_every_pass(name, tmp_path, store):
    manifest = adapter_with_weights(tmp_path, "mine")
    manifest.write_text(f"{manifest.read_text()}checkpoint_files: [stats.json]\n")
    (tmp_path / "stats.json").write_text("11")
    upstream = loading.load_upstream(resolved(manifest, store).spec, weights=True)
    with in_place(tmp_path / name):
        pass
    with pytest.raises(InputChangedError, match=name):
        upstream(noise())


WIDTH_FROM_FILE = "width = int(checkpoint.read_text())"


def test_a_job_that_met_other_bytes_starts_again_once_the_right_ones_are_back(tmp_path, executor):
    mark, weights = str(tmp_path / "once"), str(tmp_path / "mine.pt")
    in_build = f"""
try:
    open({mark!r}, "x")
    open({weights!r}, "w").write("22")
except FileExistsError:
    return Tiny(int(checkpoint.read_text()))
{WIDTH_FROM_FILE}
open({weights!r}, "w").write("11")"""
    manifest = adapter_with_weights(tmp_path, "mine", in_build=in_build)
    model = resolved(manifest, executor.store)
    job = ProfileJob(model=model.spec, lengths=[{"id": "a", "samples": 8000, "bucket": "short"}])
    finished = executor.run(job, model.family, model="mine", label="profile")
    assert '"width": 11,' in (finished.folder / "result.json").read_text()


def test_a_checkpoint_overwritten_while_another_model_works_spoils_nothing(harness, tmp_path):
    last = tmp_path / "last.pt"
    write_model(tmp_path, "a", in_build=f"open({str(last)!r}, 'w').write('22')")
    adapter_with_weights(tmp_path, "last", in_build=WIDTH_FROM_FILE)
    options = ("--json", "--jobs", "1", *VENV)
    models = models_of(harness("profile", "a.yaml", "last.yaml", *options, status=2))
    assert models["a"]["cost"]["width"] == 16
    assert "last.pt was rewritten after it was hashed. Run again" in models["last"]["error"]

    last.write_text("11")
    assert models_of(harness("profile", "last.yaml", *options))["last"]["cost"]["width"] == 11


@pytest.mark.parametrize("change", [in_place, by_rename, with_its_folder])
def test_audio_is_stored_only_as_it_was_hashed(change, tmp_path, store, monkeypatch):
    (file := tmp_path / "audio" / "a.wav").parent.mkdir()
    soundfile.write(file, np.zeros(800), 16_000)
    clips, write = [Recording("a", file)], audio_set._write

    def decode_other_bytes(*arguments):
        with change(file):
            write(*arguments)

    with monkeypatch.context() as patch:
        patch.setattr(audio_set, "_write", decode_other_bytes)
        with pytest.raises(InputChangedError, match="while it was being read"):
            audio_set.store_audio(store, clips, "it")
    stored = audio_set.store_audio(store, clips, "it")
    assert not np.fromfile(stored.input.path / "samples.f32", "<f4").any()


def test_a_lock_is_installed_as_it_was_hashed(tmp_path):
    (lock := tmp_path / "own.lock").write_text(pin("tabulate", "fairseq"))
    family, file = own_family(lock), BuildFile(INSTALL_SCRIPT, "base")
    before = family.lock_sha256, file.layers(family)
    lock.write_text(pin("colorama", "fairseq"))
    assert (family.lock_sha256, file.layers(family)) == before
    assert own_family(lock).lock_sha256 != family.lock_sha256
