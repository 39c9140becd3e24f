"""`harness run` and `harness profile`: every model through every stage that the plan allows."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace
from functools import partial

from harness.archive.run import Run
from harness.jobs.execute import Executor
from harness.models.model import Model
from harness.pipeline.depths import evict_shared, share_the_deepest
from harness.pipeline.dispatch import Dispatcher
from harness.pipeline.evaluation import Evaluation, Outcome, extract, profile
from harness.pipeline.plan import Plan, with_inputs
from harness.pipeline.probing import probe
from harness.pipeline.request import Request
from harness.pipeline.resolution import Rejected, baseline, resolve_targets
from harness.pipeline.save import check_destination, finish
from harness.store.entries import Store


def run(plan: Plan, jobs: int | None = None) -> Run:
    with dispatching(replace(plan.request, jobs=plan.request.jobs or jobs)) as dispatcher:
        plan, models = ready(plan, dispatcher)
        return finish(evaluate_all(models, plan, dispatcher), plan, dispatcher.executor)


@contextmanager
def dispatching(request: Request) -> Iterator[Dispatcher]:
    store = Store.default()
    with store.in_use(), closing(Dispatcher(request, store)) as dispatcher:
        check_destination(request, dispatcher.executor)
        yield dispatcher


def ready(plan: Plan, dispatcher: Dispatcher) -> tuple[Plan, list[Model | Rejected]]:
    """With every input on the disk, and the device tried."""
    store = dispatcher.executor.store
    models = resolve_targets(plan, store)
    if plan.needs_weights or plan.settings.latency:
        dispatcher.confirm_gpus(next(each.family for each in models if isinstance(each, Model)))
    plan = with_inputs(plan, store)
    return plan, [*models, *baseline(models, plan, store)]


def evaluate_all(
    models: Sequence[Model | Rejected],
    plan: Plan,
    dispatcher: Dispatcher,
    tasks_by_model: Mapping[str, Collection[str]] | None = None,
) -> list[Outcome]:
    step = partial(_evaluate, plan, tasks_by_model or {})
    fresh = [Evaluation(model) for model in models if isinstance(model, Model)]
    if plan.suite and sum(bool(each.model.spec.depth) for each in fresh) > 1:
        fresh = dispatcher.apply(partial(profile, plan), fresh)
        share_the_deepest(fresh)
    evaluated = dispatcher.apply(step, fresh, [plan.probes_family] if plan.suite else [])
    evict_shared(evaluated, plan, dispatcher.executor.store)
    done = iter(evaluated)
    return [next(done) if isinstance(model, Model) else model for model in models]


def _evaluate(
    plan: Plan,
    tasks_by_model: Mapping[str, Collection[str]],
    evaluation: Evaluation,
    executor: Executor,
) -> None:
    if evaluation.error:
        return
    if evaluation.profile is None:
        profile(plan, evaluation, executor)
    if plan.settings.extract:
        extract(plan, evaluation, executor)
    if plan.recipe and evaluation.can_run("probes", plan, plan.why_no_suite):
        assert plan.suite is not None
        tasks = tasks_by_model.get(evaluation.model.name, plan.suite.tasks)
        probe(plan, tasks, evaluation, executor)
