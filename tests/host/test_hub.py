import shutil

import pytest

from harness.errors import HarnessError, InputError
from harness.fetch.hub import has_weights, model_files
from harness.models.model import resolve
from harness.models.targets import read_target
from harness.store.entries import Store
from tests.support import WHISPER_TINY

REPOSITORY, COMMIT = WHISPER_TINY


@pytest.fixture
def store(tmp_path):
    """One with a Hub cache of its own."""
    return Store(tmp_path / "store")


def test_counting_a_hub_id_fetches_no_weights_and_pins_the_commit(store, whisper_tiny, monkeypatch):
    with monkeypatch.context() as online:
        online.delenv("HARNESS_OFFLINE")
        model = resolve(read_target(REPOSITORY), store, weights=False)
    assert len(model.manifest.checkpoint.revision) == 40
    assert "config.json" in model.spec.checkpoint.folder
    assert not list(store.root.rglob("*.safetensors"))

    offline = resolve(read_target(REPOSITORY), store, weights=True)
    assert (offline.spec, offline.manifest) == (model.spec, model.manifest)
    assert "is not stored" in offline.unreachable.cause


def test_damaged_weights_in_the_hub_cache_are_an_error(store, whisper_tiny):
    cached = whisper_tiny.parent.parent
    copy = shutil.copytree(cached, store.path("hub", cached.name), symlinks=True)
    target = read_target(f"{REPOSITORY}@{COMMIT}")
    assert resolve(target, store, weights=True).spec.checkpoint.has_weights
    with (copy / "snapshots" / COMMIT / "model.safetensors").open("r+b") as file:
        file.seek(10**7)
        file.write(b"damage")
    with pytest.raises(HarnessError, match=r"model\.safetensors is damaged"):
        resolve(target, store, weights=True)


def test_only_one_copy_of_the_weights_is_wanted():
    shards = ["model-00001-of-00002.safetensors", "model-00002-of-00002.safetensors"]
    wanted = ["config.json", "model.safetensors.index.json", *shards]
    present = [
        *wanted,
        "pytorch_model.bin",
        "model.fp32.safetensors",
        "optimizer.pt",
        "tokenizer.json",
    ]
    assert model_files(present, weights=True) == wanted
    assert not has_weights(model_files(present, weights=False))


def test_a_folder_of_checkpoints_is_not_taken_for_a_model(store, tmp_path):
    (tmp_path / "a.pt").touch()
    with pytest.raises(InputError, match=r"no config\.json.*\*\.pt"):
        resolve(read_target(str(tmp_path)), store, weights=True)
