"""`harness run` and `harness profile`: every model through every stage that the plan allows."""

from collections.abc import Collection, Mapping
from functools import partial

from harness.jobs.execute import Executor
from harness.models.model import Model
from harness.pipeline.dispatch import Dispatcher
from harness.pipeline.evaluation import Evaluation, extract, profile
from harness.pipeline.plan import COST_SUITE, Plan, Rejected
from harness.pipeline.probing import probe
from harness.tasks.benchmark import PAPER_TASKS

Outcome = Evaluation | Rejected


def evaluate_all(
    models: list[Model | Rejected],
    plan: Plan,
    dispatcher: Dispatcher,
    *,
    evict: bool = False,
    tasks_by_model: Mapping[str, Collection[str]] | None = None,
) -> list[Outcome]:
    step = partial(_evaluate, plan, evict, tasks_by_model or {})
    fresh = [Evaluation(model) for model in models if isinstance(model, Model)]
    done = iter(dispatcher.apply(step, fresh, [plan.probes_family] if plan.suite else []))
    return [next(done) if isinstance(model, Model) else model for model in models]


def _evaluate(
    plan: Plan,
    evict: bool,
    tasks_by_model: Mapping[str, Collection[str]],
    evaluation: Evaluation,
    executor: Executor,
) -> None:
    profile(evaluation, plan, executor)
    if plan.settings.extract:
        extract(evaluation, plan, executor)
    if plan.settings.suite != COST_SUITE and evaluation.can_run("probes", plan, plan.why_no_suite):
        tasks = tasks_by_model.get(evaluation.model.name, PAPER_TASKS)
        probe(evaluation, plan, executor, tasks, evict=evict)
