"""The worker's code, read as data: to hand to a runtime, and to hash into keys."""

from functools import cache

from harness.bundled import PACKAGE
from harness.hashing import files_digest

# The parts of harness/worker/ whose code shapes each stage's result.
_STAGE_CODE = {
    "profile": ("cost/", "upstreams/", "probes/heads.py", "probes/featurizer.py"),
    "extract": ("extract/", "upstreams/"),
    "probe": ("probes/",),
    "device": (),
}
_COMMON_CODE = ("audio.py", "device.py", "products.py")


@cache
def worker_files() -> dict[str, bytes]:
    patterns = ("__init__.py", "errors.py", "contract/*.py", "worker/**/*.py")
    return {
        path.relative_to(PACKAGE.parent).as_posix(): path.read_bytes()
        for pattern in patterns
        for path in PACKAGE.glob(pattern)
    }


@cache
def stage_digest(stage: str) -> str:
    parts = tuple(f"harness/worker/{part}" for part in (*_STAGE_CODE[stage], *_COMMON_CODE))
    return files_digest({n: data for n, data in worker_files().items() if n.startswith(parts)})
