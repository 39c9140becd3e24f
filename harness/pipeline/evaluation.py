"""One model's way through the stages: profile, extract, probe."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypedDict

from harness.contract.audio import Length
from harness.contract.base import LOG_FILE, Device, Job
from harness.contract.cost import ProfileJob, ProfileResult
from harness.contract.features import ExtractJob, ExtractResult
from harness.environments.families import Family
from harness.errors import HarnessError, UnreachableError, explained
from harness.jobs.execute import Executor, Finished
from harness.models.model import SUPPLY_CHECKPOINT, Model
from harness.pipeline.plan import Plan
from harness.results.quality import Probe
from harness.results.run import Features, JobRecord, Screening, Skipped


@dataclass
class Evaluation:
    """What is known of a model so far. A failure keeps what came before it."""

    model: Model
    profile: ProfileResult | None = None
    features: Features | None = None
    probes: dict[str, Probe] = field(default_factory=dict)
    screening: Screening | None = None
    skipped: list[Skipped] = field(default_factory=list)
    jobs: list[JobRecord] = field(default_factory=list)
    logs: dict[str, str] = field(default_factory=dict)
    error: HarnessError | None = None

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
        if missing and plan.strict:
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


class JobSettings(TypedDict):
    device: Device
    tf32: bool
    seed: int


def job_settings(plan: Plan, executor: Executor) -> JobSettings:
    return {"device": executor.device, "tf32": plan.settings.tf32, "seed": plan.settings.seed}


def profile(evaluation: Evaluation, plan: Plan, executor: Executor) -> None:
    model, settings = evaluation.model, plan.settings
    job = ProfileJob(
        model=model.spec,
        lengths=[
            Length(id=u.id, samples=u.samples, bucket=u.bucket) for u in plan.utterances.utterances
        ],
        audio=plan.audio,
        seed=settings.seed,
        latency=settings.latency,
        # Counts are the same on every device.
        device=executor.device if settings.latency else "cpu",
        tf32=settings.tf32 and settings.latency,
    )
    if settings.latency:  # A stored time may be another machine's.
        executor = executor.forced()
    evaluation.profile = evaluation.run(executor, job, model.family, "profile").result(
        ProfileResult
    )


def extract(evaluation: Evaluation, plan: Plan, executor: Executor) -> None:
    # The probes' own extraction may well run without these recordings.
    stage = "extraction" if plan.suite is None else "extraction of the profiled utterances"
    if not evaluation.can_run(stage, plan, plan.why_no_audio):
        return
    assert plan.audio is not None
    model = evaluation.model
    job = ExtractJob(model=model.spec, audio=plan.audio, form="raw", **job_settings(plan, executor))
    stored = evaluation.run(executor, job, model.family, "extract").result(ExtractResult)
    evaluation.features = Features(
        layers=stored.layers,
        width=stored.width,
        stride=stored.stride,
        utterances=len(stored.utterances),
        sha256=stored.sha256,
        per_utterance=stored.utterances,
    )
