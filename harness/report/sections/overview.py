"""The answer: cost, quality, and agreement with the published figures."""

from harness.report.charts.axis import short
from harness.report.document import Answer, Answers, Block, Cell, Row, Table
from harness.report.run_facts import counted, label, named, on_standard_utterances, profiled_audio
from harness.report.sections.agreement import Check, checks
from harness.report.sections.notes import notes
from harness.report.task_metrics import SCORE, TaskMetric, deciding, headline_metrics
from harness.report.wording import count, decimal, listed, names_by, plural
from harness.results.cost import Cost
from harness.results.quality import Standing
from harness.results.run import COST_SUITE, ModelResult, Results
from harness.results.tasks import task_label


def blocks(results: Results) -> list[Block]:
    answers = Answers([_cost(results), _quality(results), _agreement(results)])
    return [answers, *notes(results), _table(results)]


def _cost(results: Results) -> Answer:
    by_cost = sorted(counted(results), key=lambda pair: pair[1].upstream_macs)
    if not by_cost:
        return Answer("Cost", "Not counted", "No model got as far as profiling.")
    (cheapest, low), (dearest, high) = by_cost[0], by_cost[-1]
    if len(by_cost) == 1:
        return Answer(
            "Cost",
            f"{_short_macs(low)} MACs",
            f"{'' if low.exact else 'At least '}{low.upstream_macs:,} multiply-accumulates over "
            f"{profiled_audio(results)}, with {low.params:,} parameters.",
        )
    span = " to ".join(dict.fromkeys(map(_short_macs, (low, high))))
    text = f"Multiply-accumulates over {profiled_audio(results)}."
    if low.upstream_macs < high.upstream_macs:
        text += f" The least is {cheapest.name}, the most {dearest.name}."
    return Answer("Cost", f"{span} MACs", text)


def _short_macs(cost: Cost) -> str:
    return f"{'' if cost.exact else '≥'}{short(cost.upstream_macs)}"


def _quality(results: Results) -> Answer:
    metrics = headline_metrics(results)
    if not metrics:
        reason = "No probe finished."
        if results.settings.suite == COST_SUITE:
            reason = "The linear, quick and minisuperb suites measure it."
        return Answer("Quality", "Not measured", reason)
    leaders = _leaders(results, SCORE)
    if not leaders:
        return _quality_by_task(results, deciding(results))
    if len(leaders) > 1:
        scores = listed(f"{name} ({SCORE.text(each.value)})" for name, each in leaders)
        return Answer("Quality", f"{len(leaders)} models tie for first", f"Their scores: {scores}.")
    name, first = leaders[0]
    return Answer(
        "Quality",
        f"{name} leads",
        f"It scores {SCORE.text(first.value)} (95% interval {SCORE.text(first.interval.low)} to "
        f"{SCORE.text(first.interval.high)}), where FBANK scores 0.",
    )


def _leaders(results: Results, metric: TaskMetric) -> list[tuple[str, Standing]]:
    return [(label(named(results, each.model)), each) for each in metric.leaders(results)]


def _quality_by_task(results: Results, metrics: list[TaskMetric]) -> Answer:
    bests = []
    for metric in metrics:
        if not (leaders := _leaders(results, metric)):
            bests.append(("No probe learned anything", task_label(str(metric.task))))
            continue
        (name, first), *tied = leaders
        who = f"{name}, tied with {len(tied)} more" if tied else name
        bests.append((who, f"{metric.label} {metric.text(first.value)} {metric.unit}".strip()))
    learned = any(metric.leaders(results) for metric in metrics)
    verdict = "Best by task" if learned else "Nothing was learned"
    told = [f"{who}: {listed(values)}." for who, values in names_by(bests).items()]
    return Answer("Quality", verdict, " ".join([*told, "There is no overall score."]))


def _agreement(results: Results) -> Answer:
    question = "Published cost"
    if not on_standard_utterances(results):
        return Answer(question, "Not comparable", "Published figures are for other recordings.")
    found = checks(results)
    if not found:
        return Answer(question, "None to compare", "No model counted here has a published figure.")
    figures = sum(len(check.pairs) for check in found)
    if differing := sum(len(check.differing) for check in found):
        names = listed(check.name for check in found if check.differing)
        return Answer(question, f"{differing} of {figures} figures differ", f"See {names}.")
    who = found[0].published.name if len(found) == 1 else plural(len(found), "model")
    return Answer(
        question,
        "Identical",
        f"Counted by the leaderboard's convention, ours match {plural(figures, 'figure')} "
        f"for {who} to the last published digit.",
    )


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
        f"Cost over {profiled_audio(results)}. upstream_macs is the figure to quote; superb_macs "
        "follows the leaderboard's convention.",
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
