"""Standings on every metric, and on the score where there can be one."""

from collections.abc import Iterable, Iterator, Mapping
from functools import reduce
from operator import add

from harness.analysis.anchors import Best, SavedAnchors
from harness.analysis.score import Scored, points_per_unit, scaled_metrics, scored_metrics
from harness.analysis.uncertainty import Estimate, standings
from harness.results.quality import COMPARED_MODELS, SCORE, Anchor, Ranking
from harness.results.run import ModelResult
from harness.results.tasks import TaskRecord, metric_key, task_label
from harness.tasks.benchmark import PAPER_TASKS
from harness.tasks.metrics import METRICS


def rank_models(
    tasks: Mapping[str, TaskRecord],
    models: list[ModelResult],
    estimates: Mapping[str, Mapping[str, Mapping[str, Estimate]]],
    saved: SavedAnchors | None,
) -> Ranking:
    """The estimates go by task, model and metric."""
    rows, tables = {}, {}
    idle = {task: {m.name for m in models if m.not_shown_to_learn(task)} for task in tasks}
    for task, by_model in estimates.items():
        for name in tasks[task].ranked:
            key, metric = metric_key(task, name), METRICS[name]
            if row := {model: own[name] for model, own in by_model.items() if name in own}:
                rows[key] = row
                tables[key] = standings(row, metric.direction, metric.bounds, idle[task])

    scored = scored_metrics(tasks)
    fbank = next((model.name for model in models if model.zero_point), None)
    why_no_score = _missing_results(tasks, rows, scored, fbank)
    anchors: dict[str, Anchor] = {}
    left_out = []
    if fbank and why_no_score is None:
        # Only models with every scored metric get a score, or have a say in the scale.
        complete = [m.name for m in models if all(m.name in rows[key] for key in scored)]
        for key, (task, name) in scored.items():
            zero = rows[key][fbank]
            rivals = {m: rows[key][m] for m in complete if m != fbank and m not in idle[task]}
            best = saved.contents.best.get(key) if saved else _best(rivals, zero, name)
            if best is not None:
                anchors[key] = Anchor(zero=zero.value, best=best.value, best_model=best.model)
        scaled = scaled_metrics(tasks, anchors)
        why_no_score = _why_no_scale(anchors, scored, scaled, len(complete) - 1, saved)
        if why_no_score is None:
            left_out = list(_left_out(tasks, scored, scaled, saved))
            # The anchors are the unit, so their own errors are left out.
            worth = points_per_unit(anchors, scaled)
            scores = {
                m: reduce(add, (rows[k][m].scaled(worth[k], -anchors[k].zero) for k in scaled))
                for m in complete
            }
            idle_throughout = set.intersection(*(idle[task] for task, _ in scaled.values()))
            tables[SCORE] = standings(scores, 1, unlearned=idle_throughout)
    return Ranking(
        standings=tables,
        anchors=anchors,
        anchors_from=saved.name if saved else COMPARED_MODELS,
        why_no_score=why_no_score,
        left_out=left_out,
    )


def _best(rivals: Mapping[str, Estimate], fbank: Estimate, metric: str) -> Best:
    """A lead over FBANK within the test's noise is no unit: it could outweigh every other task."""
    direction = METRICS[metric].direction
    if not any(each.as_trained.beats(fbank.as_trained, direction) for each in rivals.values()):
        return Best(value=fbank.value)
    model = max(sorted(rivals), key=lambda model: direction * rivals[model].value)
    return Best(value=rivals[model].value, model=model)


def _missing_results(
    tasks: Mapping[str, TaskRecord],
    rows: Mapping[str, Mapping[str, Estimate]],
    scored: Scored,
    fbank: str | None,
) -> str | None:
    if all(record.unproven for record in tasks.values()):
        return f"{_unproven(tasks)}, and the run has no other task."
    is_papers = all(each.probing == "trained" and not each.is_own for each in tasks.values())
    if is_papers and (unrun := [task_label(task) for task in PAPER_TASKS if task not in tasks]):
        return f"The score needs all four tasks, and there is no result for {', '.join(unrun)}."
    if absent := [key for key in scored if key not in rows]:
        return f"The score needs every task, and there is no result for {_spoken(absent, scored)}."
    if fbank is None:
        return "FBANK is the score's zero point, and it is not among the models."
    if absent := [key for key in scored if fbank not in rows[key]]:
        return f"FBANK is the score's zero point, and has no result for {_spoken(absent, scored)}."
    return None


def _why_no_scale(
    anchors: dict[str, Anchor],
    scored: Scored,
    scaled: Scored,
    rivals: int,
    saved: SavedAnchors | None,
) -> str | None:
    if saved is None and rivals < 2:
        return (
            "The score needs two models with every task besides FBANK, or saved anchors: "
            "one model alone would be its own best, and get 1000 whatever its quality."
        )
    if saved and (absent := [key for key in scored if key not in anchors]):
        return f"{saved.name} has no best value for {_spoken(absent, scored)}."
    return None if scaled else f"{_flat(scored, scored, saved)}, so there is no scale."


def _left_out(
    tasks: Mapping[str, TaskRecord], scored: Scored, scaled: Scored, saved: SavedAnchors | None
) -> Iterator[str]:
    if any(record.unproven for record in tasks.values()):
        yield f"{_unproven(tasks)}, so the score leaves that out."
    if flat := [key for key in scored if key not in scaled]:
        yield f"{_flat(flat, scored, saved)}, so the score leaves that out."


def _unproven(tasks: Mapping[str, TaskRecord]) -> str:
    labels = " and ".join(task_label(task) for task, record in tasks.items() if record.unproven)
    return f"On {labels}, linear probes are not shown to agree with trained ones"


def _flat(keys: Iterable[str], scored: Scored, saved: SavedAnchors | None) -> str:
    source = f" in {saved.name}" if saved else ""
    return f"No model{source} is clearly better than FBANK on {_spoken(keys, scored)}"


def _spoken(keys: Iterable[str], scored: Scored) -> str:
    pairs = (scored[key] for key in keys)
    return ", ".join(f"{task_label(task)} ({METRICS[name].label})" for task, name in pairs)
