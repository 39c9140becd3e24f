"""The values of the column that --by names, without those that may name a person."""

from collections import Counter
from dataclasses import replace

from harness.corpora.datasets.names import merged_names
from harness.suites.own.classes import neutral_classes
from harness.suites.own.units import Units, numbered
from harness.suites.own.utterances import Utterances
from harness.suites.splits import TaskData

_EMPTY, _MIXED = "(empty)", "(mixed)"


def with_subgroups(data: TaskData, read: Utterances, column: str) -> TaskData:
    cells = [origin.by for origin in data.private.origins.values()]
    names = merged_names(cells, exact=False)
    values = [names[cell] or _EMPTY for cell in cells]
    hidden = _neutral_values(values, read, is_learned=column == read.listing.column)
    subgroups = {
        name: hidden.get(value, value) for name, value in zip(read.ids, values, strict=True)
    }
    for trial in (each for fold in data.trials for each in fold["test"]):
        one, other = (subgroups[clip] for clip in trial.clips)
        subgroups[trial.id] = one if one == other else _MIXED
    private = replace(data.private, subgroups={name: real for real, name in hidden.items()})
    return replace(data, by=read.listing.columns[column], subgroups=subgroups, private=private)


def _neutral_values(values: list[str], read: Utterances, *, is_learned: bool) -> dict[str, str]:
    """Like classes; and all of them if they are transcripts, or mostly of one utterance each."""
    sizes = Counter(values)
    if (is_learned and read.listing.kind == "recognition") or 2 * len(sizes) > len(values):
        return dict(zip(values, numbered("class", values), strict=True))
    return neutral_classes(values, read.bonds["speaker"], Units.of(values, read.bonds))
