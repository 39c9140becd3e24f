"""FBANK, which the score puts at 0."""

from functools import cache

from harness.models.manifest import Manifest
from harness.models.targets import Target, bundled_manifests, read_manifest


@cache
def zero_point() -> Target:
    return read_manifest(bundled_manifests()["fbank"])


def is_zero_point(manifest: Manifest) -> bool:
    """By what it computes, whatever it is called."""
    return _content(manifest) == _content(zero_point().manifest)


def _content(manifest: Manifest) -> dict[str, object]:
    content = manifest.model_dump(exclude={"name", "description", "published"})
    return content | {"family": manifest.family.lower(), "normalize": bool(manifest.normalize)}
