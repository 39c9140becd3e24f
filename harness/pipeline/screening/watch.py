"""`harness screen --watch`: evaluates each checkpoint once it is written, until interrupted."""

import time
from dataclasses import replace
from pathlib import Path

from harness.archive.run import Run
from harness.archive.run_folder import rewrite_folder
from harness.basics.paths import user_path
from harness.basics.terminal import say
from harness.errors import InputError
from harness.models.model import Model
from harness.models.targets import bundled_manifests
from harness.models.zero_point import is_zero_point
from harness.pipeline.dispatch import Dispatcher
from harness.pipeline.evaluation import Evaluation, Outcome
from harness.pipeline.plan import Plan, with_inputs
from harness.pipeline.request import ScreenRequest
from harness.pipeline.resolution import baseline, expanded, read_targets, resolved
from harness.pipeline.run import dispatching
from harness.pipeline.save import assemble, saved
from harness.pipeline.screening.elimination import Elimination
from harness.pipeline.screening.order import ranked
from harness.pipeline.screening.outlines import first_round
from harness.pipeline.screening.tensorboard import write_scalars

# A checkpoint counts as written once none of its files has changed for this long.
SETTLE_SECONDS = 5.0

# Each file's name, size and time of change, which no trainer can set.
Stamp = tuple[tuple[str, int, int], ...]


def watch(request: ScreenRequest) -> Run:
    if request.finalists or request.is_archived or request.depth or request.predictions:
        raise InputError(
            "--watch does not go with --finalists, --archive, --depth or --predictions.",
            "Screen the folder again without it when training has ended: no work is repeated.",
        )
    asked = first_round(request)
    with dispatching(asked.request) as dispatcher:
        watcher = _Watcher(request, with_inputs(asked, dispatcher.executor.store), dispatcher)
        say("Watching for checkpoints. Press Ctrl-C to end.")
        try:
            while True:
                watcher.take_settled()
        except KeyboardInterrupt:
            if watcher.run is None:
                raise
            # Each failure has had its line and is in the report. The watch itself did its job.
            return replace(watcher.run, errors={})


class _Watcher:
    def __init__(self, request: ScreenRequest, plan: Plan, dispatcher: Dispatcher) -> None:
        self._request, self._plan, self._dispatcher = request, plan, dispatcher
        # By what was typed or found. A checkpoint that training has deleted keeps its result.
        self._done: dict[str, tuple[Stamp, Outcome]] = {}
        self._baseline: list[Outcome] = []
        self.run: Run | None = None

    def take_settled(self) -> None:
        stamps = {typed: _stamp(typed) for typed in expanded(self._request)}
        # A path with nothing at it is yet to be written, or was deleted.
        before = {
            t: stamp for t, stamp in stamps.items() if stamp or t.lower() in bundled_manifests()
        }
        time.sleep(SETTLE_SECONDS)
        for typed, stamp in before.items():
            is_new = typed not in self._done or self._done[typed][0] != stamp
            if is_new and _stamp(typed) == stamp:
                self._take(typed, stamp, list(before))

    def _take(self, typed: str, stamp: Stamp, present: list[str]) -> None:
        if (outcome := self._evaluate(typed, present)) is None:
            return
        if outcome.error and _stamp(typed) not in (stamp, ()):
            say(f"{outcome.name} changed while it was read, and will be taken again.", "yellow")
            return
        if outcome.error:
            say(f"{outcome.name} failed: {outcome.error}", "red")
        self._done[typed] = (stamp, outcome)
        self._publish()

    def _evaluate(self, typed: str, present: list[str]) -> Outcome | None:
        """None for FBANK, which comes along with the first checkpoint."""
        plan, store = self._plan, self._dispatcher.executor.store
        target = read_targets(plan.request, present)[present.index(typed)]
        model = resolved(target, plan, store)
        if isinstance(model, Model) and is_zero_point(model.manifest):
            return None
        taken = {outcome.name for other, (_, outcome) in self._done.items() if other != typed}
        taken |= {each.name for each in self._baseline}
        if isinstance(model, Model) and model.name in taken:
            name = f"{Path(typed).parent.name}/{model.name}"
            model = replace(model, manifest=model.manifest.model_copy(update={"name": name}))
        models = [model]
        if isinstance(model, Model) and not self._baseline:
            self._dispatcher.confirm_gpus(model.family)
            models += baseline(models, plan, store)
        outcome, *others = Elimination(self._request, plan, self._dispatcher).run(models)
        self._baseline += others
        return outcome

    def _publish(self) -> None:
        outcomes = ranked([*(each for _, each in self._done.values()), *self._baseline], self._plan)
        run = assemble(outcomes, self._plan, self._dispatcher.executor)
        if self.run and self.run.folder:
            rewrite_folder(self.run.folder, self.run.files, run.files)
            self.run = replace(run, folder=self.run.folder)
        else:
            self.run = saved(run, self._plan.request)
        if self._request.tensorboard:
            write_scalars(run.results, user_path(self._request.tensorboard))
        leaders = [e.name for e in outcomes if isinstance(e, Evaluation) and e.position == 1]
        report = f" Report: {self.run.folder / 'report.html'}" if self.run.folder else ""
        failed = sum(bool(outcome.error) for _, outcome in self._done.values())
        count = f"{len(self._done) - failed} screened" + f", {failed} failed" * bool(failed)
        say(f"{count}; first: {', '.join(leaders) or 'none'}.{report}")


def _stamp(typed: str) -> Stamp:
    path = user_path(typed)
    try:
        stats = {str(file): file.stat() for file in (path, *path.rglob("*")) if file.is_file()}
    except FileNotFoundError:  # Training deleted it just now.
        return ()
    return tuple((name, stat.st_size, stat.st_ctime_ns) for name, stat in sorted(stats.items()))
