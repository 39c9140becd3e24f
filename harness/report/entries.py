"""Each model's figure on a metric, with the state that gave it and what that state costs."""

from collections.abc import Iterable
from dataclasses import dataclass

from harness.report.charts.plot import Series
from harness.report.document import Cell, Row
from harness.report.run_facts import colour, has_states, label, named, profiled_audio
from harness.report.task_metrics import TaskMetric
from harness.report.wording import in_giga
from harness.results.quality import Layers, Standing
from harness.results.run import ModelResult, Results


@dataclass(frozen=True)
class Entry:
    results: Results
    metric: TaskMetric
    model: ModelResult
    standing: Standing
    # Whether it is the best of several, or tied with the best.
    leads: bool
    # None for the score, and for a trained probe, which reads all states.
    layers: Layers | None

    @property
    def name(self) -> str:
        return label(self.model)

    @property
    def doubt(self) -> str:
        return self.metric.doubt(self.model)

    @property
    def figure(self) -> Cell:
        value, interval = self.standing.value, self.standing.interval
        return Cell(self.metric.text(value), value, self.metric.span(interval), self.leads)

    @property
    def chosen_by_folds(self) -> list[int]:
        return self.model.linear_probes[str(self.metric.task)].chosen if self.layers else []

    @property
    def costs(self) -> dict[int, float]:
        """By state, as far as they are known. A whole model counts as one state."""
        if not (cost := self.model.cost) or not self.layers:
            return {0: cost.upstream_macs} if cost and not has_states(self.results) else {}
        if is_costed_per_clip(self.results):
            return dict(enumerate(self.layers.macs_per_clip))
        by_state = zip(*(each.state_macs for each in cost.utterances), strict=False)
        return dict(enumerate(map(sum, by_state)))

    def cost(self, state: int) -> Row:
        macs, bound = self.costs.get(state), "" if is_exact(self.model) else "≥"
        cell = None if macs is None else Cell(bound + in_giga(macs), macs / 1e9)
        return {f"G{cost_heading(self.results)}": cell}

    def row(self, heading: str) -> Row:
        """The state reads 4/12, with a star where folds chose different ones."""
        state, last = self.layers.chosen if self.layers else 0, last_state(self.model)
        star = "*" * (len(set(self.chosen_by_folds)) > 1)
        is_tied = self.leads and self.standing != self.metric.leaders(self.results)[0]
        return {
            "Model": self.name,
            "State": Cell(f"{state}/{last}{star}", state) if self.layers and last else None,
            heading: self.figure,
            **self.cost(state),
            "Remark": self.doubt or "tied" * is_tied,
        }

    def series(self, along: Iterable[float]) -> Series:
        """Each state's figure, or the whole model's."""
        values = self.layers.test if self.layers else [self.standing.value]
        intervals = self.layers.intervals if self.layers else [self.standing.interval]
        points = list(zip(along, values, strict=False))
        ranges = [(each.low, each.high) for each in intervals[: len(points)]]
        return Series(self.name, points, colour(self.results, self.model), ranges)


def entries(results: Results, metric: TaskMetric) -> list[Entry]:
    """Best first."""
    standings = metric.standings(results)
    leaders = metric.leaders(results) if len(standings) > 1 else []
    return [
        Entry(results, metric, model, each, each in leaders, model.layers.get(metric.task or ""))
        for each in standings
        if (model := named(results, each.model))
    ]


def last_state(model: ModelResult) -> int:
    return model.cost.layers - 1 if model.cost else 0


def is_exact(model: ModelResult) -> bool:
    return bool(model.cost and model.cost.exact)


def is_costed_per_clip(results: Results) -> bool:
    """Trained probes, and runs before schema 3, have only the profiled utterances' cost."""
    return any(each.macs_per_clip for model in results.models for each in model.layers.values())


def cost_heading(results: Results) -> str:
    profiled = len(results.utterance_set.utterances)
    return "MACs a clip" if is_costed_per_clip(results) else f"MACs on the {profiled:,}"


def legend(results: Results, shown: Iterable[Entry]) -> str:
    """What the columns of these entries' rows mean."""
    summed = f"summed over {profiled_audio(results)}"
    if not has_states(results):
        return f"GMACs are the whole model's, {summed}."
    cost = "averaged over" if is_costed_per_clip(results) else f"{summed}, not over"
    star = (
        " A star means that folds chose different states: the figure pools their choices, and "
        "the state and its cost are the commonest."
    )
    return (
        "State is the hidden state that was chosen on dev, counted from 0, and the model's last. "
        f"GMACs are those up to that state, {cost} the task's tested clips."
        + star
        * any(len(set(entry.chosen_by_folds)) > 1 for entry in shown)
    )
