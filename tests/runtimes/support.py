"""Small commands and locks for the runtimes' tests."""

import re

import psutil

from harness.environments.families import SHARED_LOCK, Family
from harness.runtimes.base import Launch

# Without the exporter's packages, so that it needs no layer of its own.
TORCHAUDIO = Family("torchaudio", SHARED_LOCK)

WAIT_FOR_HOST = "import sys; print('ready', flush=True); sys.stdin.read()"


def python(folder, code, *arguments, inputs=(), **options):
    return Launch(["-u", "-c", code, *map(str, arguments)], {}, list(inputs), folder, **options)


def run(runtime, launch, family=TORCHAUDIO):
    """The command's output, once it has succeeded."""
    with runtime.start(family, launch) as process:
        output = "".join(process.lines())
        assert process.wait().status == 0, output
    return output


def processes_naming(marker):
    found = psutil.process_iter(["cmdline"])
    return [each for each in found if str(marker) in " ".join(each.info["cmdline"] or [])]


def pin(package, family):
    """A package's lines in a bundled lock."""
    lock = Family.bundled(family).lock.read_text()
    return re.search(rf"(?m)^{package}==.*\n(\s+--hash.*\n)+", lock)[0]


def family_with(folder, text, *, shared):
    lock = folder / "own.lock"
    lock.write_text(SHARED_LOCK.read_text() * shared + text)
    return Family("own", lock)
