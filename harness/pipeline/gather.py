"""Gathers the outcomes of a run into its results."""

import hashlib
import re
from collections.abc import Sequence
from datetime import UTC, datetime

from harness import __version__
from harness.analysis.cost import summarise
from harness.analysis.published import published_cost
from harness.corpora.profiling import STANDARD_ID
from harness.models.zero_point import is_zero_point
from harness.pipeline.evaluation import Outcome
from harness.pipeline.plan import Plan
from harness.pipeline.resolution import Rejected
from harness.report.source_digest import report_edition
from harness.results.quality import LinearProbe, TrainedProbe
from harness.results.run import ANALYSIS_REVISION, ModelResult, Results


def gather(outcomes: Sequence[Outcome], plan: Plan) -> Results:
    results = Results(
        harness_version=__version__,
        analysis_revision=ANALYSIS_REVISION,
        report_edition=report_edition(),
        created=datetime.now(UTC).replace(microsecond=0),
        command=plan.command,
        settings=plan.settings,
        utterance_set=plan.utterances,
        protocol=plan.protocol,
        recipe_sha256=hashlib.sha256(plan.recipe.text.encode()).hexdigest()
        if plan.recipe
        else None,
        tasks={task: prepared.record for task, prepared in plan.tasks.items()},
        models=[_model_result(each, n, plan) for n, each in enumerate(outcomes, 1)],
    )
    if not any(model.probes or model.linear_probes for model in results.models):
        return results
    from harness.analysis.derive import derive  # NumPy is slow to import.

    return derive(results, plan.anchors)


def folder_name(number: int, name: str) -> str:
    """Safe on every file system, and unique whatever the name."""
    return f"{number:02d}-{re.sub(r'[^a-z0-9]+', '-', name.lower())[:60].strip('-') or 'model'}"


def _model_result(outcome: Outcome, number: int, plan: Plan) -> ModelResult:
    name, folder = outcome.name, folder_name(number, outcome.name)
    if isinstance(outcome, Rejected):
        return ModelResult(name=name, folder=folder, status="failed", error=str(outcome.error))
    model, depth = outcome.model, outcome.model.spec.depth
    row = model.manifest.published if plan.utterances.id == STANDARD_ID and not depth else None
    return ModelResult(
        name=name,
        folder=folder,
        status="failed" if outcome.error else "ok",
        error=str(outcome.error) if outcome.error else None,
        skipped=outcome.skipped,
        random_weights=outcome.is_untrained,
        remarks=list(dict.fromkeys(each for load in outcome.loadings for each in load.remarks)),
        depth=depth,
        cut_from=(model.cut_from or name) if depth else None,
        unpadded=model.spec.unpadded,
        zero_point=is_zero_point(model.manifest),
        inputs=model.input_digests(),
        cost=summarise(outcome.profile) if outcome.profile else None,
        published=published_cost(row) if row else None,
        features=outcome.features,
        probes={t: p for t, p in outcome.probes.items() if isinstance(p, TrainedProbe)},
        linear_probes={t: p for t, p in outcome.probes.items() if isinstance(p, LinearProbe)},
        screening=outcome.screening,
        environment=outcome.jobs[0].environment if outcome.jobs else None,
        jobs=outcome.jobs,
    )
