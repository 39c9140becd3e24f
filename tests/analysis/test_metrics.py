import jiwer
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from harness.analysis.effective_rank import effective_ranks
from harness.analysis.metrics import tally
from harness.analysis.sweep import winner_at_edge
from harness.contract.probes import Output, ProbeResult, Trial
from harness.errors import HarnessError


def trial(outputs=None, rate=1e-3):
    return Trial(
        seed=0,
        learning_rate=rate,
        curve=[],
        best_update=0,
        best_dev_metric=0,
        layer_weights=[1],
        outputs=outputs,
    )


def metrics(task, *seeds):
    trials = [trial([Output(id=str(i), **o) for i, o in enumerate(outputs)]) for outputs in seeds]
    probe = ProbeResult(task=task, dev_metric="", learning_rate=1e-3, trials=[*trials, trial()])
    return {name: each.value for name, each in tally(probe).items()}


def said(reference, hypothesis):
    return {"reference": reference, "hypothesis": hypothesis}


def sentences(min_size):
    return st.lists(st.text("AB'", min_size=1, max_size=3), min_size=min_size).map(" ".join)


@given(st.lists(st.tuples(sentences(1), sentences(0)), min_size=1, max_size=5))
def test_error_rates_equal_jiwers(pairs):
    references, hypotheses = map(list, zip(*pairs, strict=True))
    assert metrics("asr", [said(*pair) for pair in pairs]) == pytest.approx(
        {
            "wer": 100 * jiwer.wer(references, hypotheses),
            "cer": 100 * jiwer.cer(references, hypotheses),
        }
    )


def test_a_perfect_transcript_has_no_errors_and_an_empty_one_has_all():
    assert metrics("asr", [said("A CAT", " A  CAT ")]) == {"wer": 0, "cer": 0}
    assert metrics("asr", [said("A CAT", "")]) == {"wer": 100, "cer": 100}


def test_accuracy_is_averaged_over_seeds():
    both, one = [said("a", "a"), said("b", "b")], [said("a", "a"), said("b", "a")]
    assert metrics("sid", both, one) == {"accuracy": 75}


def test_an_utterance_without_a_metric_is_left_out_of_that_mean_only():
    whole = {"values": {"pesq": 2, "stoi": 90, "input_pesq": 1.5}}
    too_short = {"values": {"pesq": 3, "input_pesq": 2.5}, "problem": "too short for STOI"}
    assert metrics("se", [whole, too_short]) == {"pesq": 2.5, "stoi": 90, "input_pesq": 2}


def test_seeds_tested_on_different_utterances_are_refused():
    with pytest.raises(HarnessError, match="do not share one set"):
        metrics("sid", [said("a", "a")], [said("a", "a"), said("b", "b")])


@pytest.mark.parametrize(
    ("rates", "chosen", "at_edge"),
    [([1, 2, 3], 1, True), ([1, 2, 3], 2, False), ([3, 1, 2], 3, True), ([1, 1], 1, False)],
)
def test_only_a_sweeps_outermost_rates_are_at_the_edge(rates, chosen, at_edge):
    trials = [trial(rate=rate) for rate in rates]
    probe = ProbeResult(task="sid", dev_metric="accuracy", learning_rate=chosen, trials=trials)
    assert winner_at_edge(probe) is at_edge


def test_effective_rank_counts_equal_directions_and_is_zero_for_a_broken_layer():
    layers = [np.eye(4), np.ones((4, 4)), np.diag([3, 1, 0, 0]), np.zeros((4, 4))]
    layers.append(np.full((4, 4), np.nan))
    uneven = 1 / (0.75**0.75 * 0.25**0.25)
    assert effective_ranks(np.stack(layers, axis=1)) == pytest.approx([4, 1, uneven, 0, 0])


@given(st.integers(0, 99), st.integers(1, 9), st.integers(1, 9), st.floats(1e-6, 1e6))
def test_effective_rank_is_bounded_and_ignores_scale(seed, utterances, width, scale):
    sums = np.random.default_rng(seed).normal(size=(utterances, 1, width))
    [rank] = effective_ranks(sums)
    assert 1 - 1e-9 <= rank <= min(utterances, width) + 1e-9
    assert effective_ranks(sums * scale) == pytest.approx([rank])
