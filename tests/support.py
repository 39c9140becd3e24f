"""Helpers that tests import."""

import os
from pathlib import Path

import pytest
from huggingface_hub import snapshot_download

from harness.store.entries import Store

ROOT = Path(__file__).resolve().parent.parent

# Environments and real weights take minutes to get, so every test's store shares these.
KEPT = Path(os.environ.get("HARNESS_TEST_CACHE", ROOT / ".cache" / "store")).resolve()

WAV2VEC2_960H = ("facebook/wav2vec2-base-960h", "22aad52d435eb6dbaf354bdad9b0da84ce7d6156")
WHISPER_TINY = ("openai/whisper-tiny", "169d4a4341b33bc18d8881c4b69c2e104e1cc0af")


def new_store(root):
    root.mkdir(parents=True)
    for shared in ("virtualenvs", "hub"):
        (KEPT / shared).mkdir(parents=True, exist_ok=True)
        (root / shared).symlink_to(KEPT / shared)
    return Store(root.resolve())


def hub_folder(repository, revision):
    """Real weights in a Hub cache, whose files are symbolic links."""
    names = ["config.json", "preprocessor_config.json", "model.safetensors"]
    try:
        folder = snapshot_download(
            repository, revision=revision, cache_dir=KEPT / "hub", allow_patterns=names
        )
    except OSError:
        pytest.skip(f"{repository} cannot be downloaded")
    return Path(folder)
