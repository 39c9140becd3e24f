"""Tells whether a run's reports were rendered by this very code, whatever its version number."""

from functools import cache

from harness.basics.bundled import package_files
from harness.basics.hashing import files_digest

_SOURCES = ("report/**/*.py", "report/templates/*", "analysis/*.py", "tasks/*.py", "data/*.csv")


@cache
def report_edition() -> str:
    return files_digest(package_files(*_SOURCES))
