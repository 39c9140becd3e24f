"""Gathers the outcomes of a run into its results."""

import re
from datetime import UTC, datetime

from harness import __version__
from harness.analysis.anchors import SavedAnchors
from harness.analysis.cost import summarise
from harness.analysis.published import published_cost
from harness.corpora.profiling import STANDARD_ID
from harness.pipeline.plan import Plan, Rejected, is_zero_point
from harness.pipeline.run import Outcome
from harness.report.source_digest import report_edition
from harness.results.run import ModelResult, Results


def gather(
    outcomes: list[Outcome], plan: Plan, command: list[str], anchors: SavedAnchors | None = None
) -> Results:
    results = Results(
        harness_version=__version__,
        report_edition=report_edition(),
        created=datetime.now(UTC).replace(microsecond=0),
        command=command,
        settings=plan.settings,
        utterance_set=plan.utterances,
        protocol=plan.suite.protocol if plan.suite else None,
        models=[_model_result(each, number, plan) for number, each in enumerate(outcomes, 1)],
    )
    if not any(model.probes for model in results.models):
        return results
    from harness.analysis.derive import derive  # NumPy is slow to import.

    return derive(results, anchors)


def _folder(number: int, name: str) -> str:
    """Safe on every file system, and unique whatever the name."""
    return f"{number:02d}-{re.sub(r'[^a-z0-9]+', '-', name.lower())[:60].strip('-') or 'model'}"


def _model_result(outcome: Outcome, number: int, plan: Plan) -> ModelResult:
    if isinstance(outcome, Rejected):
        folder = _folder(number, outcome.name)
        return ModelResult(
            name=outcome.name, folder=folder, status="failed", error=str(outcome.error)
        )
    model = outcome.model
    row = model.manifest.published if plan.utterances.id == STANDARD_ID else None
    return ModelResult(
        name=model.name,
        folder=_folder(number, model.name),
        status="failed" if outcome.error else "ok",
        error=str(outcome.error) if outcome.error else None,
        skipped=outcome.skipped,
        random_weights=model.spec.random_weights,
        zero_point=is_zero_point(model.manifest),
        inputs=model.input_digests(),
        cost=summarise(outcome.profile) if outcome.profile else None,
        published=published_cost(row) if row else None,
        features=outcome.features,
        probes=outcome.probes,
        screening=outcome.screening,
        environment=outcome.jobs[0].environment if outcome.jobs else None,
        jobs=outcome.jobs,
    )
