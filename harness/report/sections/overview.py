"""The summary. It leads with quality where that was measured, and otherwise with cost."""

from harness.report.document import Block, Lead, Row, Table
from harness.report.run_facts import counted, label, profiled_audio
from harness.report.sections import answer, trade_off
from harness.report.sections.agreement import checks
from harness.report.sections.notes import notes
from harness.report.sections.screening import screening_table
from harness.report.wording import count, decimal, in_giga
from harness.results.run import ModelResult, Results


def blocks(results: Results, *, narrow: bool = False) -> list[Block]:
    """`narrow` is for a terminal, which has no room to repeat the score beside the costs."""
    answers, places = answer.blocks(results), screening_table(results)
    if not answers:
        return [*_range_of_costs(results), _costs(results, narrow), places, *notes(results)]
    # Over several tasks, a screening's answer is its places.
    top = [places, *answers] if len(results.tasks) > 1 else [*answers, places]
    return [*top, *notes(results), *trade_off.blocks(results), _costs(results, narrow)]


def _range_of_costs(results: Results) -> list[Lead]:
    by_cost = sorted(counted(results), key=lambda pair: pair[1].upstream_macs)
    ends = dict.fromkeys(
        f"{'≥' * (not cost.exact)}{in_giga(cost.upstream_macs)} GMACs for {model.name}"
        for model, cost in (by_cost[:1] + by_cost[-1:])
    )
    return [Lead(f"Cost: {', up to '.join(ends)}", [])] if ends else []


def _costs(results: Results, narrow: bool) -> Table:
    verdicts = {check.name: check.verdict for check in checks(results)}
    return Table(
        "summary",
        f"Each whole model's cost over {profiled_audio(results)}. Quote upstream_macs; "
        "superb_macs follows the leaderboard's convention.",
        (_row(model, verdicts.get(model.name), narrow) for model in results.models),
    )


def _row(model: ModelResult, verdict: str | None, narrow: bool) -> Row:
    cost = model.cost
    remarks = {
        "failed": model.status == "failed",
        "lower bound": cost and not cost.exact,
        "recurrent fault in superb_macs": cost and cost.recurrent_fault,
    }
    return {
        "Model": label(model),
        "Parameters": count(cost.params) if cost else None,
        "upstream_macs": count(cost.upstream_macs, exact=cost.exact) if cost else None,
        "superb_macs": count(cost.superb_macs, exact=cost.exact) if cost else None,
        "Published": verdict,
        "Score": None if narrow else decimal(model.score, 0),
        "Remarks": "; ".join(remark for remark, applies in remarks.items() if applies),
    }
