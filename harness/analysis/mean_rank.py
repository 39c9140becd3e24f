"""An order for models that have no score."""

from collections import defaultdict
from collections.abc import Mapping

import numpy as np
from scipy.stats import rankdata

from harness.analysis.metrics import Floats
from harness.analysis.score import task_of


def mean_ranks(merits: Mapping[str, list[float]]) -> Floats:
    """Each model's rank, where the largest merit is 1. Rows are named by task or by metric.

    As in the score, the mean is within and then across tasks: WER and CER share one vote.
    """
    ranks = defaultdict(list)
    for name, row in merits.items():
        ranks[task_of(name)].append(rankdata(np.negative(row)))
    return np.asarray(np.mean([np.mean(rows, axis=0) for rows in ranks.values()], axis=0))
