"""Hugging Face folders: on disk, or from the Hub through the store's own cache."""

import re
from collections.abc import Iterable
from fnmatch import fnmatch
from pathlib import Path

from harness.errors import HarnessError, UnreachableError
from harness.fetch.network import first_contact
from harness.store.entries import Store

KIND = "hub"
_CONFIGURATION = ("preprocessor_config.json", "processor_config.json", "config.json")
# The first format that a folder has is the one used.
_WEIGHT_FORMATS = (
    "model.safetensors",
    "model-*.safetensors",
    "pytorch_model.bin",
    "pytorch_model-*.bin",
)


def model_files(names: Iterable[str], *, weights: bool) -> list[str]:
    """The files that make the model, leaving out tokenizers, optimizers and second copies."""
    present = sorted(names)
    wanted = [name for name in _CONFIGURATION if name in present]
    for pattern in _WEIGHT_FORMATS if weights else ():
        if found := [name for name in present if fnmatch(name, pattern)]:
            index = f"{pattern.replace('-*', '')}.index.json"
            return [*wanted, *([index] if index in present and "*" in pattern else []), *found]
    return wanted


def has_weights(names: Iterable[str]) -> bool:
    return any(fnmatch(name, pattern) for name in names for pattern in _WEIGHT_FORMATS)


def hub_snapshot(store: Store, repository: str, revision: str | None, *, weights: bool) -> Path:
    """The folder of one commit, named after it. A branch stays at the commit first seen."""
    cached = store.path(KIND, f"models--{repository.replace('/', '--')}")
    with store.hold(KIND, cached.name):
        reference = cached / "refs" / (revision or "main")
        commit = reference.read_text(encoding="ascii") if reference.is_file() else revision
        if commit is None or not _is_complete(cached / "snapshots" / commit, weights):
            commit = _download(cached.parent, repository, commit, weights)
            if commit != revision:
                reference.parent.mkdir(parents=True, exist_ok=True)
                reference.write_text(commit, encoding="ascii")
    return cached / "snapshots" / commit


def check_blob(file: Path, sha256: str) -> None:
    """The Hub's cache names a large file after its SHA-256."""
    blob = file.resolve()
    if (
        blob.parent.name == "blobs"
        and re.fullmatch("[0-9a-f]{64}", blob.name)
        and blob.name != sha256
    ):
        raise HarnessError(f"{file} is damaged.", f"Delete {blob} and run again.")


def _is_complete(folder: Path, weights: bool) -> bool:
    # Files arrive in the order of model_files, so the last of each kind vouches for the others.
    names = [file.name for file in folder.glob("*") if file.exists()]
    last_weights = [n for n in names if not re.search(r"-(\d+)-of-(?!\1\.)", n)]
    return "config.json" in names and (not weights or has_weights(last_weights))


def _download(cache: Path, repository: str, revision: str | None, weights: bool) -> str:
    from huggingface_hub import HfApi  # slow to import

    api = HfApi()
    address = f"{api.endpoint}/{repository}"
    try:
        info = first_contact(address, lambda: api.model_info(repository, revision=revision))
        for name in model_files((file.rfilename for file in info.siblings or []), weights=weights):
            api.hf_hub_download(repository, name, revision=info.sha, cache_dir=cache)
    except UnreachableError:
        raise
    except Exception as error:  # The Hub's client and its transport share no narrower type.
        status = getattr(getattr(error, "response", None), "status_code", None)
        if status is None and getattr(error, "errno", None):
            raise
        raise UnreachableError(
            f"{address} answered {status}." if status else f"There is no connection to {address}.",
            "Check the id and revision; a private or gated model needs HF_TOKEN." if status else "",
        ) from error
    assert info.sha is not None
    return info.sha
