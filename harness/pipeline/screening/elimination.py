"""Takes checkpoints through the tasks in rounds, and drops some before each."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import partial

from harness.analysis.places import outclassed_by
from harness.models.model import Model
from harness.models.series import training_step
from harness.models.zero_point import is_zero_point
from harness.pipeline.counting import measure
from harness.pipeline.dispatch import Dispatcher
from harness.pipeline.evaluation import Evaluation, Outcome
from harness.pipeline.extractions import Extraction, list_extractions
from harness.pipeline.gather import gather
from harness.pipeline.plan import Plan
from harness.pipeline.probing import probe
from harness.pipeline.request import ScreenRequest, quantity
from harness.pipeline.resolution import Rejected
from harness.pipeline.screening.effective_rank import measure_rank
from harness.report.wording import listed
from harness.results.run import Screening
from harness.results.tasks import task_label
from harness.suites.prepare import ranking_audio
from harness.tasks.kinds import KINDS


class Elimination:
    def __init__(self, request: ScreenRequest, plan: Plan, dispatcher: Dispatcher) -> None:
        self._request, self._plan, self._dispatcher = request, plan, dispatcher
        self._all: dict[str, Evaluation] = {}

    def run(self, models: Sequence[Model | Rejected]) -> list[Outcome]:
        plan, dispatcher = self._plan, self._dispatcher
        self._update([_unscreened(model) for model in models if isinstance(model, Model)])
        self._update(dispatcher.apply(partial(measure, plan), self._running))
        self._drop(self._why_too_costly)
        if plan.recipe and (count := self._request.rank_utterances):
            store, corpora = dispatcher.executor.store, plan.request.corpora
            audio = ranking_audio(store, plan.recipe, corpora, plan.settings, count)
            self._update(dispatcher.apply(partial(measure_rank, plan, audio), self._candidates))
        for number, extractions in enumerate(self._rounds()):
            if number:
                self._drop_the_outclassed()
            step = partial(probe, plan, extractions)
            self._update(dispatcher.apply_by_model(step, self._running, [plan.probes_family]))
        return [*self._all.values(), *(model for model in models if isinstance(model, Rejected))]

    @property
    def _running(self) -> list[Evaluation]:
        return [each for each in self._all.values() if each.is_in_the_running]

    @property
    def _candidates(self) -> list[Evaluation]:
        """Without FBANK."""
        return [each for each in self._running if each.screening]

    def _update(self, evaluations: list[Evaluation]) -> None:
        """Those that come back from a cluster are copies."""
        for each in evaluations:
            self._all[each.name] = each
            if each.error:
                each.note_screening(dropped="It failed.")

    def _drop(self, why: Callable[[Evaluation], str | None]) -> None:
        for each in self._candidates:
            each.note_screening(dropped=why(each))

    def _why_too_costly(self, each: Evaluation) -> str | None:
        request = self._request
        if each.skipped:  # A screening is strict, so only the budget leaves a task out.
            return each.skipped[0].cause
        need = max(alone.feature_bytes for alone in list_extractions(self._plan, [each]))
        at_once = len(self._all) if request.on_slurm else request.jobs or 1
        if need > (room := quantity("disk", request.disk) / at_once):
            return (
                f"Its features need {need / 1e9:.3g} GB, "
                f"over the {room / 1e9:.3g} GB that --disk allows a job."
            )
        return None

    def _rounds(self) -> list[list[Extraction]]:
        """One for each set of clips. Time averages are the cheapest to probe, and come first."""

        def has_frames_only(extraction: Extraction) -> bool:
            tasks = (self._plan.tasks[reader.task] for reader in extraction.readers)
            return not any(KINDS[task.record.kind].pooled for task in tasks)

        rounds: dict[object, list[Extraction]] = defaultdict(list)
        for each in sorted(list_extractions(self._plan, self._running), key=has_frames_only):
            rounds[each.job.audio, each.job.form].append(each)
        return list(rounds.values())

    def _drop_the_outclassed(self) -> None:
        field, keep = self._candidates, self._request.keep
        if len(field) <= keep:
            return
        better = outclassed_by(gather(field, self._plan), [each.name for each in field])
        tasks = listed(map(task_label, field[0].probes))

        def why(each: Evaluation) -> str | None:
            reason = f"Clearly better on {tasks}: {listed(better[each.name], 3)}."
            return reason if len(better[each.name]) >= keep else None

        self._drop(why)


def _unscreened(model: Model) -> Evaluation:
    if is_zero_point(model.manifest):
        return Evaluation(model)
    step = training_step(model.name)
    screening = Screening(step=step, effective_rank=None, position=None, dropped=None)
    return Evaluation(model, screening=screening)
