"""How sure a probe is of its answer."""

from torch import Tensor

# More would only lengthen the results.
_DIGITS = 4


def confidence(logits: Tensor, blank: int | None = None) -> float:
    """The likeliest class's probability. For frames, its mean over those that say a symbol."""
    probabilities, answers = logits.softmax(-1).max(-1)
    if blank is not None and (answers != blank).any():
        probabilities = probabilities[answers != blank]
    return round(float(probabilities.mean().nan_to_num()), _DIGITS)
