"""Which models are clearly better than which, over all of a run's tasks."""

from collections.abc import Collection

from harness.analysis.score import scaled_metrics, scored_metrics
from harness.results.quality import SCORE, Ranking, Standing
from harness.results.run import Results
from harness.results.tasks import metric_key


def outclassed_by(results: Results, field: Collection[str]) -> dict[str, list[str]]:
    """For each model, those in the field that are clearly better on every task so far."""
    tasks = list(map(_clearly_better, _deciding_tables(results)))
    return {
        model: sorted(set(field).intersection(*(each[model] for each in tasks))) if tasks else []
        for model in field
    }


def places(results: Results, field: Collection[str]) -> dict[str, int]:
    """One more than the number that are clearly better: by score, or else on more tasks.

    Best first; within a place, by how they lie on those figures.
    """
    tables = _deciding_tables(results)
    ranking = results.ranking
    # Checkpoints that are all behind FBANK on a task can differ there, which the score hides.
    if ranking and SCORE in ranking.standings and _scales_every_task(results, ranking):
        tables = [ranking.standings[SCORE]]
    votes = list(map(_clearly_better, tables))

    def place(model: str) -> int:
        return 1 + sum(
            sum((other in each[model]) - (model in each[other]) for each in votes) > 0
            for other in field
        )

    def lie(model: str) -> int:
        return sum([each.model for each in table].index(model) for table in tables)

    return {model: place(model) for model in sorted(field, key=lambda m: (place(m), lie(m), m))}


def _scales_every_task(results: Results, ranking: Ranking) -> bool:
    return scaled_metrics(results.tasks, ranking.anchors) == scored_metrics(results.tasks)


def _deciding_tables(results: Results) -> list[list[Standing]]:
    """Unproven tasks have a say only where the user asked for no others."""
    proven = {task: record for task, record in results.tasks.items() if not record.unproven}
    standings = results.ranking.standings if results.ranking else {}
    tasks = proven or results.tasks
    keys = (metric_key(task, record.metrics[0]) for task, record in tasks.items())
    return [standings[key] for key in keys if key in standings]


def _clearly_better(table: list[Standing]) -> dict[str, set[str]]:
    return {
        standing.model: {above.model for above in table[:place]} - set(standing.tied_with)
        for place, standing in enumerate(table)
    }
