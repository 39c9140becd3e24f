"""Checks that the figures in results.json follow from its records, and that the records agree."""

import hashlib
import math
from collections.abc import Iterator
from statistics import fmean

from pydantic import BaseModel

from harness.analysis.derive import derive
from harness.analysis.score import scaled_metrics, score
from harness.contract.audio import Length
from harness.results.quality import COMPARED_MODELS, SCORE, LinearProbe, TrainedProbe
from harness.results.run import ANALYSIS_REVISION, FeatureSummary, ModelResult, Results
from harness.results.tasks import TaskRecord, metric_key
from harness.tasks.metrics import METRICS

# Room for another machine's order of summation, and no more.
TOLERANCE = 1e-9
MAX_SHOWN = 80


def check_figures(results: Results) -> Iterator[str]:
    for index, model in enumerate(results.models):
        yield from _check_model(f"models[{index}]", model, results)
    again = derive(results)
    if results.analysis_revision < ANALYSIS_REVISION:
        again = _with_recorded_statistics(again, results)
    yield from mismatches("", results, again)


def _with_recorded_statistics(again: Results, recorded: Results) -> Results:
    """Today's totals and metrics, and the scores that follow, with an older analysis's verdicts."""
    values = {
        model.name: {metric_key(t, n): v for t, own in model.tasks.items() for n, v in own.items()}
        for model in again.models
    }
    ranking = recorded.ranking if again.ranking else None
    if ranking and again.ranking:
        fbank = next((model.name for model in again.models if model.zero_point), "")
        from_models = ranking.anchors_from == COMPARED_MODELS
        anchors = {
            key: at.model_copy(
                update={
                    "zero": values[fbank][key],
                    "best": values[at.best_model or fbank][key] if from_models else at.best,
                }
            )
            for key, at in ranking.anchors.items()
        }
        scored = scaled_metrics(again.tasks, anchors)
        for own in values.values():
            if not ranking.why_no_score and scored.keys() <= own.keys():
                own[SCORE] = score(own, anchors, scored)
        standings = {
            key: [each.model_copy(update={"value": values[each.model][key]}) for each in table]
            for key, table in ranking.standings.items()
        }
        ranking = ranking.model_copy(update={"anchors": anchors, "standings": standings})
    models = [
        new.model_copy(
            update={
                "score": values[new.name].get(SCORE),
                "learned_nothing": old.learned_nothing,
                "too_few_to_tell": old.too_few_to_tell,
                "layers": {
                    task: layers.model_copy(update={"intervals": old.layers[task].intervals})
                    for task, layers in new.layers.items()
                },
            }
        )
        for old, new in zip(recorded.models, again.models, strict=True)
    ]
    kept = {"analysis_revision": recorded.analysis_revision, "ranking": ranking or again.ranking}
    return again.model_copy(update=kept | {"models": models, "choice": recorded.choice})


def mismatches(path: str, recorded: object, recomputed: object) -> Iterator[str]:
    """Every place where two values differ, by its path. Integers must be equal."""
    if recorded is recomputed:
        return
    if isinstance(recorded, BaseModel) and isinstance(recomputed, BaseModel):
        yield from mismatches(path, dict(recorded), dict(recomputed))
    elif isinstance(recorded, dict) and isinstance(recomputed, dict):
        for key in recorded | recomputed:
            place = f"{path}.{key}" if path else key
            yield from mismatches(place, recorded.get(key), recomputed.get(key))
    elif isinstance(recorded, list) and isinstance(recomputed, list):
        yield from mismatches(f"length of {path}", len(recorded), len(recomputed))
        for index, pair in enumerate(zip(recorded, recomputed, strict=False)):
            yield from mismatches(f"{path}[{index}]", *pair)
    elif not _same(recorded, recomputed):
        yield f"{path}: recorded {shown(recorded)}, recomputed {shown(recomputed)}"


def shown(value: object) -> str:
    text = "nothing" if value is None else repr(value)
    return text if len(text) <= MAX_SHOWN else f"{text[:MAX_SHOWN]}..."


def _same(recorded: object, recomputed: object) -> bool:
    if isinstance(recorded, float) and isinstance(recomputed, float):
        return math.isclose(recorded, recomputed, rel_tol=TOLERANCE, abs_tol=TOLERANCE)
    return recorded == recomputed


def _check_model(path: str, model: ModelResult, results: Results) -> Iterator[str]:
    if model.cost:
        listed = results.utterance_set.lengths
        counted = [
            Length(id=u.id, samples=u.samples, bucket=u.bucket) for u in model.cost.utterances
        ]
        yield from mismatches(f"{path}.cost.utterances", counted, listed)
    if model.features:
        yield from _check_features(f"{path}.features", model.features)
    for task, probe in model.probes.items():
        yield from _check_trials(f"{path}.probes.{task}", probe)
        yield from _check_sweep(f"{path}.probes.{task}", probe, results)
        for sizes in results.tasks[task].sizes:
            yield from mismatches(f"{path}.probes.{task}.split_sizes", probe.split_sizes, sizes)
    for task, linear in model.linear_probes.items():
        yield from _check_linear(f"{path}.linear_probes.{task}", linear, results.tasks[task])


def _check_features(path: str, features: FeatureSummary) -> Iterator[str]:
    joined = "".join(utterance.sha256 for utterance in features.per_utterance)
    digest = hashlib.sha256(joined.encode()).hexdigest()
    yield from mismatches(f"{path}.sha256", features.sha256, digest)
    yield from mismatches(f"{path}.utterances", features.utterances, len(features.per_utterance))


def _check_trials(path: str, probe: TrainedProbe) -> Iterator[str]:
    sign = METRICS[probe.dev_metric].direction
    for index, trial in enumerate(probe.trials):
        place = f"{path}.trials[{index}]"
        # The first of equals: only a strict improvement replaces the kept checkpoint.
        best = max(trial.curve, key=lambda point: (sign * point.dev_metric, -point.tie_break))
        yield from mismatches(f"{place}'s updates", trial.curve[-1].update, probe.training.updates)
        yield from mismatches(f"{place}.best_update", trial.best_update, best.update)
        yield from mismatches(f"{place}.best_dev_metric", trial.best_dev_metric, best.dev_metric)
        tested = probe.split_sizes["test"] if trial.learning_rate == probe.learning_rate else 0
        yield from mismatches(f"length of {place}.outputs", len(trial.outputs or []), tested)


def _check_sweep(path: str, probe: TrainedProbe, results: Results) -> Iterator[str]:
    settings, rates = results.settings, sorted(set(probe.training.learning_rates))
    planned = [(settings.seed + n, rate) for n in range(settings.seeds) for rate in rates]
    found = sorted((trial.seed, trial.learning_rate) for trial in probe.trials)
    if found != planned:
        yield f"{path}: seeds and rates are {shown(found)}; the settings give {shown(planned)}"
    means = {
        rate: fmean(trial.best_dev_metric for trial in probe.trials if trial.learning_rate == rate)
        for rate in rates
    }
    best = max(means, key=lambda rate: METRICS[probe.dev_metric].direction * means[rate])
    if not _same(means.get(probe.learning_rate), means[best]):
        yield from mismatches(f"{path}.learning_rate", probe.learning_rate, best)


def _check_linear(path: str, probe: LinearProbe, record: TaskRecord) -> Iterator[str]:
    losses = zip(*(state.dev_loss for state in probe.states), strict=True)
    yield from mismatches(f"{path}.chosen", probe.chosen, [row.index(min(row)) for row in losses])
    folds = zip(probe.chosen, record.sizes, strict=True)
    states = [state for state, sizes in folds for _ in range(sizes["test"])]
    yield from mismatches(f"length of {path}.outputs", len(probe.outputs), len(states))
    metric = METRICS[record.metrics[0]]
    if metric.is_joint and len(set(states)) > 1:
        return
    shares = metric.measure(probe.outputs)
    for index, (state, (share, _)) in enumerate(zip(states, shares, strict=False)):
        place = f"{path}.states[{state}].shares[{index}]"
        yield from mismatches(place, probe.states[state].shares[index], float(share))
