"""How the probes trained, and what training them cost."""

from collections.abc import Iterator
from statistics import fmean

from harness.analysis.evaluation_cost import FORMULA
from harness.contract.probes import Trial
from harness.report.charts.axis import linear_axis
from harness.report.charts.plot import Plot, Series, by_state
from harness.report.document import Block, Cell, Figure, Paragraph, Row, Table
from harness.report.run_facts import colour, counted, label, probed, troubled_outputs
from harness.report.task_metrics import task_metric
from harness.report.wording import count, decimal, listed, names_by
from harness.results.quality import TrainedProbe
from harness.results.run import ModelResult, Results
from harness.results.tasks import task_label


def blocks(results: Results) -> Iterator[Block]:
    tasks = [
        task for task in results.tasks if any(task in model.probes for model in results.models)
    ]
    yield Table("recipes", "The training for each task.", _recipes(results))
    yield Table("problems", "Test utterances with a metric problem.", _problems(results))
    yield Figure(
        "Learned layer weights, averaged over seeds. A model with a single state has none.",
        [
            by_state(f"{task_label(task)} layer weights", series)
            for task in tasks
            if (series := list(_weights(results, task)))
        ],
    )
    yield Figure(
        "Learning curves on dev at the chosen learning rate, averaged over seeds.",
        [_curves(results, task) for task in tasks],
    )
    yield Table(
        "trials",
        "Every trial. Only those at the chosen rate were tested, each at its best update on dev.",
        _trials(results),
        folded=True,
    )
    yield from _per_trial(results)
    yield from _evaluation_cost(results)


def _chosen(probe: TrainedProbe) -> list[Trial]:
    return [trial for trial in probe.trials if trial.learning_rate == probe.learning_rate]


def _recipes(results: Results) -> list[Row]:
    rows: list[Row] = [
        {
            "Task": task_label(task),
            "Updates": count(probe.training.updates),
            "Batch": count(probe.training.batch_size * probe.training.accumulation),
            "Learning rates tried": count(len(probe.training.learning_rates)),
            "Seeds": count(len(_chosen(probe))),
            "Protocol": probe.protocol,
        }
        for _, task, probe in probed(results)
    ]
    return list({tuple(row.values()): row for row in rows}.values())


def _problems(results: Results) -> Iterator[Row]:
    found = names_by(
        ((task, output.id, output.problem), model.name)
        for model, task, output in troubled_outputs(results)
    )
    for (task, utterance, problem), names in found.items():
        yield {
            "Task": task_label(task),
            "Utterance": utterance,
            "Problem": problem,
            "Models": listed(names, len(names)),
        }


def _weights(results: Results, task: str) -> Iterator[Series]:
    for model in (model for model in results.models if task in model.probes):
        seeds = [trial.layer_weights for trial in _chosen(model.probes[task])]
        weights = [fmean(layer) for layer in zip(*seeds, strict=True)]
        if len(weights) > 1:
            yield Series(label(model), list(enumerate(weights)), colour(results, model))


def _curves(results: Results, task: str) -> Plot:
    series = []
    for model in (model for model in results.models if task in model.probes):
        seeds = zip(*(trial.curve for trial in _chosen(model.probes[task])), strict=True)
        points = [(at[0].update, fmean(point.dev_metric for point in at)) for at in seeds]
        series.append(Series(label(model), points, colour(results, model)))
    updates = linear_axis("Updates", [0, *(each.points[-1][0] for each in series)])
    return Plot(
        updates, f"Dev {task_metric(results, task, results.tasks[task].metrics[0]).heading}", series
    )


def _trials(results: Results) -> Iterator[Row]:
    for model, task, probe in probed(results):
        metric = task_metric(results, task, probe.dev_metric)
        chosen = "yes, at the grid's edge" if probe.winner_at_edge else "yes"
        for trial in probe.trials:
            yield {
                **_trial_cells(results, model, task, trial),
                "Chosen": chosen if trial.learning_rate == probe.learning_rate else "no",
                "Best": decimal(trial.best_dev_metric, metric.digits),
                "At update": count(trial.best_update),
                "Skipped updates": count(trial.skipped_updates or None),
            }


def _trial_cells(results: Results, model: ModelResult, task: str, trial: Trial) -> Row:
    return {
        "Model": label(model),
        "Dev metric": task_metric(results, task, model.probes[task].dev_metric).title,
        "Rate": Cell(f"{trial.learning_rate:g}", trial.learning_rate),
        "Seed": str(trial.seed),
    }


def _per_trial(results: Results) -> Iterator[Table]:
    trials = [
        (_trial_cells(results, m, task, t), t) for m, task, p in probed(results) for t in p.trials
    ]
    curves = (
        {**cells, "Update": count(point.update), "Value": decimal(point.dev_metric, 3)}
        for cells, trial in trials
        for point in trial.curve
    )
    weights = (
        {**cells, "State": count(state), "Weight": decimal(weight, 3)}
        for cells, trial in trials
        for state, weight in enumerate(trial.layer_weights)
    )
    yield Table("curves", "Every trial's curve on dev.", curves, folded=True)
    yield Table("layer-weights", "Every trial's layer weights.", weights, folded=True)


def _evaluation_cost(results: Results) -> Iterator[Block]:
    rows: list[Row] = [
        {
            "Model": model.name,
            "This evaluation": count(spent.mini_macs, exact=cost.exact),
            "Full SUPERB": count(spent.full_macs, exact=cost.exact),
            "Saving (%)": decimal(100 * (1 - spent.mini_macs / spent.full_macs), 3),
        }
        for model, cost in counted(results)
        if (spent := model.evaluation_cost)
    ]
    if rows:
        yield Table("evaluation-cost", "Estimated MACs of the evaluation itself.", rows)
        yield Paragraph(
            f"{FORMULA} The paper reports a saving of 97%; this estimate is our own, and may not "
            "be its method."
        )
