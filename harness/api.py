"""What the commands call, and what `import harness` offers. See docs/api.md.

Each function imports what it needs when called, so that `--help` is instant.
"""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any, ParamSpec, TypeVar

from harness.basics.paths import user_path
from harness.errors import explained
from harness.pipeline.request import (
    FeaturesRequest,
    Machine,
    PathLike,
    ProfileRequest,
    ReproduceRequest,
    Request,
    ScreenRequest,
    as_request,
)

if TYPE_CHECKING:
    from harness.analysis.compare import Comparison
    from harness.archive.run import Run
    from harness.archive.verify import Verification
    from harness.pipeline.exports.predict import Prediction
    from harness.pipeline.features import Features
    from harness.pipeline.reproduce import Reproduction

P = ParamSpec("P")
R = TypeVar("R", bound=Machine)
T = TypeVar("T")

# Each may need 4 GB, and more of them gain little.
PROFILES_AT_ONCE = 4


@contextmanager
def _own_errors() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise explained(error) from error


def _own_random_numbers(asked: Any) -> AbstractContextManager[None]:
    """Even importing rich draws one, which would change a training that is under way."""
    if not getattr(asked, "is_live", False):
        return nullcontext()
    from harness.worker.live.isolation import Generators

    return Generators(0).in_this_thread(asked.targets)


def _taking(request: Callable[P, R]) -> Callable[[Callable[[R], T]], Callable[P, T]]:
    """Makes a function of a request take the request's fields as its arguments."""

    def decorate(function: Callable[[R], T]) -> Callable[P, T]:
        @wraps(function)
        def call(*arguments: P.args, **options: P.kwargs) -> T:
            asked = request(*arguments, **options)
            with _own_errors(), _own_random_numbers(asked):
                from harness.basics.terminal import silenced

                with nullcontext() if asked.verbose else silenced():
                    return function(asked)

        signature = inspect.signature(request)
        returns = function.__annotations__["return"]
        vars(call)["__signature__"] = signature.replace(return_annotation=returns)
        return call

    return decorate


@_taking(Request)
def run(request: Request) -> Run:
    """Fetch, profile, extract, probe and report."""
    if request.is_live:
        from harness.pipeline.live import run_live

        return run_live("run", request)
    from harness.pipeline import run as pipeline
    from harness.pipeline.plan import outline

    return pipeline.run(outline("run", request))


@_taking(ProfileRequest)
def profile(request: ProfileRequest) -> Run:
    """Count the cost only. Downloads no weights and no audio."""
    if request.is_live:
        from harness.pipeline.live import run_live

        return run_live("profile", as_request(request))
    from harness.contract.cores import usable_cores
    from harness.pipeline import run as pipeline
    from harness.pipeline.plan import outline

    jobs = 1 if request.latency else min(PROFILES_AT_ONCE, usable_cores())
    return pipeline.run(outline("profile", as_request(request)), jobs)


@_taking(ScreenRequest)
def screen(request: ScreenRequest) -> Run:
    """Rank many checkpoints, or those in a folder."""
    from harness.pipeline.screening import screen as pipeline
    from harness.pipeline.screening.watch import watch

    return watch(request) if request.watch else pipeline.screen(request)


@_taking(FeaturesRequest)
def features(request: FeaturesRequest) -> Features:
    """Extract a model's hidden states, under the recordings' own names."""
    if request.is_live:
        from harness.pipeline.live import features_live

        return features_live(request)
    from harness.pipeline import features as pipeline

    return pipeline.features(request)


@_taking(ReproduceRequest)
def reproduce(request: ReproduceRequest) -> Reproduction:
    """Run a run again from its own pins, and show what differs."""
    from harness.pipeline import reproduce as pipeline

    return pipeline.reproduce(request)


@_own_errors()
def predict(export: PathLike, audio: PathLike | Iterable[PathLike]) -> list[Prediction]:
    """Run an export on recordings, or folders of them. One that fails has an `error` in its row."""
    from harness.pipeline.exports.predict import Export

    given = [audio] if isinstance(audio, str | Path) else audio
    return list(Export(user_path(export)).predictions(given))


@_own_errors()
def load_run(path: PathLike) -> Run:
    """Open a run folder or its archive. One that fails `verify` is refused."""
    from harness.archive.verify import verified_run

    return verified_run(user_path(path))


@_own_errors()
def verify(path: PathLike) -> Verification:
    """Say what was checked and what could not be, or raise the differences."""
    from harness.archive import verify as archive

    return archive.verify(user_path(path)).require_sound(Path(path))


@_own_errors()
def compare(runs: Iterable[PathLike | Run]) -> Comparison:
    """Merge runs and rank their models together. Different protocols are ranked apart."""
    from harness.analysis import compare as analysis

    labelled = []
    for number, each in enumerate([runs] if isinstance(runs, str | Path) else runs, 1):
        path = user_path(each) if isinstance(each, str | Path) else each.folder
        opened = load_run(each) if isinstance(each, str | Path) else each
        if path and path.suffix == ".json":
            path = path.resolve().parent
        labelled.append((path.resolve().name if path else f"run {number}", opened.comparable()))
    return analysis.compare(labelled)


@_own_errors()
def render(
    source: PathLike | Run | Comparison,
    *,
    formats: Iterable[str] | None = None,
    out: PathLike | None = None,
) -> Path:
    """Write reports into a new folder, by default under runs/ and in every format but figures."""
    from harness.analysis.compare import Comparison
    from harness.pipeline.save import write_out
    from harness.report.compose import comparison_document, run_document
    from harness.report.render import report_files

    if isinstance(source, Comparison):
        return write_out(out, "compare", report_files(comparison_document(source), formats))
    opened = load_run(source) if isinstance(source, str | Path) else source
    return write_out(out, "report", report_files(run_document(opened.results), formats))
