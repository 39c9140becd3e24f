"""The answer: for each task, which model, cut where, at what cost. The terminal shows it too."""

import math
from collections.abc import Iterator

from harness.report.document import Block, Lead, Note, Paragraph, Row, Table
from harness.report.entries import Entry, entries, last_state, legend
from harness.report.run_facts import (
    UNPROVEN,
    budget,
    has_states,
    label,
    named,
    scoring_tasks,
    tested_units,
)
from harness.report.sections.data import source_name
from harness.report.task_metrics import SCORE, TaskMetric, deciding
from harness.report.wording import count, decimals_for, in_giga, listed
from harness.results.quality import Choice
from harness.results.run import Results
from harness.results.tasks import task_label


def blocks(results: Results) -> list[Block]:
    metrics = [metric.brief for metric in deciding(results)]
    if not metrics:
        return []
    tasks = [block for number, m in enumerate(metrics, 1) for block in _task(results, m, number)]
    shown = [entry for metric in metrics for entry in entries(results, metric)]
    key = f"Figures are on the test data, with 95% intervals. {legend(results, shown)}"
    if results.choice:
        key += " The choice is made on dev, where a tie must also be close."
    # Trained probes choose no state, and are run for their score.
    score = list(_score(results))
    ordered = [*tasks, *score] if has_states(results) else [*score, *tasks]
    by = listed(record.by for record in results.tasks.values() if record.by)
    subgroups = Table("subgroups", f"By {by}, with 95% intervals.", _subgroups(shown))
    return [*ordered, Paragraph(key, faint=True), subgroups]


def _task(results: Results, metric: TaskMetric, number: int) -> Iterator[Block]:
    task = str(metric.task)
    record, found = results.tasks[task], entries(results, metric)
    first, *read = record.summary or [_described(results, task)]
    unproven = [f"These probes are unproven: {UNPROVEN}."] * record.unproven
    yield Lead(f"{task_label(task)}: {first}", [*read, *unproven, *budget(results)])
    yield from (Note("warning", "Caution", caution) for caution in record.cautions)
    yield Table(f"answer-{number}", "", (each.row(metric.heading_within_task) for each in found))
    yield Paragraph(_verdict(results, metric, found))


def _described(results: Results, task: str) -> str:
    record = results.tasks[task]
    corpora = listed(map(source_name, record.sources))
    return f"{record.kind}{f' on {corpora}' if corpora else ''}, {record.probing} probes"


def _verdict(results: Results, metric: TaskMetric, found: list[Entry]) -> str:
    record = results.tasks[task := str(metric.task)]
    if metric.leaders(results):
        return _choice(results, metric, results.choice[task]) if task in results.choice else ""
    if any(task in entry.model.too_few_to_tell for entry in found):
        units = "speakers or recordings" if record.confounded else tested_units(record)
        return f"Too few {units} were tested to tell whether any model is better than chance."
    return "Nothing was learned: no model clearly beats an answer that takes no listening."


def _choice(results: Results, metric: TaskMetric, choice: Choice) -> str:
    chosen = (
        f"{_cut(results, choice.model, choice.state)}, {metric.text(choice.value)} "
        f"({metric.span(choice.interval)}) for {in_giga(choice.macs_per_clip)} GMACs a clip"
    )
    if (speed := choice.real_time_factor) is not None:
        chosen += f", at a real-time factor of {speed:.{decimals_for(speed, 2)}f}"
    # A bound is rounded up.
    bound = math.ceil(choice.may_be_worse_by * 10**metric.digits) / 10**metric.digits
    amount = f"{metric.text(bound)} {'points' if metric.unit == '%' else metric.unit}".strip()
    if (choice.model, choice.state) != (choice.best_model, choice.best_state):
        return f"Cheapest that is tied with the best: {chosen}; it may be up to {amount} worse."
    risk = f"; it may still be up to {amount} worse than another" * (bound > 0)
    return f"Best on dev, and nothing cheaper is tied with it: {chosen}{risk}."


def _cut(results: Results, name: str, state: int) -> str:
    model = named(results, name)
    return f"{label(model)} at state {state}" if last_state(model) else label(model)


def _subgroups(shown: list[Entry]) -> Iterator[Row]:
    for entry in shown:
        for value, part in entry.model.subgroups.get(str(entry.metric.task), {}).items():
            yield {
                "Model": entry.name,
                "Metric": entry.metric.title,
                "Subgroup": value,
                "Tested": count(part.utterances),
                **entry.metric.columns(part.value, part.interval),
            }


def _score(results: Results) -> Iterator[Block]:
    """With one task, the score would only be its figure on another scale."""
    found = entries(results, SCORE)
    if found and results.ranking and len(results.tasks) > 1:
        title = f"Score over {listed(scoring_tasks(results))}: 0 is FBANK, and 1000 the best"
        yield Lead(title, results.ranking.left_out)
        yield Table("score", "", (entry.row(SCORE.heading) for entry in found))
