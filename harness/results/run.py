"""results.json as a whole."""

from datetime import datetime
from typing import Literal, Self

from pydantic import Field, model_validator

from harness.contract.audio import Length
from harness.contract.base import Record
from harness.contract.environment import WorkerEnvironment
from harness.contract.features import UtteranceFeatures
from harness.contract.probes import Output
from harness.results.cost import Cost, Published
from harness.results.quality import (
    Choice,
    EvaluationCost,
    Layers,
    LinearProbe,
    Ranking,
    Subgroup,
    TrainedProbe,
)
from harness.results.tasks import TaskRecord, schema_1_task
from harness.tasks.benchmark import PAPER_TASKS

RESULTS_FILE = "results.json"
# The suite that has no probes.
COST_SUITE = "cost"
# Of a module that was counted in the process of whoever built it.
LIVE_RUNTIME = "live"
# Raise this when intervals, ranks, ties or the choice of anchors would come out otherwise.
ANALYSIS_REVISION = 3


class Build(Record):
    """The software that a job was given, as the host knows it."""

    runtime: str
    family: str
    # A hash of the environment's inputs. An image's id changes with each rebuild; this does not.
    environment_id: str
    # None in the `current` runtime, which is not pinned.
    lock_sha256: str | None
    # None where there was no choice: the lock was installed as it stands.
    variant: Literal["cuda", "cpu"] | None = None
    image_id: str | None = None
    base_image: str | None = None
    base_digest: str | None = None
    # True for a container that could not be cut off from the network.
    host_network: bool = False


class Environment(WorkerEnvironment, Build):
    pass


class JobRecord(Record):
    # "profile", "extract", "extract-asr", "probe-asr", ...
    label: str
    key: str
    reused: bool
    environment: Environment


class FeatureSummary(Record):
    layers: int
    width: int
    stride: int
    utterances: int
    sha256: str
    per_utterance: list[UtteranceFeatures]


class Skipped(Record):
    stage: str
    cause: str
    remedy: str


class Screening(Record):
    step: int | None
    # Effective rank (RankMe) of each layer. Advisory.
    effective_rank: list[float] | None
    # 1 is best. None for a checkpoint that was dropped.
    position: int | None
    dropped: str | None


class ModelResult(Record):
    name: str
    # The model's folder inside the run folder, with its manifest, adapter and logs.
    folder: str
    status: Literal["ok", "failed"]
    error: str | None = None
    skipped: list[Skipped] = []
    # Declared by its manifest, or found on loading it.
    random_weights: bool = False
    # What loading it showed: a setting that was overridden or assumed, tensors that were left out.
    remarks: list[str] = []
    # If it was cut to its first blocks: how many, and the name of the whole model.
    depth: int | None = None
    cut_from: str | None = None
    # Run on each clip's own frames, where the model as published pads it to a window.
    unpadded: bool = False
    # Whether this is FBANK, which the score puts at 0.
    zero_point: bool = False
    # Checkpoint and adapter files by name, with their SHA-256.
    inputs: dict[str, str] = {}
    cost: Cost | None = None
    published: Published | None = None
    features: FeatureSummary | None = None
    tasks: dict[str, dict[str, float]] = {}
    layers: dict[str, Layers] = {}
    # The tasks on which it is not clearly better than an answer that takes no listening.
    learned_nothing: list[str] = []
    # Those that tested too few speakers or groups to show that it is, or that it is not.
    too_few_to_tell: list[str] = []
    # With --by: by task, then by that column's value.
    subgroups: dict[str, dict[str, Subgroup]] = {}
    # For the user's own classes: by task, true class and answer, the utterances of all seeds.
    confusions: dict[str, dict[str, dict[str, int]]] = {}
    probes: dict[str, TrainedProbe] = {}
    linear_probes: dict[str, LinearProbe] = {}
    evaluation_cost: EvaluationCost | None = None
    score: float | None = None
    screening: Screening | None = None
    # That of the profiling job. Each job's own is under `jobs`.
    environment: Environment | None = None
    jobs: list[JobRecord] = []

    def probe(self, task: str) -> TrainedProbe | LinearProbe | None:
        return self.probes.get(task) or self.linear_probes.get(task)

    def not_shown_to_learn(self, task: str) -> bool:
        return task in self.learned_nothing or task in self.too_few_to_tell

    @property
    def bfloat16_tasks(self) -> list[str]:
        return [task for task, each in self.linear_probes.items() if each.precision == "bfloat16"]

    def outputs(self, task: str) -> list[list[Output]]:
        """What each seed made of the test utterances."""
        if task in self.linear_probes:
            return [self.linear_probes[task].outputs]
        return [trial.outputs for trial in self.probes[task].trials if trial.outputs]


class ProfiledUtterance(Length):
    # Of the recording's file. None if only its length was used.
    sha256: str | None = None
    # For example "resampled from 44100 Hz", "mixed down from 2 channels".
    conversions: list[str] = []


class UtteranceSet(Record):
    # "superb-32", or "own-" and a hash of the lengths. Only equal ids can be compared.
    id: str
    utterances: list[ProfiledUtterance]

    @property
    def lengths(self) -> list[Length]:
        return [Length(id=u.id, samples=u.samples, bucket=u.bucket) for u in self.utterances]


class Settings(Record):
    """The choices that shape a run's figures; enough, with its manifests, to run it again."""

    suite: str = COST_SUITE
    # Whether the profiled utterances' features are extracted, as `harness run` does.
    extract: bool = True
    latency: bool = False
    tasks: list[str] = []
    seed: int = 1337
    seeds: int = 1
    # Sweep each probe's learning rate over the suite's grid.
    sweep: bool = False
    fraction: float = 1.0
    # A model competes with the states that cost at most this on a task's mean tested clip.
    max_macs: int | None = None
    tf32: bool = False
    tuned_kernels: bool = True
    # Whether features for linear probes may be extracted in it. Each probe records if they were.
    bfloat16: bool = False
    # Whether the run holds the transcripts, speakers and file names of the user's datasets.
    include_private: bool = False


class Results(Record):
    schema_version: Literal[1, 2, 3] = Field(default=3, alias="schema")
    harness_version: str
    # Schema 1 had no other.
    analysis_revision: int = 1
    # A hash of the code that rendered the reports. `verify` renders them again if it has that code.
    report_edition: str
    created: datetime
    # With paths cut down to their last part.
    command: list[str]
    settings: Settings
    utterance_set: UtteranceSet
    # The suite's protocol id with a hash of its recipe and data; None without probes.
    protocol: str | None = None
    # Of the run's copy of the recipe.
    recipe_sha256: str | None = None
    tasks: dict[str, TaskRecord] = {}
    models: list[ModelResult]
    ranking: Ranking | None = None
    # By task, for linear probes.
    choice: dict[str, Choice] = {}

    @model_validator(mode="after")
    def _migrate(self) -> Self:
        if self.schema_version == 1 and not self.tasks:
            probed = {task for model in self.models for task in model.probes}
            self.tasks.update({task: schema_1_task(task) for task in PAPER_TASKS if task in probed})
        return self
