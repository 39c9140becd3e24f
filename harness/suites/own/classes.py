"""Tells which classes are people, and keeps their names out of a run."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import count

from harness.suites.own.units import Units, numbered


def are_speakers(labels: Sequence[str], speakers: Sequence[str]) -> bool:
    """By their names. A diagnosis that only one speaker has is not that speaker."""
    pairs = {pair for pair in zip(labels, speakers, strict=True) if pair[1]}
    return _one_to_one(pairs) and all(_names(*pair) for pair in pairs)


def neutral_classes(labels: Sequence[str], speakers: Sequence[str], units: Units) -> dict[str, str]:
    """By real name, a number for each class that may name a person or a recording."""
    pairs = Counter(pair for pair in zip(labels, speakers, strict=True) if pair[1])
    if are_speakers(labels, speakers) or (all(speakers) and _one_to_one(set(pairs))):
        return dict(zip(labels, numbered("speaker", labels), strict=True))
    known = Counter(label for label, speaker in zip(labels, speakers, strict=True) if speaker)
    private = {name for bond in units.bonds for name in units.confined(labels, bond)} | {
        label
        for (label, speaker), said in pairs.items()
        if 2 * said > known[label] and not speaker.isdigit() and _names(label, speaker)
    }
    classes = Counter(labels)
    private |= {name for name, size in classes.items() if size == 1}
    width = len(str(len(private)))
    unused = (name for n in count(1) if (name := f"class-{n:0{width}}") not in classes)
    return dict(zip((name for name in classes if name in private), unused, strict=False))


def _one_to_one(pairs: set[tuple[str, str]]) -> bool:
    return 0 < len(pairs) == len(dict(pairs)) == len({speaker for _, speaker in pairs})


def _names(label: str, speaker: str) -> bool:
    return bool(re.search(rf"(?<![^\W_]){re.escape(speaker)}(?![^\W_])", label))
