"""The summary. It leads with quality where that was measured, and otherwise with cost."""

from harness.report.charts.axis import short
from harness.report.document import Block, Cell, Lead, Row, Table
from harness.report.run_facts import counted, label, profiled_audio
from harness.report.sections import answer, trade_off
from harness.report.sections.agreement import Check, checks
from harness.report.sections.notes import notes
from harness.report.wording import count, decimal, listed, plural
from harness.results.run import ModelResult, Results


def blocks(results: Results) -> list[Block]:
    if answers := answer.blocks(results):
        return [*answers, *notes(results), *trade_off.blocks(results), _table(results)]
    return [*_cost(results), _table(results), *notes(results)]


def _cost(results: Results) -> list[Lead]:
    by_cost = sorted(counted(results), key=lambda pair: pair[1].upstream_macs)
    ends = (
        f"{model.name} costs {'at least ' * (not cost.exact)}{short(cost.upstream_macs)}MACs"
        for model, cost in (by_cost[:1] + by_cost[-1:])
    )
    found = checks(results)
    lines = []
    if found and not any(check.differing for check in found):
        lines = [
            f"Counted by the leaderboard's convention, ours are identical to its "
            f"{plural(sum(len(check.pairs) for check in found), 'figure')} for "
            f"{listed((check.published.name for check in found), 3)}."
        ]
    return [Lead(listed(ends), lines)] if by_cost else []


def _table(results: Results) -> Table:
    by_name = {check.name: check for check in checks(results)}

    def row(model: ModelResult) -> Row:
        cost, check = model.cost, by_name.get(model.name)
        return {
            "Model": label(model),
            "Parameters": count(cost.params) if cost else None,
            "upstream_macs": count(cost.upstream_macs, exact=cost.exact) if cost else None,
            "superb_macs": count(cost.superb_macs, exact=cost.exact) if cost else None,
            "Published MACs": check.published_macs if check else None,
            "Score": decimal(model.score, 0),
            "Remarks": _remarks(model, check),
        }

    return Table(
        "summary",
        f"Each whole model's cost over {profiled_audio(results)}. upstream_macs is the figure to "
        "quote; superb_macs follows the leaderboard's convention.",
        map(row, results.models),
    )


def _remarks(model: ModelResult, check: Check | None) -> Cell | None:
    remarks = {
        "failed": model.status == "failed",
        "differs from published": check and check.differing,
        "lower bound": model.cost and not model.cost.exact,
        "recurrent fault in superb_macs": model.cost and model.cost.recurrent_fault,
        "random weights": model.random_weights,
        "dropped in screening": model.screening and model.screening.dropped,
    }
    text = "; ".join(remark for remark, applies in remarks.items() if applies)
    return Cell(text, strong=model.status == "failed") if text else None
