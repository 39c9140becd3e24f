"""The ranking of screened checkpoints."""

from collections.abc import Callable, Iterator, Sequence

from harness.report.charts.axis import linear_axis
from harness.report.charts.plot import Plot, Series, by_state
from harness.report.document import Block, Figure, Table
from harness.report.run_facts import colour, label
from harness.report.task_metrics import SCORE, deciding
from harness.report.wording import count, decimal
from harness.results.run import ModelResult, Results, Screening

Screened = tuple[ModelResult, Screening]

RANK = "Effective rank"
_OUTCOMES = {"ok": "Kept.", "failed": "Failed."}


def blocks(results: Results) -> Iterator[Block]:
    screened = _screened(results)
    # Only finalists have a score, so the tasks show what became of the others.
    measures = {metric.heading: metric.of for metric in (SCORE, *deciding(results))}
    yield Figure(
        "Checkpoints over training steps.",
        [
            plot
            for title, measure in {**measures, RANK: _peak_rank}.items()
            if (plot := _over_steps(screened, title, measure))
        ],
    )
    layers = [(m, entry.effective_rank) for m, entry in screened if entry.effective_rank]
    if not layers:
        return
    series = [Series(label(m), list(enumerate(ranks)), colour(results, m)) for m, ranks in layers]
    yield Figure("Effective rank of each state.", [by_state(RANK, series)])
    yield Table(
        "effective-rank",
        "Effective rank (RankMe, over each utterance's summed frames) uses no labels and is "
        "advisory only: noise can raise it. The summary gives each checkpoint's largest.",
        (
            {"Checkpoint": model.name, "State": count(state), RANK: decimal(rank, 2)}
            for model, ranks in layers
            for state, rank in enumerate(ranks)
        ),
        folded=True,
    )


def screening_table(results: Results) -> Table:
    return Table(
        "screening",
        "Checkpoints, best first, and why any was dropped. Those that cannot be told apart share a "
        "place.",
        (
            {
                "Checkpoint": label(model),
                "Place": count(entry.position),
                "Step": count(entry.step),
                RANK: decimal(_peak_rank(model), 1),
                SCORE.heading: decimal(model.score, SCORE.digits),
                "Outcome": f"Dropped. {entry.dropped}"
                if entry.dropped
                else _OUTCOMES[model.status],
            }
            for model, entry in _screened(results)
        ),
    )


def _screened(results: Results) -> list[Screened]:
    screened = [(model, model.screening) for model in results.models if model.screening]
    return sorted(screened, key=lambda pair: pair[1].position or len(results.models) + 1)


def _peak_rank(model: ModelResult) -> float | None:
    return max((model.screening and model.screening.effective_rank) or [], default=None)


def _over_steps(
    screened: Sequence[Screened], title: str, measure: Callable[[ModelResult], float | None]
) -> Plot | None:
    points = sorted(
        (entry.step, value)
        for model, entry in screened
        if entry.step is not None and (value := measure(model)) is not None
    )
    if len(points) < 2:
        return None
    steps = (entry.step for _, entry in screened if entry.step is not None)
    return Plot(linear_axis("Training step", steps), title, [Series("", points)])
