"""The host's side: totals from records, and the published figures."""

import pytest

from harness.analysis.cost import summarise
from harness.analysis.published import leaderboard, published_cost
from harness.errors import HarnessError, InputError
from tests.samples import sample_results


@pytest.fixture(scope="module")
def cost():
    return sample_results(models=2, probes=False).models[-1].cost


def with_first_utterance(cost, **fields):
    first, *rest = cost.utterances
    return cost.model_copy(update={"utterances": [first.model_copy(update=fields), *rest]})


def test_edited_total_is_worked_out_afresh(cost):
    assert summarise(cost.model_copy(update={"upstream_macs": 1, "exact": False})) == cost


def test_modules_that_do_not_add_up_name_the_utterance(cost):
    with pytest.raises(HarnessError, match=f"{cost.utterances[0].id} has upstream_macs 7, but"):
        summarise(with_first_utterance(cost, upstream_macs=7))


@pytest.mark.parametrize("field", ["params", "used_params", "nonzero_params"])
def test_edited_parameter_total_is_named(cost, field):
    with pytest.raises(HarnessError, match=f" {field} is 7, but"):
        summarise(cost.model_copy(update={field: 7}))


def test_missing_records_are_an_error_and_not_a_crash(cost):
    with pytest.raises(HarnessError, match="lacks the count of a head"):
        summarise(with_first_utterance(cost, downstream_macs={}))
    with pytest.raises(HarnessError, match="no utterances"):
        summarise(cost.model_copy(update={"utterances": []}))


def test_recurrent_fault_runs_from_the_shortest_utterance_and_restarts_in_each_bucket(cost):
    def utterance(samples, bucket, calls):
        fields = {"upstream_macs": 5, "modules": {"rnn": 5}, "recurrent_macs": 5}
        fields |= {"attention_extra": 0, "recurrent_operations_2022": {"rnn": calls}}
        return cost.utterances[0].model_copy(
            update={"samples": samples, "bucket": bucket, **fields}
        )

    utterances = [utterance(900, "long", [100]), utterance(100, "short", [10, 20])]
    faulty = summarise(cost.model_copy(update={"utterances": utterances}))
    assert (faulty.upstream_macs, faulty.superb_macs) == (10, (10 + 30 + 130) // 2)
    assert [each.superb_macs for each in faulty.buckets.values()] == [20, 0, 50, 0]


def test_leaderboard_has_the_papers_eleven_models():
    rows = leaderboard()
    assert len(rows) == 11
    assert rows[0].name == "FBANK"


def test_distilhubert_has_only_its_rounded_figure():
    published = published_cost("DistilHuBERT")
    assert (published.superb_macs, published.rounded_superb_macs) == (None, "8.2564e11")


def test_unknown_name_gets_a_suggestion():
    with pytest.raises(InputError, match=r"(?i)did you mean 'tera'"):
        published_cost("Terra")
