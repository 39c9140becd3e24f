"""One task's test: every model's metrics on it, with their errors."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from harness.analysis.uncertainty import Estimate, Floats, Jackknife
from harness.contract.probes import Output
from harness.errors import HarnessError
from harness.results.quality import Layers, LinearProbe
from harness.results.run import ModelResult, Results
from harness.results.tasks import TaskRecord
from harness.tasks.kinds import KINDS
from harness.tasks.metrics import METRICS


class TaskEstimates:
    def __init__(
        self, task: str, record: TaskRecord, jackknife: Jackknife, models: list[ModelResult]
    ) -> None:
        self._task, self._record, self._jackknife = task, record, jackknife
        self._models = models

    @cached_property
    def estimates(self) -> dict[str, dict[str, Estimate]]:
        """By model, then by metric. A metric that no utterance supports is left out."""
        return {model.name: self._estimates(model.outputs(self._task)) for model in self._models}

    def learned_nothing(self, model: ModelResult) -> bool:
        """Whether on no metric it is clearly better than an answer that takes no listening."""
        if linear := model.linear_probes.get(self._task):
            floors = {self._record.metrics[0]: self._with_shares(linear, linear.featureless)}
        else:
            unheard = KINDS[self._record.kind].unheard
            assert unheard
            floors = self._estimates([unheard(model.outputs(self._task)[0])])
        own = self.estimates[model.name]
        return not any(
            own[name].as_trained.beats(floors[name].as_trained, METRICS[name].direction)
            for name in self._record.ranked
            if name in own and name in floors
        )

    def layers(self, linear: LinearProbe) -> Layers:
        metric = METRICS[self._record.metrics[0]]
        estimates = [self._with_shares(linear, state.shares) for state in linear.states]
        return Layers(
            metric=metric.name,
            test=[each.value for each in estimates],
            intervals=[each.interval(metric.bounds) for each in estimates],
            chosen=max(sorted(linear.chosen), key=linear.chosen.count),
        )

    def _estimates(self, seeds: Sequence[Sequence[Output]]) -> dict[str, Estimate]:
        found = {}
        for name in self._record.metrics:
            shares = np.array([METRICS[name].measure(outputs) for outputs in seeds], float)
            if shares[..., -1].any(axis=1).all():
                found[name] = self._estimate(name, shares)
        return found

    def _with_shares(self, linear: LinearProbe, numerators: list[float]) -> Estimate:
        name = self._record.metrics[0]
        shares = np.array([METRICS[name].measure(linear.outputs)], float)
        shares[0, :, 0] = numerators
        return self._estimate(name, shares)

    def _estimate(self, name: str, shares: Floats) -> Estimate:
        noise = METRICS[name].training_noise if self._record.probing == "trained" else 0
        return self._jackknife.estimate(METRICS[name], shares, self._task, noise)


def estimates_by_task(results: Results) -> dict[str, TaskEstimates]:
    """By task, for those that some model finished."""
    probed = {task: [m for m in results.models if m.probe(task)] for task in results.tasks}
    heard = {
        task: _speakers(task, results.tasks[task], _common_utterances(task, models))
        for task, models in probed.items()
        if models
    }
    # Tasks that share speakers share their errors too, which matters to the score.
    everyone = sorted({name for each in heard.values() for names in each for name in names})
    positions = {name: position for position, name in enumerate(everyone)}
    return {
        task: TaskEstimates(
            task,
            results.tasks[task],
            Jackknife([[positions[name] for name in names] for names in each], len(everyone)),
            probed[task],
        )
        for task, each in heard.items()
    }


def _speakers(task: str, record: TaskRecord, utterances: list[str]) -> list[list[str]]:
    """Where speakers are unknown, or one is heard throughout, each utterance counts as one."""
    alone = [[f"{task} utterance {name}"] for name in utterances]
    source = task if record.is_own else record.sources[0].corpus if record.sources else ""
    heard = [
        sorted({f"{source} speaker {speaker}" for speaker in record.speakers.get(name, [])}) or own
        for name, own in zip(utterances, alone, strict=True)
    ]
    return alone if set(heard[0]).intersection(*heard) else heard


def _common_utterances(task: str, models: list[ModelResult]) -> list[str]:
    """Pairing is sound only if the models, and their seeds, sat the same test."""
    papers = {
        (probe.protocol, tuple((output.id, output.reference) for output in outputs)): model.name
        for model in models
        if (probe := model.probe(task))
        for outputs in model.outputs(task) or [[]]
    }
    (_, utterances), *others = papers
    if others or not utterances:
        raise HarnessError(
            f"The probes of {' and '.join(list(papers.values())[:2])} did not sit the same {task} "
            "test, so they cannot be ranked together."
        )
    return [name for name, _ in utterances]
