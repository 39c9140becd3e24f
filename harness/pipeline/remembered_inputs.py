"""Keeps a process's prepared data for its later runs, while the files behind it stay the same."""

import os
import time
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from harness.basics.paths import user_path
from harness.pipeline.plan import Outline, Plan, with_inputs
from harness.store.entries import Store

Stamps = dict[str, tuple[int, int] | None]

_MOST_PLANS = 8
# A file's time comes from a clock that lags by up to this.
_CLOCK_TICK_NS = 10**7
# With the stamps of the files that the request names, and of the recordings.
_plans: dict[str, tuple[Plan, Stamps, Stamps]] = {}


def with_remembered_inputs(asked: Outline, store: Store) -> Plan:
    request = asked.request
    key = repr((store, Path.cwd(), asked.settings, asked.recipe, asked.anchors))
    key += repr((request.corpora, request.audio, request.by, request.strict))
    named = _stamps(file for path in _named_paths(asked) for file in _files_of(path))
    if key in _plans:
        plan, named_before, recordings = _plans[key]
        if named == named_before and recordings == _stamps(recordings):
            return replace(plan, command=asked.command, request=request)
    started = time.time_ns() - _CLOCK_TICK_NS
    plan = with_inputs(asked, store)
    sources = _stamps(_sources(plan))
    # A recording that changed meanwhile may have been read before that.
    if not plan.unreachable and all(stamp and stamp[1] < started for stamp in sources.values()):
        _plans[key] = plan, named, sources | _stamps(_surroundings(plan))
        for oldest in list(_plans)[:-_MOST_PLANS]:
            del _plans[oldest]
    return plan


def _named_paths(asked: Outline) -> list[Path]:
    tasks = asked.recipe.recipe.tasks.values() if asked.recipe else []
    named = [asked.request.audio, *(task.dataset for task in tasks)]
    return [user_path(each) for each in named if each]


def _files_of(path: Path) -> Iterator[str]:
    """All of a folder. A table may have others of its sort beside it, as Kaldi's have."""
    if not path.exists():  # It is PATH:COLUMN.
        path = path.with_name(path.name.rpartition(":")[0] or path.name)
    if path.is_dir():
        for folder, _, names in os.walk(path):
            yield from (f"{folder}/{name}" for name in ("", *names))
    else:
        alike = (each for each in path.parent.glob("*") if each.suffix in ("", path.suffix))
        yield from map(str, filter(Path.is_file, alike))


def _sources(plan: Plan) -> set[str]:
    return {str(file) for task in plan.tasks.values() for file in task.source_files}


def _surroundings(plan: Plan) -> set[str]:
    """The recordings' folders, and their decoded copies."""
    stored = filter(None, [plan.audio, *(task.audio for task in plan.tasks.values())])
    decoded = (file for audio in stored for file in audio.path.iterdir())
    return set(map(str, [*(Path(file).parent for file in _sources(plan)), *decoded]))


def _stamps(files: Iterable[str]) -> Stamps:
    stamps: Stamps = dict.fromkeys(files)
    for file in stamps:
        try:
            found = os.stat(file)  # noqa: PTH116 - a Path for each would take most of the time.
        except OSError:
            continue
        stamps[file] = found.st_ino, found.st_ctime_ns
    return stamps
