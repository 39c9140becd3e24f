"""What changed between two runs in hardware, software and inputs."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from harness.basics.hashing import value_digest
from harness.results.run import Environment, ModelResult, Results

ChangeKind = Literal["hardware", "software", "input"]
Fact = tuple[ChangeKind, str]

SOFTWARE = {"runtime", "os", "python", "cuda", "lock_sha256", "image_id", "base_digest"}


@dataclass(frozen=True)
class Change:
    kind: ChangeKind
    what: str
    # None where that run has no such thing.
    original: str | None
    again: str | None
    models: list[str]


def changes(original: Results, again: Results) -> list[Change]:
    """Each change once, with the models that it touches."""
    touched: dict[tuple[ChangeKind, str, str | None, str | None], list[str]] = defaultdict(list)
    later = {model.name: model for model in again.models}
    for first in original.models:
        if (second := later.get(first.name)) is None:
            continue
        # A job that ran only once has nothing to be compared with.
        labels = {job.label for job in first.jobs} & {job.label for job in second.jobs}
        before, after = _facts(original, first, labels), _facts(again, second, labels)
        for kind, what in before | after:
            old, new = before.get((kind, what)), after.get((kind, what))
            if old != new:
                touched[kind, what, old, new].append(first.name)
    return [Change(*change, models) for change, models in touched.items()]


def _facts(results: Results, model: ModelResult, labels: set[str]) -> dict[Fact, str]:
    """Jobs can run on different machines, so a fact lists every value that any of them saw."""
    recordings = [utterance.sha256 for utterance in results.utterance_set.utterances]
    pairs: list[tuple[Fact, object]] = [
        (("software", "harness"), results.harness_version),
        (("software", "tasks in bfloat16"), ", ".join(model.bfloat16_tasks) or None),
        (("input", "recordings"), value_digest(recordings) if any(recordings) else None),
    ]
    pairs += ((("input", name), digest) for name, digest in model.inputs.items())
    for job in model.jobs:
        if job.label in labels:
            pairs += _environment_facts(job.environment)
    values: dict[Fact, set[str]] = defaultdict(set)
    for fact, value in pairs:
        if value is not None:
            values[fact].add(str(value))
    return {fact: " / ".join(sorted(seen)) for fact, seen in values.items()}


def _environment_facts(environment: Environment) -> Iterator[tuple[Fact, object]]:
    hardware = environment.hardware.model_dump(exclude={"gpu"}) | {"device": environment.device}
    if gpu := environment.hardware.gpu:
        hardware |= {"gpu": gpu.name, "driver": gpu.driver}
    for name, value in hardware.items():
        yield ("hardware", name), value
    for name, value in (environment.model_dump(include=SOFTWARE) | environment.packages).items():
        yield ("software", f"{environment.family}: {name}"), value
