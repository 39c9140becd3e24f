"""Made-up datasets, through the real splitter, the real linear probe and the real analysis."""

from functools import cache

import numpy as np

from harness.analysis.derive import derive
from harness.contract.linear import Fold
from harness.contract.probes import Example
from harness.results.quality import LinearProbe
from harness.results.run import ModelResult
from harness.results.tasks import OWN_DATA, Source, TaskRecord
from harness.suites.own.folds import Splitter
from harness.suites.own.units import Units
from harness.tasks.kinds import KINDS
from tests.linear.problems import SILENCE, linear_job, run
from tests.probes.problems import Clip
from tests.samples import sample_results

BONDS = ("speaker", "recording", "group")


def probed(folder, labels, groups, features, bond="speaker", kind="classification"):
    """A derived run of the task "t". `features` holds each model's [states, clips, width]."""
    labels = list(map(str, labels))
    classes = labels if kind == "classification" else [""] * len(labels)
    units = Units.of(classes, {bond: list(map(str, groups))})
    folds = Splitter(classes, units, 0).cross_validated(list(range(len(labels))))
    examples = [
        Example(id=f"u{at}", label=label, group=group)
        for at, (label, group) in enumerate(zip(labels, units.names, strict=True))
    ]
    results = {}
    for name, states in features.items():
        clips = [Clip(states[:, at, None], SILENCE) for at in range(len(labels))]
        parts = [Fold(**fold) for fold in folds]
        job = linear_job(folder / name, kind, clips, folds=parts, form="pooled")
        results[name] = run(job.model_copy(update={"examples": examples}))
    record = own_task(
        {example.id: example.group for example in examples},
        [{split: len(part) for split, part in fold.items()} for fold in folds],
        kind,
        confounded=[f"u{at}" for at in units.confounded(labels, folds) if classes[at]],
    )
    return derived(record, results)


def own_task(groups, sizes, kind="classification", metrics=None, **fields):
    metrics = list(metrics or KINDS[kind].learners["linear"].metrics)
    return TaskRecord(
        kind=kind,
        probing="linear",
        metrics=metrics,
        scored=metrics[:1],
        sources=[Source(corpus=OWN_DATA)],
        sizes=sizes,
        groups=groups,
        **fields,
    )


def derived(record, results):
    """Each state of a model costs 10 MACs a clip more than the last, and each model 1 more."""
    models = []
    for index, (name, result) in enumerate(results.items()):
        clips = len(result.outputs)
        probe = LinearProbe(
            **dict(result),
            extraction=name,
            extracted_utterances=sum(record.sizes[0].values()),
            protocol="made-up",
            state_macs=[clips * (10 * state + index + 1) for state in range(len(result.states))],
        )
        models.append(ModelResult(name=name, folder=name, status="ok", linear_probes={"t": probe}))
    return derive(_empty_run().model_copy(update={"tasks": {"t": record}, "models": models}))


@cache
def _empty_run():
    return sample_results(1, probes=False)


def with_random_labels(folder, seed, models=3, kind="classification"):
    """The run and its chance. Groups lie far apart, in few dimensions or many, and some in twos."""
    random = np.random.default_rng(seed)
    count = round(np.exp(random.uniform(np.log(4), np.log(40))))
    groups = np.arange(count).repeat(random.integers(4, random.choice([7, 16]), count))
    classes = random.choice([2, 2, 3, 4])
    labels = np.zeros(1)
    while len(set(labels)) < 2 or min(np.unique(labels, return_counts=True)[1]) < 4:
        labels = random.choice(
            [
                random.permutation(np.arange(count) % min(classes, count // 2))[groups],
                random.integers(classes, size=count)[groups],
                random.integers(classes, size=(count, 2))[groups, np.arange(len(groups)) % 2],
                random.integers(classes, size=len(groups)),
            ],
            p=[0.4, 0.3, 0.15, 0.15],
        )
    if kind == "regression":
        labels = random.lognormal(0, random.choice([0.1, 1]), count)[groups]
    voices = np.arange(count) // random.choice([1, 2])

    def features():
        shape = random.integers(1, 4), count, random.choice([2, 6, 32])
        centres = random.normal(size=shape)[:, voices] + 0.3 * random.normal(size=shape)
        halves = 0.3 * random.normal(size=(2, *shape))[np.arange(len(groups)) % 2, :, groups]
        states = centres[:, groups] + halves.swapaxes(0, 1)
        return states + 0.2 * random.normal(size=states.shape)

    each = {f"model-{index}": features() for index in range(models)}
    return probed(folder, labels, groups, each, BONDS[seed % 3], kind), 100 / len(set(labels))


def claims_something(results):
    tables = results.ranking.standings.values()
    return bool(
        any(not model.not_shown_to_learn("t") for model in results.models)
        or any(standing.rank > 1 for table in tables for standing in table)
        or results.choice
    )


def holds(results, chance):
    """For each model."""
    intervals = (each.interval for each in results.ranking.standings["t_balanced_accuracy"])
    return [each.low - 1e-9 <= chance <= each.high + 1e-9 for each in intervals]
