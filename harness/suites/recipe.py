"""A suite's recipe, as written in manifests/suites/ or by a user."""

import io
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Self

from pydantic import Field, PositiveInt, field_validator, model_validator
from ruamel.yaml import YAML

from harness.basics.bundled import SUITES
from harness.basics.paths import user_path
from harness.basics.yaml_file import read_yaml
from harness.contract.base import Record
from harness.contract.probes import Schedule, Training
from harness.corpora.datasets.dataset import Dataset, TypedColumns, declared_columns
from harness.corpora.datasets.describing import described
from harness.corpora.folders import existing_folder
from harness.errors import InputError, suggest
from harness.results.run import COST_SUITE
from harness.suites.amounts import Positive, Seed
from harness.suites.cross_validated import CrossValidated
from harness.suites.one_subset import OneSubset
from harness.tasks.benchmark import PAPER_TASKS, paper_task_of
from harness.tasks.kinds import KINDS, Probing

# What stands for a dataset's path in a run's copy of the recipe.
SUPPLIED_LATER = "(given with --dataset)"


class TrainingRecipe(Schedule):
    learning_rate: Positive
    sweep: list[Positive] = Field(min_length=1)

    def training(self, *, sweep: bool) -> Training:
        rates = sorted(set(self.sweep)) if sweep else [self.learning_rate]
        return Training(**self.model_dump(exclude={"learning_rate", "sweep"}), learning_rates=rates)


class Schedules(Record):
    asr: TrainingRecipe
    sid: TrainingRecipe
    se: TrainingRecipe
    ss: TrainingRecipe


class SubsetSize(Record):
    """`take` utterances of a split that must hold exactly `of`."""

    take: PositiveInt
    of: PositiveInt

    @model_validator(mode="after")
    def _fits(self) -> Self:
        if self.take > self.of:
            raise ValueError(f"cannot take {self.take} of {self.of}")
        return self


class Subsets(Record):
    seed: Seed
    train: SubsetSize
    dev: SubsetSize
    test: SubsetSize


class SpeakerSubsets(Record):
    seed: Seed
    speakers: PositiveInt
    train_per_speaker: PositiveInt
    dev: SubsetSize
    test: SubsetSize
    crop_samples: PositiveInt


class FourCorpora(Record):
    """The paper's data: a corpus for each task."""

    asr: Subsets
    sid: SpeakerSubsets
    se: Subsets
    ss: Subsets


class AddedTask(Record):
    """A task beside the suite's own: on a dataset, or on the suite's data for its kind."""

    # For a dataset, needed only if it has both labels and transcripts.
    kind: str | None = None
    # Relative to the recipe.
    dataset: str | None = None
    # The symbols to recognise are separated by spaces, as phones are.
    tokens: bool = False
    # As --column: a list of ROLE=NAME, or the names by role.
    column: list[str] | None = None
    # As --audio-root, and relative to the recipe.
    audio_root: str | None = None
    # By default, that of the paper's task of the same kind.
    training: TrainingRecipe | None = None

    def described(self, task: str) -> Dataset:
        root = Path(self.audio_root) if self.audio_root else None
        columns = declared_columns(self.column)
        return Dataset(Path(str(self.dataset)), task, self.kind, self.tokens, columns, root)

    @field_validator("column", mode="before")
    @classmethod
    def _as_pairs(cls, typed: object) -> object:
        if not isinstance(typed, str | list | dict):
            return typed
        try:
            return list(map(str, declared_columns(typed)))
        except InputError as error:
            raise ValueError(str(error)) from None

    @model_validator(mode="after")
    def _is_of_a_known_kind(self) -> Self:
        if self.kind is None and self.dataset is None:
            raise ValueError("give it a `dataset`, or a `kind` to use the suite's own data")
        if self.kind is not None and self.kind not in KINDS:
            raise ValueError(f"unknown kind '{self.kind}'. {suggest(self.kind, KINDS)}")
        if self.tokens and self.dataset is None:
            raise ValueError("`tokens` describes the transcripts of a `dataset`")
        if (self.column or self.audio_root) and self.dataset is None:
            raise ValueError("`column` and `audio_root` describe a `dataset`")
        return self


def _name_problem(task: str) -> str | None:
    if not re.fullmatch(r"[^\W_][\w.-]{0,39}", task):
        return f"'{task}' cannot name a task; use up to 40 letters, digits, '-' or '_'"
    if task.lower() in (*PAPER_TASKS, "score") or task.endswith(("_balanced", "_input")):
        return f"the name '{task}' would be mistaken for another; call the task, say, '{task}-1'"
    return None


class Recipe(Record):
    # A bundled suite, which supplies whatever this file leaves out.
    extends: str | None = Field(default=None, exclude=True)
    name: str
    # For the draws that have no seed of their own. --seed changes training, never the data.
    seed: Seed
    four_corpora: FourCorpora | None = None
    one_subset: OneSubset | None = None
    # The one design whose probes are linear, and so need no `training`.
    cross_validated: CrossValidated | None = None
    training: Schedules | None = None
    tasks: dict[str, AddedTask] = {}

    @property
    def probing(self) -> Probing:
        return "linear" if self.cross_validated else "trained"

    @property
    def task_names(self) -> list[str]:
        return [*(self.cross_validated.tasks if self.cross_validated else PAPER_TASKS), *self.tasks]

    def stand_in(self, task: str) -> str:
        """The paper's task whose data a task without a dataset gets."""
        return _paper_task(str(self.tasks[task].kind)) if task in self.tasks else task

    def is_proven(self, task: str) -> bool:
        """Whether its probe may decide a screening. A dataset's always may."""
        if task in self.tasks and self.tasks[task].dataset:
            return True
        return KINDS[PAPER_TASKS[self.stand_in(task)].kind].learners[self.probing].proven

    def training_of(self, task: str, kind: str, *, sweep: bool) -> Training | None:
        if self.training is None:
            return None
        own = self.tasks[task].training if task in self.tasks else None
        schedule: TrainingRecipe = own or getattr(self.training, _paper_task(kind))
        return schedule.training(sweep=sweep)

    @field_validator("tasks")
    @classmethod
    def _have_usable_names(cls, tasks: dict[str, AddedTask]) -> dict[str, AddedTask]:
        for problem in filter(None, map(_name_problem, tasks)):
            raise ValueError(problem)
        return tasks

    @field_validator("name")
    @classmethod
    def _fits_an_id(cls, name: str) -> str:
        if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9._-]{0,39}", name):
            raise ValueError("it goes into protocol ids; use up to 40 of A-Z, 0-9, '.', '_', '-'")
        if name.lower() == COST_SUITE:
            raise ValueError(f"'{COST_SUITE}' is the suite without probes; choose another name")
        return name

    @model_validator(mode="before")
    @classmethod
    def _inherit(cls, written: dict[str, object]) -> object:
        if "extends" not in written:
            return written
        name = str(written["extends"]).lower()
        if name not in bundled_suites():
            raise ValueError(f"cannot extend '{name}'. {suggest(name, bundled_suites())}")
        return _merged(load_suite(name).recipe.model_dump(), written)

    @model_validator(mode="after")
    def _has_one_design(self) -> Self:
        designs = (self.four_corpora, self.one_subset, self.cross_validated)
        if sum(design is not None for design in designs) != 1:
            raise ValueError(
                "a recipe needs just one of `four_corpora`, `one_subset` and `cross_validated`"
            )
        if self.probing == "trained" and self.training is None:
            raise ValueError("`training` is missing")
        schedules = [self.training, *(task.training for task in self.tasks.values())]
        if self.probing == "linear" and any(schedules):
            raise ValueError("linear probes have no `training`; remove it")
        return self


@dataclass(frozen=True)
class Suite:
    # The paths of its datasets are absolute.
    recipe: Recipe

    @cached_property
    def name(self) -> str:
        """A changed recipe never goes by a bundled suite's name. Added tasks change no other."""
        name, unchanged = self.recipe.name, self.recipe.model_dump(exclude={"tasks"})
        bundled = bundled_suites().get(name.lower())
        if bundled and read_yaml(bundled, Recipe).model_dump(exclude={"tasks"}) != unchanged:
            return f"modified-{name}"
        return name

    @property
    def text(self) -> str:
        """The whole recipe as YAML, with nothing left to inherit and no path of this machine."""
        hidden = {"dataset": SUPPLIED_LATER, "audio_root": None}
        recipe, stream = self._changed(dict.fromkeys(self.datasets, hidden)).recipe, io.StringIO()
        empty = set() if recipe.tasks else {"tasks"}
        YAML().dump(recipe.model_dump(mode="json", exclude_none=True, exclude=empty), stream)
        return stream.getvalue()

    @property
    def datasets(self) -> dict[str, Dataset]:
        return {n: task.described(n) for n, task in self.recipe.tasks.items() if task.dataset}

    def with_datasets(self, paths: Mapping[str, str | Path]) -> "Suite":
        """Each is a new task, or the data of the recipe's task of that name."""
        tasks = dict(self.recipe.tasks)
        for name, path in paths.items():
            if problem := _name_problem(name):
                raise InputError(f"--dataset: {problem}.")
            known = tasks.get(name, AddedTask(dataset=str(path)))
            tasks[name] = known.model_copy(update={"dataset": str(path)})
        return Suite(self.recipe.model_copy(update={"tasks": tasks}))

    def with_descriptions(
        self, tasks: Iterable[str], columns: TypedColumns, audio_root: str | Path | None
    ) -> "Suite":
        """With what --column and --audio-root say of the datasets of these tasks."""
        if not (columns or audio_root):
            return self
        datasets = [self.datasets[name] for name in tasks if name in self.datasets]
        root = existing_folder(Path(audio_root), "--audio-root") if audio_root else None
        return self._changed(
            {
                each.task: {
                    "column": list(map(str, each.columns)) or None,
                    "audio_root": each.audio_root and str(each.audio_root),
                }
                for each in described(datasets, declared_columns(columns), root)
            }
        )

    def _changed(self, changes: Mapping[str, Mapping[str, object]]) -> "Suite":
        tasks = {n: t.model_copy(update=changes.get(n)) for n, t in self.recipe.tasks.items()}
        return Suite(self.recipe.model_copy(update={"tasks": tasks}))

    def chosen_tasks(self, wanted: Iterable[str]) -> list[str]:
        """In the recipe's order. If none is named, all."""
        known = self.recipe.task_names
        folded = {name.casefold() for name in wanted}
        for name in sorted(folded - {name.casefold() for name in known}):
            raise InputError(f"Unknown task '{name}'.", suggest(name, known))
        return [name for name in known if not folded or name.casefold() in folded]


def _paper_task(kind: str) -> str:
    if task := paper_task_of(kind):
        return task
    raise InputError(
        f"The suite has no data or schedule for a task of the kind '{kind}'.",
        "Give the task a `dataset` and its own `training`.",
    )


def bundled_suites() -> dict[str, Path]:
    return {path.stem: path for path in sorted(SUITES.glob("*.yaml"))}


def load_suite(name_or_path: str) -> Suite:
    file = bundled_suites().get(name_or_path.lower(), user_path(name_or_path))
    if not file.is_file():
        raise InputError(
            f"'{name_or_path}' is neither a suite nor a recipe file.",
            suggest(name_or_path, [COST_SUITE, *bundled_suites()]),
        )
    recipe, folder = read_yaml(file, Recipe), file.absolute().parent
    written = {name: task.dataset for name, task in recipe.tasks.items() if task.dataset}
    suite = Suite(recipe).with_datasets({n: folder / user_path(p) for n, p in written.items()})
    roots = {name: task.audio_root for name, task in recipe.tasks.items() if task.audio_root}
    return suite._changed({n: {"audio_root": str(folder / user_path(p))} for n, p in roots.items()})


def _merged(base: object, changes: object) -> object:
    if isinstance(base, dict) and isinstance(changes, dict):
        return base | {key: _merged(base.get(key), value) for key, value in changes.items()}
    return changes
