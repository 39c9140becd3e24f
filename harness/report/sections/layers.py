"""Where in a model each task is best served."""

from collections.abc import Iterator
from itertools import count as states

from harness.report.charts.plot import by_state
from harness.report.document import Block, Figure, Row, Table
from harness.report.entries import Entry, entries
from harness.report.run_facts import has_states
from harness.report.task_metrics import deciding
from harness.report.wording import count
from harness.results.run import Results


def blocks(results: Results) -> Iterator[Block]:
    tasks = {m: entries(results, m) for m in deciding(results) if has_states(results)}
    yield Figure(
        "Each state's own linear probe, with 95% intervals. A task's figures come from each "
        "fold's choice on dev, so they can differ a little from any one state's.",
        [by_state(m.heading, [e.series(states()) for e in found]) for m, found in tasks.items()],
    )
    rows = (row for found in tasks.values() for entry in found for row in _rows(entry))
    yield Table("layers", "Every state.", rows, folded=True)


def _rows(entry: Entry) -> Iterator[Row]:
    figures = zip(entry.layers.test, entry.layers.intervals, strict=True) if entry.layers else ()
    for state, figure in enumerate(figures):
        yield {
            "Metric": entry.metric.title,
            "Model": entry.name,
            "State": count(state),
            **entry.metric.columns(*figure),
            **entry.cost(state),
            "Chosen by folds": count(entry.chosen_by_folds.count(state)),
        }
