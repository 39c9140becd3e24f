import numpy as np
import pytest

from harness.analysis.mean_rank import mean_ranks


def test_a_task_with_two_metrics_has_one_vote():
    merits = {
        "asr_wer": [-100, -98, -100],
        "asr_cer": [-100, -98, -100],
        "sid_accuracy": [46, 15, 28],
    }
    assert mean_ranks(merits).tolist() == [1.75, 2, 2.25]


@pytest.mark.parametrize("seed", range(5))
def test_repeating_a_metric_changes_no_rank(seed):
    asr, sid, ss = np.random.default_rng(seed).integers(5, size=(3, 8)).tolist()
    once = {"asr_wer": asr, "sid_accuracy": sid, "ss_si_sdri": ss}
    assert mean_ranks(once | {"asr_cer": asr}).tolist() == mean_ranks(once).tolist()
