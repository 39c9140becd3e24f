"""The short report for a terminal: the summary, and the few tables that belong with it."""

from rich.console import Console

from harness.report.document import Table
from harness.report.run_facts import has_states, label
from harness.report.sections import cost, environment, overview, quality
from harness.report.task_metrics import SCORE, deciding, measured
from harness.report.terminal import Terminal
from harness.results.run import Results


def print_summary(results: Results, console: Console) -> None:
    names = [name for model in results.models for name in (label(model), model.name)]
    shown = [SCORE, *deciding(results)]
    others = [each for each in measured(results) if each not in shown or each.of_input(results)]
    blocks = overview.blocks(results, narrow=True)
    # Quality stays together, ahead of the table of costs that ends such a summary.
    blocks.insert(
        -1, Table("others", "Other metrics.", quality.rows(results, others, intervals=False))
    )
    heads = [] if has_states(results) else [cost.heads_table(results)]
    tables = [*heads, cost.latency_table(results), environment.features_table(results)]
    Terminal(console, names).print([*blocks, *tables])
