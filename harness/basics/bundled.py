"""Where the files that ship with the harness lie."""

import csv
from pathlib import Path

PACKAGE = Path(__file__).resolve().parents[1]

# A wheel carries these folders inside the package; a checkout has them beside it.
_ROOT = PACKAGE if (PACKAGE / "images").is_dir() else PACKAGE.parent
IMAGES = _ROOT / "images"
MANIFESTS = _ROOT / "manifests"
SUITES = MANIFESTS / "suites"


def data_rows(name: str) -> list[dict[str, str]]:
    return list(csv.DictReader((PACKAGE / "data" / name).read_text(encoding="utf-8").splitlines()))


def package_files(*patterns: str) -> dict[str, bytes]:
    """Contents by path. A pattern that a rename left behind would drop code from a digest."""
    files: dict[str, bytes] = {}
    for pattern in patterns:
        if not (paths := list(PACKAGE.glob(pattern))):
            raise FileNotFoundError(f"{PACKAGE} holds no {pattern}")
        files |= {path.relative_to(PACKAGE.parent).as_posix(): path.read_bytes() for path in paths}
    return files
