"""A suite's recipe, as written in manifests/suites/ or by a user."""

import io
import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Annotated, Self

from pydantic import Field, FiniteFloat, PositiveInt, field_validator, model_validator
from ruamel.yaml import YAML

from harness.basics.bundled import SUITES
from harness.basics.paths import user_path
from harness.basics.yaml_file import read_yaml
from harness.contract.base import Record
from harness.contract.probes import Schedule, Training
from harness.errors import InputError, suggest
from harness.tasks.benchmark import PAPER_TASKS

Positive = Annotated[FiniteFloat, Field(gt=0)]
Decibels = Annotated[FiniteFloat, Field(ge=-100, le=100)]
Count = Annotated[int, Field(gt=0, le=1_000_000)]
Seed = Annotated[int, Field(ge=0, lt=2**32)]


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


class Draw(Record):
    """`take` utterances of a split that must hold exactly `of`."""

    take: PositiveInt
    of: PositiveInt

    @model_validator(mode="after")
    def _fits(self) -> Self:
        if self.take > self.of:
            raise ValueError(f"cannot take {self.take} of {self.of}")
        return self


class Draws(Record):
    seed: Seed
    train: Draw
    dev: Draw
    test: Draw


class SpeakerDraws(Record):
    seed: Seed
    speakers: PositiveInt
    train_per_speaker: PositiveInt
    dev: Draw
    test: Draw
    crop_samples: PositiveInt


class FourCorpora(Record):
    """The paper's data: a corpus for each task."""

    asr: Draws
    sid: SpeakerDraws
    se: Draws
    ss: Draws


class Sizes(Record):
    train: Count
    dev: Count
    test: Count


class OneSubset(Record):
    """All four tasks from one subset of LibriSpeech."""

    speakers: Sizes
    seconds_per_speaker: Positive
    shortest_seconds: Positive
    sid_held_out: float = Field(gt=0, lt=1)
    mixture_seconds: FiniteFloat = Field(ge=0.1)
    noisy_utterances: Sizes
    snr_db: list[Decibels] = Field(min_length=1)
    mixtures: Sizes
    source_level_db: tuple[Decibels, Decibels]


class Recipe(Record):
    # A bundled suite, which supplies whatever this file leaves out.
    extends: str | None = Field(default=None, exclude=True)
    name: str
    # For the draws that have no seed of their own. --seed changes training, never the data.
    seed: Seed
    four_corpora: FourCorpora | None = None
    one_subset: OneSubset | None = None
    training: Schedules

    @field_validator("name")
    @classmethod
    def _fits_an_id(cls, name: str) -> str:
        if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9._-]{0,39}", name):
            raise ValueError("it goes into protocol ids; use up to 40 of A-Z, 0-9, '.', '_', '-'")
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
        if (self.four_corpora is None) == (self.one_subset is None):
            raise ValueError("a recipe needs either `four_corpora` or `one_subset`, not both")
        return self


@dataclass(frozen=True)
class Suite:
    file: Path
    recipe: Recipe

    @cached_property
    def name(self) -> str:
        """A changed recipe never goes by a bundled suite's name."""
        name = self.recipe.name
        bundled = bundled_suites().get(name.lower())
        if bundled and read_yaml(bundled, Recipe).model_dump() != self.recipe.model_dump():
            return f"modified-{name}"
        return name

    @property
    def text(self) -> str:
        """The whole recipe as YAML, with nothing left to inherit."""
        stream = io.StringIO()
        YAML().dump(self.recipe.model_dump(mode="json", exclude_none=True), stream)
        return stream.getvalue()


def chosen_tasks(tasks: Iterable[str]) -> list[str]:
    wanted = set(tasks) or set(PAPER_TASKS)
    return [task for task in PAPER_TASKS if task in wanted]


def bundled_suites() -> dict[str, Path]:
    return {path.stem: path for path in sorted(SUITES.glob("*.yaml"))}


def load_suite(name_or_path: str) -> Suite:
    file = bundled_suites().get(name_or_path.lower(), user_path(name_or_path))
    if not file.is_file():
        raise InputError(
            f"'{name_or_path}' is neither a suite nor a recipe file.",
            suggest(name_or_path, ["cost", *bundled_suites()]),
        )
    return Suite(file.resolve(), read_yaml(file, Recipe))


def _merged(base: object, changes: object) -> object:
    if isinstance(base, dict) and isinstance(changes, dict):
        return base | {key: _merged(base.get(key), value) for key, value in changes.items()}
    return changes
