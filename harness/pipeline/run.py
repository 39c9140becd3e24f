"""`harness run` and `harness profile`: every model through every stage that the plan allows."""

from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace
from functools import partial

from harness.archive.run import Run
from harness.jobs.execute import Executor
from harness.models.model import Model
from harness.pipeline.counting import measure
from harness.pipeline.dispatch import Dispatcher, one_by_one
from harness.pipeline.evaluation import Evaluation, Outcome
from harness.pipeline.exports.writing import check_export, check_exporters, export_folders, exported
from harness.pipeline.extractions import list_extractions
from harness.pipeline.plan import Outline, Plan, with_inputs
from harness.pipeline.probing import probe
from harness.pipeline.request import Request
from harness.pipeline.resolution import Rejected, baseline, resolve_targets
from harness.pipeline.save import check_destination, finish
from harness.store.entries import Store


def run(outline: Outline, jobs: int | None = None) -> Run:
    with dispatching(replace(outline.request, jobs=outline.request.jobs or jobs)) as dispatcher:
        plan, models = ready(outline, dispatcher)
        outcomes = [Evaluation(each) if isinstance(each, Model) else each for each in models]
        outcomes = evaluate_all(outcomes, plan, dispatcher)
        return exported(finish(outcomes, plan, dispatcher.executor), outcomes, plan, dispatcher)


@contextmanager
def dispatching(request: Request) -> Iterator[Dispatcher]:
    store = Store.default()
    with store.in_use(), closing(Dispatcher(request, store)) as dispatcher:
        check_destination(request, dispatcher.executor)
        yield dispatcher


def ready(outline: Outline, dispatcher: Dispatcher) -> tuple[Plan, list[Model | Rejected]]:
    """With every input on the disk, and the device tried."""
    store = dispatcher.executor.store
    check_export(outline)
    models = resolve_targets(outline, store)
    check_exporters(outline.request, models)
    if outline.needs_weights or outline.settings.latency:
        dispatcher.confirm_gpus(next(each.family for each in models if isinstance(each, Model)))
    plan = with_inputs(outline, store)
    export_folders(plan)  # Only now is each task's kind known.
    return plan, [*models, *baseline(models, plan, store)]


def evaluate_all(outcomes: Sequence[Outcome], plan: Plan, dispatcher: Dispatcher) -> list[Outcome]:
    evaluations = [each for each in outcomes if isinstance(each, Evaluation)]
    families = [plan.probes_family] if plan.tasks else []
    if plan.request.on_slurm:  # One wait in the queue, not two.
        step = partial(_measure_and_probe, plan)
    else:
        evaluations = dispatcher.apply(partial(measure, plan), evaluations)
        step = partial(probe, plan, list_extractions(plan, evaluations))
    done = iter(dispatcher.apply_by_model(step, evaluations, families))
    return [next(done) if isinstance(each, Evaluation) else each for each in outcomes]


def _measure_and_probe(plan: Plan, cuts: list[Evaluation], executor: Executor) -> None:
    one_by_one(partial(measure, plan), cuts, executor)
    probe(plan, list_extractions(plan, cuts), cuts, executor)
