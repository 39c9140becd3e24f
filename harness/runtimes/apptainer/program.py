"""The apptainer program: finding it, checking it and calling it."""

import os
import re
import shutil
import subprocess
from pathlib import Path, PurePath
from typing import NamedTuple

from harness.runtimes.local import start_process
from harness.runtimes.utf8_paths import utf8_path

# The first release that works without setuid, and has --no-eval.
_OLDEST = (1, 1)

# With these, a user's shell would add mounts or variables to every container.
_INTRUDING = re.compile(r"SINGULARITY|APPTAINER(?!_(CACHEDIR|CONFIGDIR|TMPDIR|DOCKER_|AUTH))")


class Outcome(NamedTuple):
    status: int
    output: str


def program() -> str:
    name = os.environ.get("HARNESS_APPTAINER") or "apptainer"
    return os.path.abspath(found) if (found := shutil.which(name)) else name  # noqa: PTH100


def program_problem() -> str | None:
    if not shutil.which(program()):
        return (
            f"The program {program()} was not found. Install Apptainer, load its module, "
            "or set HARNESS_APPTAINER to its path."
        )
    built = subprocess.run([program(), "buildcfg"], capture_output=True, text=True).stdout
    version = re.search(r"PACKAGE_VERSION=(\d+)\.(\d+)", built)
    if "PACKAGE_NAME=apptainer" not in built or not version:
        return f"{program()} does not answer as Apptainer does. Check it with `apptainer buildcfg`."
    if (int(version[1]), int(version[2])) < _OLDEST:
        return f"{program()} is too old. Install Apptainer {_OLDEST[0]}.{_OLDEST[1]} or newer."
    return None


def program_variables() -> dict[str, str]:
    kept = {name: text for name, text in os.environ.items() if not _INTRUDING.match(name)}
    # A conda installation keeps mksquashfs and squashfuse beside the program.
    folders = [str(Path(program()).parent), *os.get_exec_path()]
    return {**kept, "PATH": os.pathsep.join(folders)}


def call(folder: Path, *arguments: str | Path, defaults: dict[str, str] | None = None) -> Outcome:
    """Run to the end. An interruption also ends the program's children."""
    variables = {**(defaults or {}), **program_variables()}
    words = [str(utf8_path(each)) if isinstance(each, Path) else each for each in arguments]
    with start_process([program(), *words], variables, folder) as process:
        output = "".join(process.lines())
        return Outcome(process.wait().status, output)


def mount(source: Path, target: PurePath, *options: str) -> str:
    """Fields are quoted as in CSV, so that a path may hold commas and colons."""
    fields = ("type=bind", f"source={utf8_path(source)}", f"destination={target}", *options)
    return "--mount=" + ",".join('"' + field.replace('"', '""') + '"' for field in fields)
