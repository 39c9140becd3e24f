"""`harness screen`: ranks many checkpoints, and spends no more on those that are clearly worse."""

import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

from harness.analysis.cost import summarise
from harness.analysis.places import outclassed_by, places
from harness.archive.run import Run
from harness.basics.paths import user_path
from harness.errors import InputError
from harness.jobs.execute import Executor
from harness.models.model import Model
from harness.models.zero_point import is_zero_point
from harness.pipeline.depths import evict_shared, share_the_deepest
from harness.pipeline.dispatch import Dispatcher, Step
from harness.pipeline.effective_rank import measure_rank
from harness.pipeline.evaluation import Evaluation, Outcome, profile
from harness.pipeline.gather import gather
from harness.pipeline.plan import Plan, outline, with_inputs
from harness.pipeline.probing import plan_rounds, probe
from harness.pipeline.request import ScreenRequest, as_request, quantity
from harness.pipeline.resolution import Rejected, baseline
from harness.pipeline.run import dispatching, evaluate_all, ready
from harness.pipeline.save import check_destination, finish
from harness.pipeline.tensorboard import write_scalars
from harness.report.wording import listed
from harness.results.run import Screening
from harness.results.tasks import task_label
from harness.suites.prepare import ranking_audio
from harness.tasks.kinds import KINDS

_STEP = re.compile(r"(?i)(?:[-_=.]|^|step|iter|update|epoch|checkpoint|ckpt)(\d+)(k?)$")


def training_step(name: str) -> int | None:
    """The number that ends a checkpoint's name, as in checkpoint_12_400000 or step-50k."""
    found = _STEP.search(name)
    return int(found[1]) * (1000 if found[2] else 1) if found else None


def screening_plan(request: ScreenRequest) -> Plan:
    for option in ("max_macs", "disk"):
        quantity(option, getattr(request, option))
    first = replace(request, strict=True, evict=True)
    if request.finalists:
        first = replace(first, seeds=1, sweep=False)
    elif (request.seeds > 1 or request.sweep) and not request.suite:
        # Linear probes have neither.
        first = replace(first, suite="quick", tasks=request.task_names)
    plan = outline("screen", first, request)
    if plan.recipe is None:
        raise InputError("Screening needs probes.", "For cost alone, use `harness profile`.")
    return plan


def screen(request: ScreenRequest) -> Run:
    plan = screening_plan(request)
    final = _final_plan(request) if request.finalists else None
    with dispatching(plan.request) as dispatcher:
        plan, models = ready(plan, dispatcher)
        if final:  # Its data must be there before hours go into screening.
            check_destination(final.request, dispatcher.executor)
            final = with_inputs(final, dispatcher.executor.store)
        outcomes = ranked(Screen(request, plan, dispatcher).run(models), plan)
        run = finish(outcomes, plan, dispatcher.executor)
        if request.tensorboard:
            write_scalars(run.results, user_path(request.tensorboard))
        evaluations = (each for each in outcomes if isinstance(each, Evaluation))
        kept = [e.model for e in evaluations if e.position and e.position <= request.keep]
        if not (final and kept):
            return run
        final = replace(
            final, request=replace(final.request, out=run.folder and f"{run.folder}-finalists")
        )
        kept += baseline(kept, final, dispatcher.executor.store)
        again = evaluate_all(kept, final, dispatcher)
        return replace(run, finalists=finish(again, final, dispatcher.executor))


def _final_plan(request: ScreenRequest) -> Plan:
    out = request.out and f"{str(request.out).rstrip('/')}-finalists"
    changes = {"suite": request.finalists, "tasks": request.task_names, "anchors": None, "out": out}
    plan = outline("screen", as_request(request, **changes, strict=True, evict=True), request)
    if plan.recipe is None:
        raise InputError("--finalists needs a suite with probes.", "Write --finalists quick.")
    return plan


class Screen:
    def __init__(self, request: ScreenRequest, plan: Plan, dispatcher: Dispatcher) -> None:
        assert plan.suite is not None
        self._request, self._plan, self._dispatcher = request, plan, dispatcher
        self._tasks = plan.suite.tasks
        self._all: list[Evaluation] = []

    def run(self, models: Sequence[Model | Rejected]) -> list[Outcome]:
        self._all = [_entrant(model) for model in models if isinstance(model, Model)]
        plan, store = self._plan, self._dispatcher.executor.store
        self._apply(partial(_count, plan))
        self._drop(self._why_too_costly)
        share_the_deepest(_candidates(self._all))
        if count := self._request.rank_utterances:
            assert plan.recipe is not None
            audio = ranking_audio(store, plan.recipe, plan.request.corpora, plan.settings, count)
            self._apply(partial(measure_rank, plan, audio))
        for number, tasks in enumerate(self._stages()):
            if number:
                self._cut()
            self._apply(partial(probe, plan, tasks))
            evict_shared(self._all, plan, store)
        return [*self._all, *(model for model in models if isinstance(model, Rejected))]

    def _apply(self, step: Step) -> None:
        alive = list(filter(_is_alive, self._all))
        done = iter(self._dispatcher.apply(step, alive, [self._plan.probes_family]))
        self._all = [
            next(done) if any(each is one for one in alive) else each for each in self._all
        ]
        for each in self._all:
            if each.error and each.screening:
                _note(each, dropped="It failed.")

    def _drop(self, why: Callable[[Evaluation], str | None]) -> None:
        for each in _candidates(self._all):
            _note(each, dropped=why(each))

    def _why_too_costly(self, each: Evaluation) -> str | None:
        assert each.profile is not None
        request = self._request
        macs, most = summarise(each.profile).upstream_macs, quantity("max_macs", request.max_macs)
        if macs > most:
            return f"Its {macs:,} MACs are over --max-macs {most:,.0f}."
        rounds = plan_rounds(self._plan, self._tasks, each, self._dispatcher.executor)
        need = max(one.feature_bytes for one in rounds)
        at_once = len(self._all) if request.on_slurm else request.jobs or 1
        if need > (room := quantity("disk", request.disk) / at_once):
            return (
                f"Its features need {need / 1e9:.3g} GB, "
                f"over the {room / 1e9:.3g} GB that --disk allows a job."
            )
        return None

    def _stages(self) -> list[list[str]]:
        """Tasks that share an extraction go together. Time averages are the cheapest to probe."""
        stages: dict[tuple[str, str], list[str]] = defaultdict(list)
        for task in sorted(self._tasks, key=lambda t: not KINDS[self._tasks[t].record.kind].pooled):
            stages[self._tasks[task].audio.sha256, self._tasks[task].form].append(task)
        return list(stages.values())

    def _cut(self) -> None:
        field = _candidates(self._all)
        if len(field) <= self._request.keep:
            return
        better = outclassed_by(gather(field, self._plan), [each.name for each in field])
        tasks = listed(map(task_label, field[0].probes))

        def why(each: Evaluation) -> str | None:
            reason = f"Clearly better on {tasks}: {listed(better[each.name], 3)}."
            return reason if len(better[each.name]) >= self._request.keep else None

        self._drop(why)


def ranked(outcomes: Sequence[Outcome], plan: Plan) -> list[Outcome]:
    """The checkpoints from best to worst, then the dropped, FBANK, and what could not run."""
    evaluations = [each for each in outcomes if isinstance(each, Evaluation)]
    field = {each.name: each for each in _candidates(evaluations)}
    order = places(gather(evaluations, plan), field)
    for name, place in order.items():
        _note(field[name], position=place)
    # The later one was dropped, the better it did.
    rest = sorted(
        (each for each in evaluations if each.name not in field),
        key=lambda each: (each.screening is None, -len(each.probes), each.name),
    )
    return [
        *map(field.__getitem__, order),
        *rest,
        *(o for o in outcomes if isinstance(o, Rejected)),
    ]


def _entrant(model: Model) -> Evaluation:
    if is_zero_point(model.manifest):
        return Evaluation(model)
    step = training_step(model.name)
    return Evaluation(
        model, screening=Screening(step=step, effective_rank=None, position=None, dropped=None)
    )


def _is_alive(evaluation: Evaluation) -> bool:
    return not (evaluation.error or (evaluation.screening and evaluation.screening.dropped))


def _candidates(evaluations: list[Evaluation]) -> list[Evaluation]:
    return [each for each in evaluations if each.screening and _is_alive(each)]


def _note(evaluation: Evaluation, **findings: object) -> None:
    assert evaluation.screening is not None
    evaluation.screening = evaluation.screening.model_copy(update=findings)


def _count(plan: Plan, evaluation: Evaluation, executor: Executor) -> None:
    profile(plan, evaluation, executor)
    evaluation.can_run("probes", plan, plan.why_no_suite)
