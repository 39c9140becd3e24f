"""Opening a run, be it a folder, a bag or an archive. Nothing in it is ever run."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from packaging.version import InvalidVersion, Version
from pydantic import BaseModel, Field, ValidationError

from harness import __version__
from harness.analysis.anchors import first_fault
from harness.archive import contents
from harness.archive.bag import PAYLOAD
from harness.archive.contents import list_files, stays_inside
from harness.archive.schema import SCHEMA_FILE, SCHEMA_VERSION
from harness.archive.zipped import unpack
from harness.errors import InputError, NewerRunError
from harness.results.run import ANALYSIS_REVISION, RESULTS_FILE, Results
from harness.tasks.kinds import KINDS
from harness.tasks.metrics import METRICS

_GIVE_A_RUN = f"Give a run folder, which has a {RESULTS_FILE}, or its .zip archive."


@dataclass(frozen=True)
class Location:
    folder: Path
    # The bag whose payload the folder is, if it is one's.
    bag: Path | None


def is_archive(path: Path) -> bool:
    return path.is_file() and path.name != RESULTS_FILE


@contextmanager
def locate(path: Path) -> Iterator[Location]:
    """Find the run's folder, unpacking it if need be. A results.json stands for its folder."""
    if is_archive(path):
        with TemporaryDirectory(prefix="minisuperb-run-") as temporary:
            unpack(path, Path(temporary))
            yield _find_run(Path(temporary), path)
    elif path.exists():
        yield _find_run(path.parent if path.is_file() else path, path)
    else:
        raise InputError(f"{path} does not exist.", _GIVE_A_RUN)


def _find_run(root: Path, given: Path) -> Location:
    for location in Location(root, bag=None), Location(root / PAYLOAD, bag=root):
        # Either file marks a run, so that `verify` can report the loss of the other.
        if any((location.folder / name).exists() for name in (RESULTS_FILE, SCHEMA_FILE)):
            list_files(root)  # Refuses links.
            return location
    raise InputError(f"{given} is not a run.", _GIVE_A_RUN)


def read_results(folder: Path, given: Path) -> Results:
    """`given` is the run as the user named it."""
    file, source = folder / RESULTS_FILE, f"The {RESULTS_FILE} of {given}"
    try:
        if file.stat().st_size > contents.MAX_BYTES:
            limit = f"{contents.MAX_BYTES / 1e9:g} GB"
            raise InputError(f"{source} is over the limit of {limit}.", _GIVE_A_RUN)
        text = file.read_bytes()
        results = Results.model_validate_json(text)
    except OSError as error:
        raise InputError(f"{source} cannot be read: {error.strerror}.", _GIVE_A_RUN) from error
    except ValidationError as error:
        _refuse_newer(source, text)
        raise InputError(
            f"{source} is not valid ({first_fault(error)}).",
            "It is damaged, edited or another program's: get the run again from its source.",
        ) from error
    metrics = {name for record in results.tasks.values() for name in record.metrics}
    kinds = {record.kind for record in results.tasks.values()}
    if (
        results.analysis_revision > ANALYSIS_REVISION
        or metrics - METRICS.keys()
        or kinds - KINDS.keys()
    ):
        _refuse_newer(source, text)
    for name in _paths_named(results):
        if not stays_inside(name):
            raise InputError(f"{source} names {name!r}, which lies outside the run.", _GIVE_A_RUN)
    return results


class _Versions(BaseModel):
    """All that every release must keep as it is."""

    schema_version: int = Field(alias="schema")
    harness_version: str = "0"
    analysis_revision: int = 1


def _refuse_newer(source: str, text: bytes) -> None:
    with suppress(ValidationError, InvalidVersion):
        versions = _Versions.model_validate_json(text)
        if versions.schema_version > SCHEMA_VERSION:
            sign = f"has schema {versions.schema_version}"
        elif versions.analysis_revision > ANALYSIS_REVISION:
            sign = f"has analysis revision {versions.analysis_revision}"
        elif Version(versions.harness_version) > Version(__version__):
            sign = f"is of version {versions.harness_version}"
        else:
            return
        raise NewerRunError(
            f"{source} {sign}, so it comes from a newer harness than this, {__version__}.",
            "Install a newer minisuperb-eval.",
        )


def _paths_named(results: Results) -> Iterator[str]:
    """The names in the results that readers join to the run's folder."""
    for model in results.models:
        yield model.folder
        yield from (job.environment.family for job in model.jobs)
        if model.environment:
            yield model.environment.family
