"""One screening from its request to its saved run, and its finalists' run."""

from dataclasses import replace

from harness.archive.run import Run
from harness.basics.paths import user_path
from harness.pipeline.evaluation import Evaluation
from harness.pipeline.exports.writing import exported
from harness.pipeline.plan import with_inputs
from harness.pipeline.request import ScreenRequest
from harness.pipeline.resolution import baseline
from harness.pipeline.run import dispatching, evaluate_all, ready
from harness.pipeline.save import check_destination, finish
from harness.pipeline.screening.elimination import Elimination
from harness.pipeline.screening.order import ranked
from harness.pipeline.screening.outlines import final_round, first_round
from harness.pipeline.screening.tensorboard import write_scalars


def screen(request: ScreenRequest) -> Run:
    first = first_round(request)
    second = final_round(request) if request.finalists else None
    with dispatching(first.request) as dispatcher:
        executor, final = dispatcher.executor, None
        plan, models = ready(first, dispatcher)
        if second:  # Its data must be there before hours go into screening.
            check_destination(second.request, executor)
            final = with_inputs(second, executor.store)
        outcomes = ranked(Elimination(request, plan, dispatcher).run(models), plan)
        run = exported(finish(outcomes, plan, executor), outcomes, plan, dispatcher)
        if request.tensorboard:
            write_scalars(run.results, user_path(request.tensorboard))
        evaluations = (each for each in outcomes if isinstance(each, Evaluation))
        kept = [e.model for e in evaluations if e.position and e.position <= request.keep]
        if not (final and kept):
            return run
        out = run.folder and f"{run.folder}-finalists"
        final = replace(final, request=replace(final.request, out=out))
        finalists = list(map(Evaluation, kept + baseline(kept, final, executor.store)))
        again = evaluate_all(finalists, final, dispatcher)
        return replace(run, finalists=finish(again, final, executor))
