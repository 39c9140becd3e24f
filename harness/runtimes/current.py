"""The caller's own interpreter. Nothing is pinned."""

import platform
import site
import sys
from contextlib import AbstractContextManager
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path

from harness.basics.hashing import value_digest
from harness.contract.environment import installed_packages
from harness.environments.families import Family
from harness.environments.variants import Variant
from harness.results.run import Build
from harness.runtimes.base import Launch, Process
from harness.runtimes.local import start_python


class CurrentRuntime:
    name = "current"
    variant: Variant = "cuda"

    def problem(self) -> str | None:
        if missing := [name for name in ("torch", "deepspeed", "psutil") if not find_spec(name)]:
            return f"This Python lacks {', '.join(missing)}. Install them, or use --runtime venv."
        return None

    def environment_id(self, family: Family) -> str:
        return value_digest([self.name, platform.python_version(), installed_packages()])

    def is_built(self, family: Family) -> bool:
        return True

    def build(self, family: Family) -> Build:
        return Build(
            runtime=self.name,
            family=family.name,
            environment_id=self.environment_id(family),
            lock_sha256=None,
        )

    def start(self, family: Family, launch: Launch) -> AbstractContextManager[Process]:
        return self.start_bare(launch)

    def start_bare(self, launch: Launch) -> AbstractContextManager[Process]:
        # The caller's packages include those installed with `pip install --user`.
        variables = {**launch.variables, "PYTHONUSERBASE": site.getuserbase()}
        variables.pop("PYTHONNOUSERSITE", None)
        return start_python(Path(sys.executable), replace(launch, variables=variables))
