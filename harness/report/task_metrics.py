"""A task's metrics, and the score, as readers know them."""

from dataclasses import dataclass, replace

from harness.report.document import Row
from harness.report.wording import decimal, decimals_for
from harness.results.quality import SCORE as SCORE_KEY
from harness.results.quality import Interval, Standing
from harness.results.run import ModelResult, Results
from harness.results.tasks import metric_key, task_label
from harness.tasks.metrics import METRICS

MARKS = (
    "with 95% intervals. Bold marks the best value, and those that a paired test cannot tell "
    "from it."
)


@dataclass(frozen=True)
class TaskMetric:
    # None for the score, which spans the tasks.
    task: str | None
    name: str
    label: str
    unit: str = ""
    digits: int = 0
    higher_is_better: bool = True

    @property
    def key(self) -> str:
        return metric_key(self.task, self.name) if self.task else self.name

    @property
    def title(self) -> str:
        return f"{self.label} ({self.unit})" if self.unit else self.label

    @property
    def heading(self) -> str:
        return f"{self.title} {'↑' if self.higher_is_better else '↓'}"

    @property
    def heading_within_task(self) -> str:
        heading = self.heading.removeprefix(f"{task_label(self.task or '')} ")
        return heading[:1].upper() + heading[1:]

    @property
    def brief(self) -> "TaskMetric":
        """A percentage's second decimal is far inside its interval."""
        return replace(self, digits=1) if self.unit == "%" else self

    def of(self, model: ModelResult) -> float | None:
        return model.tasks.get(self.task, {}).get(self.name) if self.task else model.score

    def text(self, value: float) -> str:
        return f"{value:z.{self.digits}f}"

    def span(self, interval: Interval) -> str:
        return f"{self.text(interval.low)} to {self.text(interval.high)}"

    def columns(self, value: float, interval: Interval | None) -> Row:
        """A figure and its interval, one number a cell."""
        low, high = (interval.low, interval.high) if interval else (None, None)
        numbers = {"Value": value, "Low": low, "High": high}
        return {header: decimal(number, self.digits) for header, number in numbers.items()}

    def standings(self, results: Results) -> list[Standing]:
        return results.ranking.standings.get(self.key, []) if results.ranking else []

    def doubt(self, model: ModelResult) -> str:
        """Why its figure is no achievement, or nothing if it learned something."""
        tasks = {self.task} if self.task else set(model.tasks)
        if not tasks <= {*model.learned_nothing, *model.too_few_to_tell}:
            return ""
        return "too few to tell" if tasks & set(model.too_few_to_tell) else "learned nothing"

    def leaders(self, results: Results) -> list[Standing]:
        """The best that learned something, and those that cannot be told from it.

        That is fewer than share rank 1, which a chain of ties can stretch over the whole field.
        """
        idle = {model.name for model in results.models if self.doubt(model)}
        able = [standing for standing in self.standings(results) if standing.model not in idle]
        return [each for each in able if each is able[0] or each.model in able[0].tied_with]

    def of_input(self, results: Results) -> float | None:
        """Its value with no enhancement, which is the same for every model."""
        name = self.task and METRICS[self.name].of_input
        values = (model.tasks.get(self.task or "", {}).get(name or "") for model in results.models)
        return next((value for value in values if value is not None), None)


SCORE = TaskMetric(None, SCORE_KEY, "Score")


def task_metric(results: Results, task: str, name: str) -> TaskMetric:
    metric = METRICS[name]
    if (digits := metric.digits) is None:
        values = (model.tasks.get(task, {}).get(name) for model in results.models)
        digits = decimals_for(min(filter(None, values), default=1))
    label = f"{task_label(task)} {metric.label}"
    return TaskMetric(task, name, label, metric.unit, digits, metric.direction > 0)


def measured(results: Results) -> list[TaskMetric]:
    every = (
        task_metric(results, t, name) for t in results.tasks for name in results.tasks[t].ranked
    )
    return [m for m in (SCORE, *every) if any(m.of(model) is not None for model in results.models)]


def deciding(results: Results) -> list[TaskMetric]:
    """One for each task that has results."""
    return [m for m in measured(results) if m.task and m.name == results.tasks[m.task].metrics[0]]
