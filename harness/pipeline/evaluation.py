"""What is known of one model so far, and how its jobs add to that."""

from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from harness.contract.base import LOG_FILE, Input, Job
from harness.contract.cost import ProfileResult, TaskCost
from harness.contract.features import ExtractJob, ExtractResult, Form
from harness.contract.model import Loading, ModelSpec
from harness.contract.probes import Output
from harness.environments.families import Family
from harness.errors import HarnessError, InputError, UnreachableError, explained
from harness.jobs.execute import Executor, Finished
from harness.models.model import SUPPLY_CHECKPOINT, Model
from harness.pipeline.plan import Plan
from harness.pipeline.resolution import Rejected, combined
from harness.results.quality import LinearProbe, TrainedProbe
from harness.results.run import FeatureSummary, JobRecord, Screening, Skipped


@dataclass
class Evaluation:
    """A failure keeps what came before it."""

    model: Model
    tasks_left_out: Collection[str] = ()
    profile: ProfileResult | None = None
    features: FeatureSummary | None = None
    loadings: list[Loading] = field(default_factory=list)
    probes: dict[str, TrainedProbe | LinearProbe] = field(default_factory=dict)
    task_costs: dict[str, TaskCost] = field(default_factory=dict)
    # By task, how many of its first states are probed.
    states_to_probe: dict[str, int] = field(default_factory=dict)
    # By task, for --predictions: with the text that `probes` may lack.
    outputs: dict[str, list[Output]] = field(default_factory=dict)
    screening: Screening | None = None
    skipped: list[Skipped] = field(default_factory=list)
    jobs: list[JobRecord] = field(default_factory=list)
    logs: dict[str, str] = field(default_factory=dict)
    errors: list[HarnessError] = field(default_factory=list)

    @property
    def name(self) -> str:
        return self.model.name

    @property
    def error(self) -> HarnessError | None:
        return combined(self.errors) if self.errors else None

    @property
    def can_go_on(self) -> bool:
        """A model that does not suit one task may still suit the others."""
        return all(isinstance(each, InputError) for each in self.errors)

    @property
    def is_untrained(self) -> bool:
        return self.model.spec.random_weights or any(each.untrained for each in self.loadings)

    @property
    def position(self) -> int | None:
        """Its place in a screening, if it has one."""
        return self.screening.position if self.screening else None

    @property
    def is_in_the_running(self) -> bool:
        return not (self.errors or (self.screening and self.screening.dropped))

    def note_screening(self, **findings: object) -> None:
        self.screening = self.screening and self.screening.model_copy(update=findings)

    @property
    def cuts_are_prefixes(self) -> bool:
        """Whether a cut's states are the first of any deeper cut's."""
        return any(each.is_prefix for each in self.loadings)

    def seed(self, plan: Plan) -> dict[str, Any]:
        """For a job that builds the model. Trained weights give the same states for any --seed."""
        return {"seed": plan.settings.seed} if self.is_untrained else {}

    def extract_job(self, plan: Plan, spec: ModelSpec, audio: Input, form: Form) -> ExtractJob:
        counted = self.profile if spec.options == self.model.spec.options else None
        return ExtractJob(
            model=spec,
            audio=audio,
            form=form,
            stride=counted.stride if counted and counted.method == "shapes" else None,
            tf32=plan.settings.tf32,
            tuned_kernels=plan.settings.tuned_kernels,
            **self.seed(plan),
        )

    def extract(
        self, executor: Executor, job: ExtractJob, label: str
    ) -> tuple[ExtractResult, Path]:
        finished = self.run(executor, job, self.model.family, label)
        result = finished.result(ExtractResult)
        self.note_loading(result.loading)
        return result, finished.folder

    def note_loading(self, loading: Loading) -> None:
        self.model.require_nothing_withheld(loading)
        self.loadings.append(loading)

    def run(self, executor: Executor, job: Job, family: Family, label: str) -> Finished:
        try:
            finished = executor.run(job, family, model=self.model.name, label=label)
        except HarnessError:
            self._keep_log(label, executor.partial_folder(job, family))
            raise
        self._keep_log(label, finished.folder)
        self.jobs.append(finished.record)
        return finished

    def can_run(self, stage: str, plan: Plan) -> bool:
        """Whether a stage has real weights and its input. If not, that is noted, or an error."""
        missing = [e for e in (self._why_no_weights(), plan.unreachable.get(stage)) if e]
        if missing and plan.request.strict:
            raise missing[0]
        self.skipped += [Skipped(stage=stage, cause=e.cause, remedy=e.remedy) for e in missing]
        return not missing

    def _why_no_weights(self) -> UnreachableError | None:
        spec = self.model.spec
        loads_weights = spec.checkpoint is not None and spec.checkpoint.has_weights
        needs_none = self.profile and self.profile.params == 0
        if loads_weights or spec.adapter or spec.random_weights or needs_none:
            return None
        return self.model.unreachable or UnreachableError(
            f"{self.model.name} has an architecture but no weights.", SUPPLY_CHECKPOINT
        )

    def _keep_log(self, label: str, folder: Path) -> None:
        if (log := folder / LOG_FILE).exists():
            self.logs[label] = log.read_text(encoding="utf-8")


Outcome = Evaluation | Rejected


@contextmanager
def catching_failure(evaluations: Iterable[Evaluation]) -> Iterator[None]:
    try:
        yield
    except (HarnessError, OSError) as error:
        for each in evaluations:
            each.errors.append(explained(error))


def on_machine(job: ExtractJob, executor: Executor) -> ExtractJob:
    chosen = {"device": executor.device, "bfloat16": job.bfloat16 and executor.has_bfloat16}
    return job.model_copy(update=chosen)
