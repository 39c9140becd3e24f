"""The worker's code, read as data: to hand to a runtime, and to hash into keys."""

from functools import cache

from harness.basics.bundled import package_files
from harness.basics.hashing import files_digest
from harness.contract.stages import COMMON_CODE, STAGES


@cache
def worker_files() -> dict[str, bytes]:
    return package_files(
        "__init__.py", "errors.py", "contract/*.py", "tasks/*.py", "worker/**/*.py"
    )


def stage_files(stage: str) -> dict[str, bytes]:
    parts = tuple(f"harness/{part}" for part in (*STAGES[stage].code, *COMMON_CODE))
    return {name: data for name, data in worker_files().items() if name.startswith(parts)}


@cache
def stage_digest(stage: str) -> str:
    return files_digest(stage_files(stage))
