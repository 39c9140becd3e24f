"""RankMe (Garrido et al., 2023): a label-free hint of how much of its width a layer uses."""

import numpy as np
from numpy.typing import ArrayLike


def effective_ranks(sums: ArrayLike) -> list[float]:
    """Each layer's effective rank, from per-utterance sums of frames: [utterances, layers, width].

    That is exp(entropy) of the singular values scaled to sum to 1, so it is at most the smaller of
    utterances and width. A layer that is all zeros, or not finite, gets 0.
    """
    ranks = []
    for layer in np.asarray(sums).transpose(1, 0, 2):
        if not (np.isfinite(layer).all() and layer.any()):
            ranks.append(0.0)
            continue
        singular = np.linalg.svd(layer.astype(np.float64), compute_uv=False)
        shares = singular[singular > 0] / singular.sum()
        ranks.append(float(np.exp(-(shares * np.log(shares)).sum())))
    return ranks
