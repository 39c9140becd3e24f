"""One task's test: every model's metrics on it, with their errors."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from harness.analysis.learning import Figure, Learning, LearningTest
from harness.analysis.uncertainty import Estimate, Floats, Jackknife
from harness.analysis.units import SampleSize, UnitNames, jackknives, least_margin, units_of
from harness.contract.probes import Output
from harness.errors import HarnessError
from harness.results.quality import Layers, Subgroup
from harness.results.run import ModelResult, Results
from harness.results.tasks import TaskRecord
from harness.tasks.kinds import KINDS
from harness.tasks.metrics import METRICS, Metric


class TaskEstimates:
    def __init__(
        self,
        task: str,
        record: TaskRecord,
        models: list[ModelResult],
        units: list[UnitNames],
        jackknife: Jackknife,
    ) -> None:
        self.task, self.record, self.models = task, record, models
        self.metric = METRICS[record.metrics[0]]
        self._units, self._jackknife = units, jackknife
        self._tested = models[0].outputs(task)[0]
        confounded = set(record.confounded)
        self._confounded = np.array([each.id in confounded for each in self._tested])
        self._figures = {model.name: self._model_figures(model) for model in models}

    @cached_property
    def size(self) -> SampleSize:
        return SampleSize.of(self.record, self._tested, self._units, self._weights)

    @cached_property
    def learning(self) -> dict[str, Learning]:
        """Whether each model is clearly better than an answer that takes no listening."""
        if self.record.is_own:
            return self._test.verdicts(self._figures)

        def beats_chance(figure: Figure) -> bool:
            own, chance = figure.measured.as_trained, figure.chance
            return bool(chance and own.beats(chance.as_trained, figure.metric.direction))

        return {
            model: "learned" if any(map(beats_chance, figures)) else "nothing"
            for model, figures in self._figures.items()
        }

    @cached_property
    def estimates(self) -> dict[str, dict[str, Estimate]]:
        """By model, then by metric. A metric that no utterance supports is left out."""
        return {
            model: {each.metric.name: self._hedged(model, each) for each in figures}
            for model, figures in self._figures.items()
        }

    @cached_property
    def states(self) -> dict[str, list[Estimate]]:
        """By model with a linear probe, the deciding metric on each state."""
        found = {}
        for model in self.models:
            if linear := model.linear_probes.get(self.task):
                chance = self._chance(model)[self.metric.name]
                shares = (self._with_weights(state.shares) for state in linear.states)
                figures = (self._figure(self.metric, each, chance) for each in shares)
                found[model.name] = [self._hedged(model.name, each) for each in figures]
        return found

    def layers(self, model: ModelResult) -> Layers:
        linear, states = model.linear_probes[self.task], self.states[model.name]
        clips = linear.costed_clips or len(linear.outputs)
        return Layers(
            metric=self.metric.name,
            test=[each.value for each in states],
            intervals=[each.interval(self.metric.bounds) for each in states],
            chosen=max(sorted(linear.chosen), key=linear.chosen.count),
            macs_per_clip=[total / clips for total in linear.state_macs],
        )

    def subgroups(self, model: ModelResult) -> dict[str, Subgroup]:
        """The deciding metric for each value of --by, as if nothing else had been tested."""
        found, seeds = {}, model.outputs(self.task)
        for value, (members, jackknife) in self._subgroups.items():
            own = [[outputs[at] for at in members] for outputs in seeds]
            if (shares := _shares(self.metric, own)) is not None:
                estimate = self._estimate(self.metric, shares, jackknife)
                least = least_margin(self.metric, len(members))
                interval = estimate.at_least(least).interval(self.metric.bounds)
                found[value] = Subgroup(
                    utterances=len(members),
                    value=estimate.value,
                    interval=interval if estimate.units > 1 else None,
                )
        return found

    @cached_property
    def _subgroups(self) -> dict[str, tuple[list[int], Jackknife]]:
        members = defaultdict(list)
        for at, output in enumerate(self._tested):
            if output.id in self.record.subgroups:
                members[self.record.subgroups[output.id]].append(at)

        def jackknife(own: list[int]) -> Jackknife:
            names = [self._tested[at].id for at in own]
            return jackknives([units_of(self.task, self.record, names)])[0]

        return {value: (own, jackknife(own)) for value, own in sorted(members.items())}

    @cached_property
    def _test(self) -> LearningTest:
        return LearningTest(self.size, len(self.record.sizes) > 1, bool(self.record.confounded))

    def _hedged(self, model: str, figure: Figure) -> Estimate:
        if not self.record.is_own:  # A suite's labels can be learned, and its speakers are many.
            return figure.measured
        return self._test.hedged(figure, model_learned=self.learning[model] == "learned")

    def _model_figures(self, model: ModelResult) -> list[Figure]:
        chance, seeds = self._chance(model), model.outputs(self.task)
        return [
            self._figure(METRICS[name], shares, chance.get(name))
            for name in self.record.metrics
            if (shares := _shares(METRICS[name], seeds)) is not None
        ]

    def _chance(self, model: ModelResult) -> dict[str, Floats | None]:
        linear, unheard = model.linear_probes.get(self.task), KINDS[self.record.kind].unheard
        # Without features, a probe may name a class that is never tested, and do worse than chance.
        if linear and self.metric.name != "balanced_accuracy":
            return {self.metric.name: self._with_weights(linear.featureless)}
        assert unheard
        answers = [unheard(model.outputs(self.task)[0])]
        names = [self.metric.name] if linear else self.record.ranked
        return {name: _shares(METRICS[name], answers) for name in names}

    def _figure(self, metric: Metric, shares: Floats, chance: Floats | None) -> Figure:
        measured = earned = self._estimate(metric, shares)
        # A probe that had never heard their class would get confounded utterances wrong.
        unearned = shares[..., 1:] * [100 - metric.best, 1] if metric.counts_answers else chance
        if self._confounded.any() and unearned is not None:
            earned = self._estimate(metric, np.where(self._confounded[:, None], unearned, shares))
        floor = None if chance is None else self._estimate(metric, chance)
        return Figure(metric, measured, floor, earned)

    @cached_property
    def _weights(self) -> Floats:
        return np.array([share[-1] for share in self.metric.measure(self._tested)], float)

    def _with_weights(self, numerators: list[float]) -> Floats:
        return np.stack([numerators, self._weights], axis=-1)[None]

    def _estimate(
        self, metric: Metric, shares: Floats, jackknife: Jackknife | None = None
    ) -> Estimate:
        noise = metric.training_noise if self.record.probing == "trained" else 0
        return (jackknife or self._jackknife).estimate(metric, shares, self.task, noise)


def estimates_by_task(results: Results) -> dict[str, TaskEstimates]:
    """By task, for those that some model finished."""
    probed = {task: [m for m in results.models if m.probe(task)] for task in results.tasks}
    units = {
        task: units_of(task, results.tasks[task], _common_utterances(task, models))
        for task, models in probed.items()
        if models
    }
    return {
        task: TaskEstimates(task, results.tasks[task], probed[task], units[task], jackknife)
        for task, jackknife in zip(units, jackknives(list(units.values())), strict=True)
    }


def _shares(metric: Metric, seeds: Sequence[Sequence[Output]]) -> Floats | None:
    """[seeds, utterances, sums], or None if no utterance supports the metric."""
    shares = np.array([metric.measure(outputs) for outputs in seeds], float)
    return shares if shares[..., -1].any(axis=1).all() else None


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
