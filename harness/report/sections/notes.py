"""What a reader must know before quoting a figure. Both the report and the terminal show it."""

from collections.abc import Iterator

from harness.report import run_facts as facts
from harness.report.document import Note
from harness.report.sections.agreement import checks
from harness.report.task_metrics import measured
from harness.report.wording import listed, names_by, plural
from harness.results.run import Results
from harness.results.tasks import task_label

LEVELS = ("failure", "warning", "remark")


def notes(results: Results) -> list[Note]:
    """Gravest first."""
    sources = (_unfinished, _counts, _published, _conditions, _protocol, _probes)
    found = [note for source in sources for note in source(results)]
    return sorted(found, key=lambda note: LEVELS.index(note.level))


def _unfinished(results: Results) -> Iterator[Note]:
    failures = names_by((m.error, m.name) for m in results.models if m.status == "failed")
    for error, names in failures.items():
        yield Note("failure", f"{listed(names, len(names))} failed", error or "See its logs.")
    skips = names_by((skip, m.name) for m in results.models for skip in m.skipped)
    for skip, names in skips.items():
        title = f"Stage '{skip.stage}' did not run for {listed(names, len(names))}"
        yield Note("warning", title, skip.cause, skip.remedy)


def _counts(results: Results) -> Iterator[Note]:
    for model, cost in facts.counted(results):
        if not cost.exact:
            operators = cost.unknown_operators
            yield Note(
                "warning",
                f"The count for {model.name} is not exact",
                "Its MACs are lower bounds. They leave out work that could not be counted: "
                f"{listed(operators, len(operators))}.",
            )
    if names := [model.name for model, cost in facts.counted(results) if cost.method == "values"]:
        yield Note(
            "remark",
            f"Counted on real passes: {listed(names)}",
            "Where the work depends on values, other audio of the same length may cost otherwise.",
        )


def _published(results: Results) -> Iterator[Note]:
    published = {check.name: check.published.superb_macs for check in checks(results)}
    differences = names_by((listed(c.differing), c.name) for c in checks(results) if c.differing)
    for figures, names in differences.items():
        title = f"Counts for {listed(names)} differ from the published ones"
        yield Note("warning", title, f"This concerns: {figures}.")
    for model, cost in facts.counted(results):
        if cost.recurrent_fault:
            figure = published.get(model.name)
            yield Note(
                "remark",
                f"{model.name} costs {cost.upstream_macs:,} MACs, not "
                + (f"the published {figure:,}" if figure else f"{cost.superb_macs:,}"),
                "The leaderboard's 2022 profiler halves the work of recurrent layers, then adds a "
                "running total of it after every utterance. superb_macs repeats that fault, for "
                "comparison only. Quote upstream_macs.",
            )


def _conditions(results: Results) -> Iterator[Note]:
    unpinned = [m.name for m in results.models for e in facts.environments(m) if not e.lock_sha256]
    if unpinned:
        yield Note(
            "warning",
            f"Unpinned software ran {listed(unpinned)}",
            "It ran in the caller's own Python, which no lock can rebuild.",
            "Use --runtime docker, apptainer or venv for figures to publish.",
        )
    if controls := [model.name for model in results.models if model.random_weights]:
        yield Note(
            "warning",
            f"Random weights: {listed(controls, len(controls))}",
            "A control, marked (random). Its quality is not that of a trained model.",
        )
    for remark, names in names_by((r, m.name) for m in results.models for r in m.remarks).items():
        yield Note("warning", f"On loading {listed(names)}", remark)
    if not facts.on_standard_utterances(results):
        yield Note(
            "remark",
            "Cost was counted on custom recordings",
            "They are not the SUPERB Challenge's 32, so there is no leaderboard comparison.",
        )
    utterances = results.utterance_set.utterances
    if changes := names_by((change, u.id) for u in utterances for change in u.conversions):
        told = (f"Those {change}: {listed(ids, 3)}." for change, ids in changes.items())
        yield Note("remark", "Recordings were converted to 16 kHz mono", " ".join(told))


def _protocol(results: Results) -> Iterator[Note]:
    if results.ranking is None or facts.is_all_own(results):
        return
    if departures := facts.departures_from_paper(results):
        yield Note(
            "warning",
            "Quality figures here are not the paper's",
            f"They are not from the full minisuperb protocol: the probes {listed(departures)}. "
            f"Compare them only with results of protocol {results.protocol}.",
        )
    if results.ranking.why_no_score:
        yield Note("remark", "There is no score", results.ranking.why_no_score)


def _probes(results: Results) -> Iterator[Note]:
    if 1 in facts.seed_counts(results) and results.ranking and not results.ranking.resamples:
        yield Note(
            "remark",
            "One seed cannot show the luck of training",
            "So the intervals assume a spread between runs, and only wide leads are claimed.",
            "Use --seeds 3 or more to measure it, or --suite linear, which has none.",
        )
    edges = names_by(
        (task, m.name) for m, task, probe in facts.probed(results) if probe.winner_at_edge
    )
    if edges:
        yield Note(
            "warning",
            "A sweep's best learning rate is at the edge of its grid",
            "A better rate may lie outside it. "
            + " ".join(f"{task_label(task)}: {listed(names)}." for task, names in edges.items()),
            "Widen the sweep grid in the suite's file.",
        )
    unstable = [
        f"{model.name} ({task_label(task)})"
        for model, task, probe in facts.probed(results)
        if any(trial.skipped_updates for trial in probe.trials if trial.outputs)
    ]
    if unstable:
        yield Note(
            "warning",
            "Some training updates were skipped",
            f"Their gradients were not finite, for {listed(unstable)}.",
        )
    problems = names_by((task, output.id) for _, task, output in facts.troubled_outputs(results))
    if problems:
        amounts = (
            plural(len(ids), f"{task_label(task)} utterance") for task, ids in problems.items()
        )
        yield Note(
            "warning",
            f"A metric could not be computed for {listed(amounts)}",
            "Where the reference is at fault, the value is left out for every model. Where a "
            "model's estimate is, it gets the worst value. The report lists them under Probes.",
        )
    for metric in measured(results):
        noisy = metric.of_input(results)
        values = {model.name: metric.of(model) for model in results.models}
        if noisy and (names := [n for n, v in values.items() if v is not None and v <= noisy]):
            yield Note(
                "remark",
                f"{metric.label} is no better than the noisy input's {metric.text(noisy)}",
                f"This holds for {listed(names)}.",
            )
