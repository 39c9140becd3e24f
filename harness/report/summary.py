"""The short report for a terminal, which may be only 80 columns wide."""

from collections.abc import Iterator

from rich.console import Console

from harness.report.document import Block, Row, Table
from harness.report.entries import has_states
from harness.report.run_facts import counted, label, profiled_audio
from harness.report.sections import answer
from harness.report.sections.agreement import checks
from harness.report.sections.cost import latency_table
from harness.report.sections.notes import notes
from harness.report.sections.screening import screening_table
from harness.report.task_metrics import SCORE, deciding, measured
from harness.report.terminal import Terminal
from harness.report.wording import count, decimal
from harness.results.run import Results
from harness.tasks.benchmark import PAPER_TASKS


def print_summary(results: Results, console: Console) -> None:
    terminal = Terminal(console, [n for m in results.models for n in (label(m), m.name)])
    terminal.print([*answer.blocks(results), *_tables(results), *notes(results)])


def _tables(results: Results) -> Iterator[Block]:
    yield screening_table(results, narrow=True)
    yield Table("others", "Other metrics", _other_metrics(results))
    verdicts = {check.name: check.verdict for check in checks(results)}
    yield Table(
        "cost",
        f"Each whole model's cost over {profiled_audio(results)}",
        (
            {
                "Model": model.name,
                "Parameters": count(cost.params),
                "upstream_macs": count(cost.upstream_macs, exact=cost.exact),
                "superb_macs": count(cost.superb_macs, exact=cost.exact),
                "Published": verdicts.get(model.name),
            }
            for model, cost in counted(results)
        ),
    )
    yield Table(
        "heads",
        "MACs of each head (total = upstream + head)",
        (
            {
                "Model": model.name,
                **{t.upper(): count(cost.downstream_macs[t]) for t in PAPER_TASKS},
            }
            for model, cost in counted(results)
            if not has_states(results)
        ),
    )
    yield latency_table(results)
    yield Table(
        "features",
        "Stored features",
        (
            {
                "Model": model.name,
                "Utterances": count(features.utterances),
                "States": f"{features.layers} x {features.width}",
                "SHA-256 starts": features.sha256[:16],
            }
            for model in results.models
            if (features := model.features)
        ),
    )


def _other_metrics(results: Results) -> Iterator[Row]:
    """Those that the answer leaves out, and any that the unprocessed input has too."""
    shown = [SCORE, *deciding(results)]
    metrics = [m for m in measured(results) if m not in shown or m.of_input(results)]
    for model in (model for model in results.models if model.tasks and metrics):
        yield {"Model": label(model), **{m.title: decimal(m.of(model), m.digits) for m in metrics}}
    noisy = {metric.title: decimal(metric.of_input(results), metric.digits) for metric in metrics}
    if any(noisy.values()):
        yield {"Model": "noisy input", **noisy}
