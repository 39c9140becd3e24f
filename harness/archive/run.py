"""A run in memory: its results, and the files that go with them."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Self, TypedDict

from harness.analysis.anchors import ANCHORS_FILE, anchors_of
from harness.archive.checksums import CHECKSUMS_FILE, listing_of
from harness.archive.run_folder import write_folder
from harness.archive.schema import SCHEMA_FILE, json_schema
from harness.basics.paths import user_path
from harness.errors import HarnessError
from harness.models.targets import read_manifest
from harness.models.zero_point import is_zero_point
from harness.report.render import render
from harness.results.quality import SCORE, Choice
from harness.results.run import RESULTS_FILE, ModelResult, Results
from harness.results.tasks import metric_key
from harness.tasks.metrics import METRICS

MANIFEST_FILE = "manifest.yaml"
SUITE_FILE = "suite.yaml"


def lock_name(family: str) -> str:
    return f"locks/{family}.lock"


def model_folder(model: ModelResult) -> str:
    return f"models/{model.folder}"


class Row(TypedDict):
    model: str
    # None for the model's cost and score.
    task: str | None
    metric: str
    value: float
    # The 95% interval, where there is one.
    low: float | None
    high: float | None
    # For a linear probe: the state that most folds chose, and its MACs on the task's own clips.
    state: int | None
    macs_per_clip: float | None
    # The models that cannot be told from this one.
    tied_with: list[str]
    # The task's choice, as in results.json, on its model's row for the deciding metric.
    choice: dict[str, Any] | None


@dataclass(eq=False)
class _Files(Mapping[str, bytes]):
    """Rendered when they are first read. A training loop wants only the figures."""

    results: Results
    sources: Mapping[str, bytes]

    @cached_property
    def _files(self) -> dict[str, bytes]:
        results = self.results
        texts = {**render(results, "html", "md"), SCHEMA_FILE: json_schema()}
        texts[RESULTS_FILE] = results.model_dump_json(indent=1, by_alias=True) + "\n"
        if results.ranking and results.ranking.anchors:
            texts[ANCHORS_FILE] = anchors_of(results).model_dump_json(indent=1) + "\n"
        files = {**self.sources, **{name: text.encode() for name, text in texts.items()}}
        return files | {CHECKSUMS_FILE: listing_of(files)}

    def __getitem__(self, name: str) -> bytes:
        return self._files[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._files)

    def __len__(self) -> int:
        return len(self._files)


@dataclass(frozen=True, repr=False)
class Run:
    results: Results
    # By path inside the run folder.
    files: Mapping[str, bytes]
    # By the name of the model that failed. A run that was loaded has only their text, in `results`.
    errors: Mapping[str, HarnessError] = field(default_factory=dict)
    # Where it was saved, if it was.
    folder: Path | None = None
    archive: Path | None = None
    # By task: the folder that `export` wrote, or why it could not.
    exports: Mapping[str, Path | HarnessError] = field(default_factory=dict)
    # Of a screening: the run in which its finalists met other probes.
    finalists: "Run | None" = None

    @classmethod
    def of(cls, results: Results, sources: Mapping[str, bytes]) -> Self:
        """`sources` are the files that do not follow from the results."""
        return cls(results, _Files(results, sources))

    @property
    def choice(self) -> Mapping[str, Choice]:
        """For each task with linear probes, the cheapest model and state tied with the best."""
        return self.results.choice

    def rows(self) -> list[Row]:
        """One number a row: each task's metrics, the best model first; then cost and score."""
        models, rows = self.results.models, []
        for task, record in self.results.tasks.items():
            for metric in record.metrics:
                values = [
                    (m, m.tasks[task][metric]) for m in models if metric in m.tasks.get(task, {})
                ]
                values.sort(key=lambda pair: -METRICS[metric].direction * pair[1])
                rows += [self._row(model, task, metric, value) for model, value in values]
        for model in models:
            cost = model.cost.model_dump(include={"params", "upstream_macs"}) if model.cost else {}
            overall = cost | ({} if model.score is None else {SCORE: model.score})
            rows += [self._row(model, None, metric, value) for metric, value in overall.items()]
        return rows

    def _row(self, model: ModelResult, task: str | None, metric: str, value: float) -> Row:
        standings = self.results.ranking.standings if self.results.ranking else {}
        table = standings.get(metric_key(task, metric) if task else metric, [])
        standing = next((each for each in table if each.model == model.name), None)
        layers, choice = model.layers.get(task or ""), self.choice.get(task or "")
        is_chosen = choice and (choice.model, choice.metric) == (model.name, metric)
        return Row(
            model=model.name,
            task=task,
            metric=metric,
            value=value,
            low=standing.interval.low if standing else None,
            high=standing.interval.high if standing else None,
            state=layers.chosen if layers else None,
            macs_per_clip=layers.macs_per_clip[layers.chosen]
            if layers and layers.macs_per_clip
            else None,
            tied_with=list(standing.tied_with) if standing else [],
            choice=choice.model_dump() if choice and is_chosen else None,
        )

    def save(self, path: str | Path) -> Path:
        """Into a new or empty folder or, if the name ends in .zip, a new archive."""
        path = user_path(path)
        if path.suffix.lower() != ".zip":
            write_folder(path, self.files)
            return path
        from harness.archive.bag import pack

        with TemporaryDirectory(prefix="minisuperb-run-") as scratch:
            return pack(self.save(Path(scratch, "run")), path, {})

    def comparable(self) -> Results:
        """Schema 1 took a manifest's word for being FBANK, so there its content is looked at."""
        if self.results.schema_version > 1:
            return self.results
        with TemporaryDirectory(prefix="minisuperb-run-") as scratch:
            folder = self.save(Path(scratch, "run"))
            models = [
                model.model_copy(update={"zero_point": is_zero_point(read_manifest(file).manifest)})
                if model.zero_point
                and (file := folder / model_folder(model) / MANIFEST_FILE).exists()
                else model
                for model in self.results.models
            ]
        return self.results.model_copy(update={"models": models})

    def __repr__(self) -> str:
        models = ", ".join(f"{model.name} ({model.status})" for model in self.results.models)
        return f"<Run of suite {self.results.settings.suite}: {models}>"
