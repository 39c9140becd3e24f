"""One model's way through the stages: profile, extract, probe."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from harness.contract.base import LOG_FILE, Input, Job
from harness.contract.cost import ProfileJob, ProfileResult
from harness.contract.features import ExtractJob, ExtractResult, Form
from harness.contract.model import Loading, ModelSpec
from harness.environments.families import Family
from harness.errors import HarnessError, UnreachableError, explained
from harness.jobs.execute import Executor, Finished
from harness.models.model import SUPPLY_CHECKPOINT, Model
from harness.pipeline.plan import Plan
from harness.pipeline.resolution import Rejected
from harness.results.quality import LinearProbe, TrainedProbe
from harness.results.run import FeatureSummary, JobRecord, Screening, Skipped


@dataclass
class Evaluation:
    """What is known of a model so far. A failure keeps what came before it."""

    model: Model
    profile: ProfileResult | None = None
    features: FeatureSummary | None = None
    loadings: list[Loading] = field(default_factory=list)
    probes: dict[str, TrainedProbe | LinearProbe] = field(default_factory=dict)
    # The deeper cut of the same model whose features its probes read, if there is one.
    extracted_depth: int | None = None
    # The number of states of each cut that reads them.
    sharing_cuts: list[int] = field(default_factory=list)
    screening: Screening | None = None
    skipped: list[Skipped] = field(default_factory=list)
    jobs: list[JobRecord] = field(default_factory=list)
    logs: dict[str, str] = field(default_factory=dict)
    error: HarnessError | None = None

    @property
    def name(self) -> str:
        return self.model.name

    @property
    def is_untrained(self) -> bool:
        return self.model.spec.random_weights or any(each.untrained for each in self.loadings)

    @property
    def position(self) -> int | None:
        """Its place in a screening, if it has one."""
        return self.screening.position if self.screening else None

    def seed(self, plan: Plan) -> dict[str, Any]:
        """For a job that builds the model. Trained weights give the same states for any --seed."""
        return {"seed": plan.settings.seed} if self.is_untrained else {}

    def extraction(
        self, plan: Plan, executor: Executor, spec: ModelSpec, audio: Input, form: Form
    ) -> ExtractJob:
        assert self.profile is not None
        is_as_counted = self.profile.method == "shapes" and spec.options == self.model.spec.options
        return ExtractJob(
            model=spec,
            audio=audio,
            form=form,
            stride=self.profile.stride if is_as_counted else None,
            device=executor.device,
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
        self.model.require_nothing_missed(loading)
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

    @contextmanager
    def catching_failure(self) -> Iterator[None]:
        try:
            yield
        except (HarnessError, OSError) as error:
            self.error = explained(error)

    def can_run(self, stage: str, plan: Plan, why_no_input: UnreachableError | None) -> bool:
        """Whether a stage has real weights and its input. If not, that is noted, or an error."""
        missing = [error for error in (self._why_no_weights(), why_no_input) if error]
        if missing and plan.request.strict:
            raise missing[0]
        self.skipped += [Skipped(stage=stage, cause=e.cause, remedy=e.remedy) for e in missing]
        return not missing

    def _why_no_weights(self) -> UnreachableError | None:
        assert self.profile is not None
        spec = self.model.spec
        loads_weights = spec.checkpoint is not None and spec.checkpoint.has_weights
        if loads_weights or spec.adapter or spec.random_weights or self.profile.params == 0:
            return None
        return self.model.unreachable or UnreachableError(
            f"{self.model.name} has an architecture but no weights.", SUPPLY_CHECKPOINT
        )

    def _keep_log(self, label: str, folder: Path) -> None:
        if (log := folder / LOG_FILE).exists():
            self.logs[label] = log.read_text(encoding="utf-8")


Outcome = Evaluation | Rejected


def profile(plan: Plan, evaluation: Evaluation, executor: Executor) -> None:
    model, settings = evaluation.model, plan.settings
    job = ProfileJob(
        model=model.spec,
        lengths=plan.utterances.lengths,
        audio=plan.audio,
        latency=settings.latency,
        # Counts are the same on every device.
        device=executor.device if settings.latency else "cpu",
        tf32=settings.tf32 and settings.latency,
        **evaluation.seed(plan),
    )
    if settings.latency:  # A stored time may be another machine's.
        executor = executor.forced()
    finished = evaluation.run(executor, job, model.family, "profile")
    counted = finished.result(ProfileResult)
    evaluation.note_loading(counted.loading)
    # It may name paths of this machine. What readers need of it is recorded with the model.
    evaluation.profile = counted.model_copy(update={"loading": Loading()})


def extract(plan: Plan, evaluation: Evaluation, executor: Executor) -> None:
    if not evaluation.can_run("extraction", plan, plan.why_no_audio):
        return
    assert plan.audio is not None
    job = evaluation.extraction(plan, executor, evaluation.model.spec, plan.audio, "raw")
    stored, _ = evaluation.extract(executor, job, "extract")
    evaluation.features = FeatureSummary(
        layers=stored.layers,
        width=stored.width,
        stride=stored.stride,
        utterances=len(stored.utterances),
        sha256=stored.sha256,
        per_utterance=stored.utterances,
    )
