"""Checks a run against itself: offline, without torch, and running nothing that it holds."""

import gc
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from rapidfuzz.distance import Prefix

from harness.analysis.anchors import ANCHORS_FILE, anchors_of, read_anchors
from harness.analysis.published import published_cost
from harness.archive.bag import PAYLOAD, check_bag
from harness.archive.checksums import CHECKSUMS_FILE, check_listing, digests_of
from harness.archive.figures import MAX_SHOWN, check_figures, mismatches
from harness.archive.opening import Location, is_archive, locate, read_results
from harness.archive.zipped import check_seal, image_digests
from harness.errors import HarnessError, InputError
from harness.report.render import render
from harness.report.source_digest import report_edition
from harness.results.run import RESULTS_FILE, Results


def verify(path: Path) -> list[str]:
    """Everything that differs, each with its place and both values. Empty if the run is sound."""
    faults = check_seal(path) if is_archive(path) else []
    try:
        with locate(path) as location, _collector_paused():
            digests, bag_faults = _read_digests(location, path)
            faults += bag_faults + check_listing(location.folder / CHECKSUMS_FILE, digests)
            results = read_results(location.folder, path)
            faults += _check_results(location.folder, results, digests)
    except InputError as error:
        # In a run known to be damaged, an unreadable file is one more finding.
        if not faults:
            raise
        faults.append(error.cause)
    return faults


@contextmanager
def _collector_paused() -> Iterator[None]:
    """A large run is a million small records with no cycles. Scanning them doubles the time."""
    gc.disable()
    try:
        yield
    finally:
        gc.enable()


def _read_digests(location: Location, path: Path) -> tuple[dict[str, str], list[str]]:
    """The digests of the run's files, and how its bag, if it has one, differs from them."""
    if location.bag is None:
        return digests_of(location.folder), []
    found = digests_of(location.bag) | (image_digests(path) if is_archive(path) else {})
    prefix = f"{PAYLOAD}/"
    payload = {name.removeprefix(prefix): found[name] for name in found if name.startswith(prefix)}
    return payload, check_bag(location.bag, found)


def _check_results(folder: Path, results: Results, digests: Mapping[str, str]) -> list[str]:
    faults = list(dict.fromkeys(_check_locks(results, digests)))
    faults += _check_adapters(results, digests)
    try:
        faults += (f"{RESULTS_FILE}: {fault}" for fault in check_figures(results))
        if ANCHORS_FILE in digests:
            saved = read_anchors(folder / ANCHORS_FILE)
            faults += mismatches(ANCHORS_FILE, saved.contents, anchors_of(results))
        # Other code may word its reports, and quote the leaderboard, in another way.
        if results.report_edition == report_edition():
            faults += _check_published(results)
            faults += _check_reports(folder, results)
    # Edited records can break any assumption: an empty curve, a missing key, a total of zero.
    except (HarnessError, LookupError, ValueError, ArithmeticError) as error:
        faults.append(f"{RESULTS_FILE}: its figures cannot be recomputed ({error})")
    return faults


def _check_locks(results: Results, digests: Mapping[str, str]) -> Iterator[str]:
    for model in results.models:
        for environment in (model.environment, *(job.environment for job in model.jobs)):
            if environment is None or environment.lock_sha256 is None:
                continue
            name = f"locks/{environment.family}.lock"
            if digests.get(name) != environment.lock_sha256:
                found = digests.get(name, "missing")
                yield f"{name}: {RESULTS_FILE} has {environment.lock_sha256}, the file is {found}"


def _check_adapters(results: Results, digests: Mapping[str, str]) -> Iterator[str]:
    for model in results.models:
        for source, recorded in model.inputs.items():
            name = f"models/{model.folder}/{source}"
            if source.startswith("adapter/") and digests.get(name) != recorded:
                found = digests.get(name, "missing")
                yield f"{name}: {RESULTS_FILE} has {recorded}, the file is {found}"


def _check_published(results: Results) -> Iterator[str]:
    for index, model in enumerate(results.models):
        if model.published:
            place = f"{RESULTS_FILE}: models[{index}].published"
            yield from mismatches(place, model.published, published_cost(model.published.name))


def _check_reports(folder: Path, results: Results) -> Iterator[str]:
    for name, rendered in (render(results, "html") | render(results, "md")).items():
        if not (folder / name).is_file():
            yield f"{name}: missing"
            continue
        stored = (folder / name).read_bytes().decode(errors="replace")
        if stored != rendered:
            at = Prefix.similarity(stored, rendered)
            line = stored.count("\n", 0, at) + 1
            around = slice(max(at - MAX_SHOWN // 2, 0), at + MAX_SHOWN // 2)
            yield f"{name}:{line}: reads {stored[around]!r}, rendered again {rendered[around]!r}"
