"""Calls to uv, which locks and installs every environment."""

import os
import subprocess
from collections.abc import Mapping
from pathlib import Path

from uv import find_uv_bin

from harness.environments.families import BUILD_VARIABLES
from harness.errors import HarnessError


def run_uv(
    purpose: str, remedy: str, *arguments: str | Path, variables: Mapping[str, str] | None = None
) -> str:
    """Returns what uv printed; its remarks show only in an error."""
    done = subprocess.run(
        [find_uv_bin(), *arguments],
        env={**os.environ, **BUILD_VARIABLES, **(variables or {})},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        encoding="utf-8",
        errors="replace",
    )
    if done.returncode:
        raise HarnessError(f"Could not {purpose}:\n{done.stderr.strip()[-2000:]}\n", remedy)
    return done.stdout
