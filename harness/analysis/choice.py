"""For each task, the cheapest model and state that dev cannot tell from the best."""

from dataclasses import dataclass
from statistics import fmean

import numpy as np

from harness.analysis.estimates import TaskEstimates, estimates_by_task
from harness.analysis.learning import Learning
from harness.analysis.uncertainty import CONFIDENCE, TAIL, Estimate, Jackknife
from harness.analysis.units import least_margin
from harness.results.quality import Choice, LinearProbe
from harness.results.run import ModelResult, Results

# A small dev set tells nothing apart, so a tie is not enough. As shares of the best's lead over no
# features: how far behind a state may be on dev, and how far the end of that interval may be.
_MOST_BEHIND = 0.05
_MOST_DOUBT = 0.2


@dataclass(frozen=True)
class _Candidate:
    model: ModelResult
    probe: LinearProbe
    state: int
    dev: Estimate


def provisional_choice(results: Results, task: str) -> Choice | None:
    """For whoever wants a model though too few were tested to tell. No run records it."""
    test = estimates_by_task(results).get(task)
    return choose(test, results.settings.max_macs, "too few to tell") if test else None


def choose(test: TaskEstimates, budget: int | None, among: Learning = "learned") -> Choice | None:
    """Test figures say which models learned, and how much worse the choice may be; no more."""
    trained = [m for m in test.models if not m.random_weights and _is_within(budget, test, m)]
    candidates = [
        _Candidate(model, probe, state, _on_dev(test, probe, each.dev_shares))
        for model in trained
        if test.learning[model.name] == among
        and (probe := model.linear_probes.get(test.task))
        and probe.state_macs
        and probe.dev_weights
        for state, each in enumerate(probe.states)
    ]
    if not candidates:
        return None

    def merit(each: _Candidate) -> tuple[float, float, int, str]:
        loss = fmean(each.probe.states[each.state].dev_loss)
        return each.dev.shortfall(test.metric.direction), loss, cost(each), each.model.name

    def cost(each: _Candidate) -> int:
        return each.probe.state_macs[each.state]

    best, *others = sorted(candidates, key=merit)
    chosen = min([best, *(each for each in others if _is_tied(test, each, best))], key=cost)
    own = test.states[chosen.model.name][chosen.state]
    rivals = [each for model in trained for each in test.states[model.name] if each is not own]
    speeds = chosen.probe.state_real_time_factors
    return Choice(
        model=chosen.model.name,
        state=chosen.state,
        macs_per_clip=test.layers(chosen.model).macs_per_clip[chosen.state],
        metric=test.metric.name,
        value=own.value,
        interval=own.interval(test.metric.bounds),
        best_model=best.model.name,
        best_state=best.state,
        may_be_worse_by=_bound(test, own, rivals),
        real_time_factor=speeds[chosen.state] if speeds else None,
    )


def _is_within(budget: int | None, test: TaskEstimates, model: ModelResult) -> bool:
    """FBANK is probed whatever it costs, since the score needs it."""
    if not budget or test.task not in model.linear_probes:
        return True
    return max(test.layers(model).macs_per_clip, default=0) <= budget


def _on_dev(test: TaskEstimates, probe: LinearProbe, shares: list[float]) -> Estimate:
    jackknife = Jackknife([[unit] for unit in range(len(shares))], len(shares))
    return jackknife.estimate(test.metric, np.stack([shares, probe.dev_weights], axis=-1)[None])


def _is_tied(test: TaskEstimates, other: _Candidate, best: _Candidate) -> bool:
    direction, probe = test.metric.direction, best.probe
    gain = best.dev.lead(_on_dev(test, probe, probe.dev_featureless), direction)
    behind, margin = best.dev.lead(other.dev, direction), best.dev.margin_over(other.dev)
    answers = min(sum(sizes["dev"] for sizes in test.record.sizes), probe.extracted_utterances)
    # Either figure may be off by the least margin.
    doubt = max(margin, 2 * least_margin(test.metric, answers))
    return (
        best.dev.units > 1
        and behind <= min(margin, _MOST_BEHIND * gain)
        and behind + doubt <= _MOST_DOUBT * gain
    )


def _bound(test: TaskEstimates, own: Estimate, rivals: list[Estimate]) -> float:
    """The most that any rival may be ahead, and so also whichever is truly the best (Hsu's bound).

    Under cross-validation one fold's dev is another's test, so the choice may be the luckiest.
    """
    tail = (1 - CONFIDENCE) / max(2, len(rivals)) if len(test.record.sizes) > 1 else TAIL
    metric, least = test.metric, test.size.least_margin(test.metric)
    gaps = (
        rival.lead(own, metric.direction) + max(rival.margin_over(own, tail), least)
        for rival in rivals
    )
    return max([0, *gaps])
