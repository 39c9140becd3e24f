import jiwer
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from harness.analysis.effective_rank import effective_ranks
from harness.contract.probes import Output, Trial
from harness.results.quality import TrainedProbe
from harness.tasks.benchmark import PAPER_TASKS
from harness.tasks.measures import without_text
from harness.tasks.metrics import METRICS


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


def outputs(written):
    return [Output(id=str(index), **each) for index, each in enumerate(written)]


def metrics(task, written):
    values = {n: METRICS[n].value(outputs(written)) for n in PAPER_TASKS[task].metrics("trained")}
    return {name: value for name, value in values.items() if value is not None}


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


@given(st.lists(st.tuples(sentences(1), sentences(0)), min_size=1, max_size=5))
def test_error_rates_need_no_transcripts_once_counted(pairs):
    spoken = outputs([said(*pair) for pair in pairs])
    counted = list(map(without_text, spoken))
    assert not any(each.reference or each.hypothesis for each in counted)
    assert [METRICS[n].value(counted) for n in ("wer", "cer")] == [
        METRICS[n].value(spoken) for n in ("wer", "cer")
    ]


def test_balanced_accuracy_gives_each_class_one_vote():
    always_a = outputs([said("a", "a")] * 9 + [said("b", "a")])
    assert METRICS["accuracy"].value(always_a) == 90
    assert METRICS["balanced_accuracy"].value(always_a) == pytest.approx(50)


def test_an_utterance_without_a_metric_is_left_out_of_that_mean_only():
    whole = {"values": {"pesq": 2, "stoi": 90, "input_pesq": 1.5}}
    too_short = {"values": {"pesq": 3, "input_pesq": 2.5}, "problem": "too short for STOI"}
    assert metrics("se", [whole, too_short]) == {"pesq": 2.5, "stoi": 90, "input_pesq": 2}


@pytest.mark.parametrize(
    ("rates", "chosen", "at_edge"),
    [([1, 2, 3], 1, True), ([1, 2, 3], 2, False), ([3, 1, 2], 3, True), ([1, 1], 1, False)],
)
def test_only_a_sweeps_outermost_rates_are_at_the_edge(rates, chosen, at_edge):
    trials = [trial(rate=rate) for rate in rates]
    probe = TrainedProbe.model_construct(learning_rate=chosen, trials=trials)
    assert probe.winner_at_edge is at_edge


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
