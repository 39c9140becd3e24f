"""Checks a run against itself: offline, without torch, and running nothing that it holds."""

import gc
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from rapidfuzz.distance import Prefix

from harness.analysis.published import published_cost
from harness.archive.agreement import check_agreement
from harness.archive.bag import PAYLOAD, check_bag
from harness.archive.checksums import CHECKSUMS_FILE, check_listing, digests_of, listing_of
from harness.archive.contents import list_files
from harness.archive.figures import MAX_SHOWN, check_figures, mismatches
from harness.archive.opening import Location, is_archive, locate, read_results
from harness.archive.run import Run
from harness.archive.zipped import IMAGES_FOLDER, check_seal, image_digests
from harness.errors import HarnessError, InputError, NewerRunError
from harness.report.render import render
from harness.report.source_digest import report_edition
from harness.results.run import ANALYSIS_REVISION, RESULTS_FILE, Results

REPORTS = ("report.html", "report.md")


@dataclass
class Verification:
    # Everything that differs, each with its place and both values. Empty if the run is sound.
    faults: list[str] = field(default_factory=list)
    checked: list[str] = field(default_factory=list)
    # What nothing but the run's own hashes vouches for.
    unchecked: list[str] = field(default_factory=list)

    def require_sound(self, path: Path) -> "Verification":
        if self.faults:
            listed = "".join(f"\n  {fault}" for fault in self.faults)
            raise HarnessError(f"{path} does not verify:{listed}")
        return self


def verify(path: Path) -> Verification:
    with _examined(path) as (found, _, _):
        return found


def verified_run(path: Path) -> Run:
    """No figure leaves a run that fails."""
    with _examined(path) as (found, folder, results):
        found.require_sound(path)
        assert folder is not None
        assert results is not None
        files = {
            name: file.read_bytes()
            for name, file in list_files(folder).items()
            if not name.startswith(f"{IMAGES_FOLDER}/")
        }
    return Run(results, files | {CHECKSUMS_FILE: listing_of(files)})


@contextmanager
def _examined(path: Path) -> Iterator[tuple[Verification, Path | None, Results | None]]:
    found = Verification(check_seal(path) if is_archive(path) else [])
    folder, results = None, None
    with ExitStack() as stack:
        try:
            location = stack.enter_context(locate(path))
            stack.enter_context(_collector_paused())
            folder, (digests, bag_faults) = location.folder, _read_digests(location, path)
            found.faults += bag_faults + check_listing(folder / CHECKSUMS_FILE, digests)
            found.checked.append(f"the hashes of all {len(digests) - 1:,} files")
            results = read_results(folder, path)
            _check_results(folder, results, digests, found)
        except InputError as error:
            # In a run known to be damaged, an unreadable file is one more finding.
            if not found.faults or isinstance(error, NewerRunError):
                raise
            found.faults.append(error.cause)
        yield found, folder, results


@contextmanager
def _collector_paused() -> Iterator[None]:
    """A large run is a million small records with no cycles. Scanning them doubles the time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def _read_digests(location: Location, path: Path) -> tuple[dict[str, str], list[str]]:
    """The digests of the run's files, and how its bag, if it has one, differs from them."""
    if location.bag is None:
        return digests_of(location.folder), []
    found = digests_of(location.bag) | (image_digests(path) if is_archive(path) else {})
    prefix = f"{PAYLOAD}/"
    payload = {name.removeprefix(prefix): found[name] for name in found if name.startswith(prefix)}
    return payload, check_bag(location.bag, found)


def _check_results(
    folder: Path, results: Results, digests: Mapping[str, str], found: Verification
) -> None:
    found.faults += (f"{name}: missing" for name in REPORTS if name not in digests)
    is_ours = results.report_edition == report_edition()
    try:
        found.faults += (f"{RESULTS_FILE}: {fault}" for fault in check_figures(results))
        found.faults += dict.fromkeys(check_agreement(folder, results, digests))
        # Other code may word its reports, and quote the leaderboard, in another way.
        if is_ours:
            found.faults += (*_check_published(results), *_check_reports(folder, results))
    # Edited records can break any assumption: an empty curve, a missing key, a total of zero.
    except (HarnessError, LookupError, ValueError, ArithmeticError) as error:
        found.faults.append(f"{RESULTS_FILE}: its figures cannot be recomputed ({error})")

    found.checked += [
        "every total, metric and score, recomputed from the per-utterance records",
        "that the manifests, locks, adapters, recipe and settings agree with the results",
    ]
    statistics = "intervals, ranks, ties, choices, and which probes learned nothing"
    if results.ranking and results.analysis_revision == ANALYSIS_REVISION:
        found.checked.append(f"{statistics}, recomputed")
    elif results.ranking:
        found.unchecked.append(
            "intervals, ranks, ties and the choice of anchors: they are of analysis revision "
            f"{results.analysis_revision}, and this harness has {ANALYSIS_REVISION}"
        )
    if is_ours:
        found.checked.append(
            "both reports, rendered again, and the published figures that they quote"
        )
    else:
        found.unchecked.append(
            "both reports, and the published figures that they quote: other code rendered them, so "
            "trust only what `harness report` renders anew"
        )
    found.unchecked.append("the per-utterance records themselves, logs, hardware and versions")


def _check_published(results: Results) -> Iterator[str]:
    for index, model in enumerate(results.models):
        if model.published:
            place = f"{RESULTS_FILE}: models[{index}].published"
            yield from mismatches(place, model.published, published_cost(model.published.name))


def _check_reports(folder: Path, results: Results) -> Iterator[str]:
    for name, rendered in render(results, "html", "md").items():
        if not (folder / name).is_file():  # That is a fault of its own.
            continue
        stored = (folder / name).read_bytes().decode(errors="replace")
        if stored != rendered:
            at = Prefix.similarity(stored, rendered)
            line = stored.count("\n", 0, at) + 1
            around = slice(max(at - MAX_SHOWN // 2, 0), at + MAX_SHOWN // 2)
            yield f"{name}:{line}: reads {stored[around]!r}, rendered again {rendered[around]!r}"
