"""Writes the run folder: whole or not at all, and never over something else."""

import shutil
from collections.abc import Mapping
from datetime import datetime
from itertools import count
from pathlib import Path
from uuid import uuid4

from harness.analysis.anchors import ANCHORS_FILE, anchors_text
from harness.archive.checksums import CHECKSUMS_FILE, write_checksums
from harness.archive.schema import SCHEMA_FILE, json_schema
from harness.basics.terminal import say
from harness.basics.yaml_file import yaml_text
from harness.environments.families import Family
from harness.errors import InputError
from harness.models.model import ADAPTER_FOLDER
from harness.pipeline.evaluation import Evaluation
from harness.pipeline.plan import Plan
from harness.pipeline.privacy import Scrubber
from harness.pipeline.run import Outcome
from harness.report.render import render
from harness.results.run import RESULTS_FILE, ModelResult, Results

MANIFEST_FILE = "manifest.yaml"
SUITE_FILE = "suite.yaml"
_DRAFT_PREFIX = ".draft-"


def lock_path(run: Path, family: str) -> Path:
    return run / "locks" / f"{family}.lock"


def model_path(run: Path, model: ModelResult) -> Path:
    return run / "models" / model.folder


def check_free(out: Path) -> None:
    """Refuse a folder that holds something or cannot be made, before any work is done."""
    holds_something = out.is_dir() and any(
        not entry.name.startswith(_DRAFT_PREFIX) for entry in out.iterdir()
    )
    if holds_something or out.is_file():
        raise InputError(f"{out} already exists and is not empty.", "Give --out a new folder.")
    _refuse_inside_a_run(out)
    try:
        _new_draft(out).rmdir()
    except OSError as error:
        raise InputError(
            f"Cannot write {out}: {error.strerror}.", "Choose another --out."
        ) from error


def new_run_path(runs: Path, label: str) -> Path:
    """Make an empty folder that no other run can also choose."""
    _refuse_inside_a_run(runs)
    stem = f"{datetime.now():%Y%m%d-%H%M%S}-{label}"
    for attempt in count(1):
        path = runs / (stem if attempt == 1 else f"{stem}-{attempt}")
        try:
            path.mkdir(parents=True)
        except FileExistsError:
            continue
        return path
    raise AssertionError("count() is endless")


def _refuse_inside_a_run(path: Path) -> None:
    for folder in path.resolve().parents:
        if (folder / RESULTS_FILE).exists() and (folder / CHECKSUMS_FILE).exists():
            raise InputError(
                f"{path} is inside the run {folder}, which would then fail `harness verify`.",
                "Give --out a folder outside it.",
            )


def used_families(outcomes: list[Outcome], plan: Plan) -> set[Family]:
    evaluations = [each for each in outcomes if isinstance(each, Evaluation)]
    probes = {plan.probes_family} if any(each.probes for each in evaluations) else set()
    return {each.model.family for each in evaluations} | probes


def write_run(
    out: Path, results: Results, outcomes: list[Outcome], plan: Plan, scrub: Scrubber
) -> None:
    results = results.model_copy(update={"models": [_public(m, scrub) for m in results.models]})
    draft = _new_draft(out)
    try:
        for result, outcome in zip(results.models, outcomes, strict=True):
            if isinstance(outcome, Evaluation):
                _write_model(model_path(draft, result), outcome, scrub)
        for family in used_families(outcomes, plan):
            lock_path(draft, family.name).parent.mkdir(exist_ok=True)
            shutil.copyfile(family.lock, lock_path(draft, family.name))
        write_texts(draft, _top_level_texts(results, plan))
        results.write(draft / RESULTS_FILE)
        write_checksums(draft)
        check_free(out)
        _publish(draft, out)
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def write_texts(folder: Path, texts: Mapping[str, str]) -> None:
    for name, text in texts.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text, encoding="utf-8", newline="")


def _top_level_texts(results: Results, plan: Plan) -> dict[str, str]:
    texts = {**render(results, "html"), **render(results, "md")}
    texts[SCHEMA_FILE] = json_schema()
    if plan.suite_text:
        texts[SUITE_FILE] = plan.suite_text
    if results.ranking and results.ranking.anchors:
        texts[ANCHORS_FILE] = anchors_text(results)
    return texts


def _write_model(folder: Path, evaluation: Evaluation, scrub: Scrubber) -> None:
    model = evaluation.model
    if scrub(options := str([model.manifest.options, model.manifest.task_options])) != options:
        say(
            f"{model.name}: a path or token in `options` was left out of the run folder, so "
            "`harness reproduce` will lack it. Name files under `files`, relative to the adapter.",
            "yellow",
        )
    logs = {f"logs/{label}.log": log for label, log in evaluation.logs.items()}
    texts = {MANIFEST_FILE: yaml_text(model.manifest), **logs}
    write_texts(folder, {name: scrub(text) for name, text in texts.items()})
    for name in model.adapter_digests():
        assert model.spec.adapter is not None
        copy = folder / ADAPTER_FOLDER / name
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(model.spec.adapter.folder.path / name, copy)


def _public(model: ModelResult, scrub: Scrubber) -> ModelResult:
    skipped = [
        each.model_copy(update={"cause": scrub(each.cause), "remedy": scrub(each.remedy)})
        for each in model.skipped
    ]
    return model.model_copy(
        update={"error": model.error and scrub(model.error), "skipped": skipped}
    )


def _new_draft(out: Path) -> Path:
    draft = (out if out.is_dir() else out.parent) / f"{_DRAFT_PREFIX}{uuid4().hex}"
    draft.mkdir(parents=True)
    return draft


def _publish(draft: Path, out: Path) -> None:
    if not out.exists():
        draft.rename(out)
        return
    for abandoned in set(out.glob(f"{_DRAFT_PREFIX}*")) - {draft}:
        shutil.rmtree(abandoned)
    # An existing folder may be a mount or the working folder. The results, which mark a run as
    # finished, move last.
    for entry in sorted(draft.iterdir(), key=lambda entry: entry.name == RESULTS_FILE):
        entry.rename(out / entry.name)
