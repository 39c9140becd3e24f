"""Each model's figure on a metric, with the state that gave it and what that state costs."""

from dataclasses import dataclass

from harness.report.document import Cell
from harness.report.run_facts import label, named, profiled_audio
from harness.report.task_metrics import TaskMetric
from harness.report.wording import in_giga
from harness.results.quality import Standing
from harness.results.run import ModelResult, Results

MARKS = (
    "with 95% intervals. Bold marks the best value, and those that a paired test cannot tell "
    "from it."
)


@dataclass(frozen=True)
class Entry:
    model: ModelResult
    metric: TaskMetric
    standing: Standing
    # Whether it is the best of several, or tied with the best.
    leads: bool
    # The state that each fold chose. Empty for the score, and for probes that read all states.
    states: list[int]
    state: int | None
    # In the run's `cost_heading`.
    macs: float | None

    @property
    def name(self) -> str:
        return label(self.model)

    @property
    def figure(self) -> Cell:
        value, interval = self.standing.value, self.standing.interval
        return Cell(self.metric.text(value), value, self.metric.span(interval), self.leads)

    @property
    def is_pooled(self) -> bool:
        return len(set(self.states)) > 1

    @property
    def state_cell(self) -> Cell | None:
        """As 4/12, with a star where folds chose different ones. A single state needs no name."""
        if self.state is None or not (last := last_state(self.model)):
            return None
        return Cell(f"{self.state}/{last}{'*' * self.is_pooled}", self.state)


def entries(results: Results, metric: TaskMetric) -> list[Entry]:
    """Best first."""
    standings, leaders, task = metric.standings(results), metric.leaders(results), metric.task or ""
    found = []
    for standing in standings:
        model = named(results, standing.model)
        costs = costs_by_state(results, model, task)
        state = model.layers[task].chosen if task in model.layers else None
        states = model.linear_probes[task].chosen if task in model.layers else []
        macs = costs[state or 0] if costs else None
        leads = standing in leaders and len(standings) > 1
        found.append(Entry(model, metric, standing, leads, states, state, macs))
    return found


def last_state(model: ModelResult) -> int:
    return model.cost.layers - 1 if model.cost else 0


def has_states(results: Results) -> bool:
    return any(model.layers for model in results.models)


def is_costed_per_clip(results: Results) -> bool:
    """Trained probes, and runs before schema 3, have only the profiled utterances' cost."""
    return any(each.macs_per_clip for model in results.models for each in model.layers.values())


def costs_by_state(results: Results, model: ModelResult, task: str) -> list[float]:
    """For a trained probe, the one cost of all states. Empty where the cost is not known."""
    if not has_states(results):
        return [model.cost.upstream_macs] if model.cost else []
    if task not in model.layers:
        return []
    if is_costed_per_clip(results):
        return model.layers[task].macs_per_clip
    utterances = model.cost.utterances if model.cost else []
    return list(map(sum, zip(*(each.state_macs for each in utterances), strict=False)))


def cost_heading(results: Results) -> str:
    """What follows "G" in a table."""
    if is_costed_per_clip(results):
        return "MACs a clip"
    return f"MACs on the {len(results.utterance_set.utterances):,}"


def gigamacs(macs: float | None, model: ModelResult) -> Cell | None:
    if macs is None:
        return None
    bound = "" if model.cost and model.cost.exact else "≥"
    return Cell(f"{bound}{in_giga(macs)}", macs / 1e9)


def legend(results: Results, shown: list[Entry]) -> str:
    """What the columns of a table of these entries mean."""
    if not has_states(results):
        return f"GMACs are the whole model's, summed over {profiled_audio(results)}."
    cost = f"summed over {profiled_audio(results)}, not over the task's clips"
    if is_costed_per_clip(results):
        cost = "averaged over the task's tested clips"
    said = (
        "State is the hidden state that was chosen on dev, counted from 0, and the model's last. "
        f"GMACs are those up to that state, {cost}."
    )
    if any(entry.is_pooled for entry in shown):
        said += (
            " A star means that folds chose different states: the figure pools their choices, and "
            "the state and its cost are the commonest."
        )
    return said
