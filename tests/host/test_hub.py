import json
import shutil

import pytest
from huggingface_hub import constants
from huggingface_hub.utils._shared_blobs import shared_blobs_enabled

from harness.errors import HarnessError, InputError, UnreachableError
from harness.fetch.download import Download, fetch
from harness.models.checkpoints import local_checkpoint, remote_checkpoint
from harness.models.manifest import RemoteCheckpoint
from harness.models.model import resolve
from harness.models.targets import read_target
from harness.store.entries import Store
from harness.store.pruning import prune
from tests.host.hub_server import COMMIT, serve_hub
from tests.support import WHISPER_TINY

MODEL = {"config.json": b"{}", "model.safetensors": b"weights"}


@pytest.fixture
def store(tmp_path):
    """One with a Hub cache of its own."""
    return Store(tmp_path / "store")


@pytest.fixture
def hub(monkeypatch):
    with serve_hub() as server:
        monkeypatch.delenv("HARNESS_OFFLINE")
        monkeypatch.setenv("HF_TOKEN", "a-token")
        # HF_ENDPOINT is read into these on import.
        template = constants.HUGGINGFACE_CO_URL_TEMPLATE.replace(constants.ENDPOINT, server.url)
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setattr(constants, "ENDPOINT", server.url)
        server.repositories["lab/model"] = dict(MODEL)
        yield server


def get(store, repository="lab/model", weights=True, **options):
    return remote_checkpoint(store, RemoteCheckpoint(hub=repository), weights=weights, **options)[0]


def contents(checkpoint):
    return {name: file.path.read_bytes() for name, file in checkpoint.folder.items()}


def adapter_of(base, revision=None):
    settings = json.dumps({"base_model_name_or_path": base, "revision": revision}).encode()
    return {"adapter_config.json": settings, "adapter_model.safetensors": b"lora"}


def test_counting_a_hub_id_fetches_no_weights_and_pins_the_commit(store, whisper_tiny, monkeypatch):
    target = read_target(WHISPER_TINY[0])
    with monkeypatch.context() as online:
        online.delenv("HARNESS_OFFLINE")
        model = resolve(target, store, weights=False)
    assert len(model.manifest.checkpoint.revision) == 40
    assert "config.json" in model.spec.checkpoint.folder
    assert not list(store.root.rglob("*.safetensors"))

    offline = resolve(target, store, weights=True)
    assert (offline.spec, offline.manifest) == (model.spec, model.manifest)
    assert "is not stored" in offline.unreachable.cause


@pytest.mark.parametrize("shared", [False, True])
def test_damaged_weights_in_the_hub_cache_are_an_error(store, hub, shared):
    blob = get(store).folder["model.safetensors"].path
    if shared:
        elsewhere = store.path("hub", "blobs") / "ab" / ("ab" * 32)
        elsewhere.parent.mkdir(parents=True)
        blob.symlink_to(blob.rename(elsewhere))
    assert contents(get(store)) == MODEL
    blob.write_bytes(b"damaged")
    with pytest.raises(HarnessError, match=r"model\.safetensors is damaged") as caught:
        get(store)
    assert caught.value.remedy == f"Delete {blob.resolve()} and run again."
    blob.resolve().unlink()
    assert contents(get(store)) == MODEL


def test_a_download_lies_wholly_in_an_entry_that_pruning_removes(store, hub, monkeypatch):
    monkeypatch.setattr(constants, "HF_HUB_DISABLE_XET", False)
    sharing = set()
    hub.on_request = lambda _: sharing.add(shared_blobs_enabled())
    get(store)
    assert (sharing, shared_blobs_enabled()) == ({False}, True)
    prune(store, ["hub"], 0)
    assert not list(store.root.glob("hub/models--*"))


def test_a_folder_of_the_hub_s_own_tools_is_used_offline_and_never_pruned(store, whisper_tiny):
    cached = whisper_tiny.parent.parent
    ours = shutil.ignore_patterns(".made-by-harness", "listings")
    copy = shutil.copytree(cached, store.path("hub", cached.name), symlinks=True, ignore=ours)
    target = read_target("@".join(WHISPER_TINY))
    prune(store, ["hub"], 0)
    assert resolve(target, store, weights=True).spec.checkpoint.has_weights
    (copy / "snapshots" / WHISPER_TINY[1] / "model.safetensors").unlink()
    assert "is not stored" in resolve(target, store, weights=True).unreachable.cause


def test_only_the_encoder_s_shards_are_fetched_unless_an_adapter_wants_all(store, hub):
    shards = {"audio_tower.conv1.weight": "a.safetensors", "lm_head.weight": "b.safetensors"}
    index = json.dumps({"weight_map": shards}).encode()
    wanted = {"config.json": b"{}", "model.safetensors.index.json": index, "a.safetensors": b"a"}
    others = ["b.safetensors", "pytorch_model.bin", "model.fp32.safetensors", "tokenizer.json"]
    hub.repositories["lab/model"] = wanted | dict.fromkeys(others, b"other")
    assert contents(get(store)) == wanted
    snapshot = store.path("hub", "models--lab--model") / "snapshots" / COMMIT
    assert {file.name for file in snapshot.iterdir()} == set(wanted)
    assert set(get(store, whole=True).folder) == {*wanted, "b.safetensors"}


def test_a_peft_adapter_brings_its_base_from_the_hub(store, hub, tmp_path, monkeypatch):
    adapter = adapter_of("lab/model")
    hub.repositories["lab/lora"] = adapter | {"model.safetensors": b"not the base's"}
    for name, data in adapter.items():
        (tmp_path / name).write_bytes(data)
    for counted in (
        get(store, "lab/lora", weights=False),
        local_checkpoint(tmp_path, store=store, weights=False),
    ):
        assert (contents(counted), counted.has_weights) == (adapter | {"config.json": b"{}"}, False)
    assert contents(get(store, "lab/lora")) == MODEL | adapter
    monkeypatch.setenv("HARNESS_OFFLINE", "1")
    assert contents(local_checkpoint(tmp_path, store=store)) == MODEL | adapter


def test_a_hub_repository_cannot_name_a_folder_of_this_machine(store, hub, tmp_path):
    (tmp_path / "config.json").write_text("{}")
    hub.repositories["lab/lora"] = adapter_of(str(tmp_path))
    with pytest.raises(InputError, match="is not on the Hub"):
        get(store, "lab/lora")
    hub.repositories["lab/other"] = adapter_of("lab/model", revision=str(tmp_path / "config.json"))
    with pytest.raises(InputError, match="is not a revision"):
        get(store, "lab/other")


@pytest.mark.parametrize(("status", "remedy"), [(429, "limits requests"), (503, "the Hub's")])
def test_a_busy_hub_is_asked_again_and_then_blamed_itself(store, hub, status, remedy):
    busy = (status, {"Retry-After": "0"})
    hub.first_answers = [busy] * 4
    with pytest.raises(UnreachableError, match=f"answered {status}.*{remedy}"):
        get(store)
    hub.first_answers = [(status, {"Retry-After": "3600"})]
    with pytest.raises(UnreachableError, match=remedy):
        get(store)
    # The listing twice, and then the first file.
    hub.first_answers = [busy, busy, (200, {}), busy]
    assert contents(get(store)) == MODEL


def test_an_unknown_id_is_blamed_and_leaves_nothing(store, hub):
    with pytest.raises(UnreachableError, match=r"answered 404\. Check the id"):
        get(store, "lab/typo")
    assert not list(store.root.glob("hub/models--*"))


def test_a_plain_hub_address_goes_to_the_endpoint_and_only_it_gets_the_token(store, hub):
    tokens = []
    hub.on_request = lambda request: tokens.append(request.headers["Authorization"])
    path = "/lab/model/resolve/main/model.safetensors"
    for server in ("https://huggingface.co", hub.url):
        assert fetch(store, Download(url=server + path)).read_bytes() == b"weights"
    assert tokens == ["Bearer a-token", None]


def test_a_folder_of_checkpoints_is_not_taken_for_a_model(tmp_path):
    (tmp_path / "a.pt").touch()
    with pytest.raises(InputError, match=r"no config\.json.*\*\.pt"):
        local_checkpoint(tmp_path)
