"""Puts sections in order."""

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING

from harness.report.document import Block, Document, Paragraph, Part, Section
from harness.report.sections import (
    agreement,
    cost,
    data,
    environment,
    layers,
    methods,
    overview,
    probes,
    quality,
    screening,
)
from harness.report.wording import listed, plural
from harness.results.run import Results

if TYPE_CHECKING:  # It imports NumPy, which a run's own report does without.
    from harness.analysis.compare import Comparison, Group

# Each one's anchor, title and blocks.
SECTIONS: list[tuple[str, str, Callable[[Results], Iterable[Block]]]] = [
    ("summary", "Summary", overview.blocks),
    ("screening", "Screening", screening.blocks),
    ("quality", "Quality", quality.blocks),
    ("layers", "Layers", layers.blocks),
    ("data", "Data", data.blocks),
    ("cost", "Cost", cost.blocks),
    ("published", "Against the leaderboard", agreement.blocks),
    ("probes", "Probes", probes.blocks),
    ("environment", "Hardware and versions", environment.blocks),
    ("limits", "Limits", methods.limits),
    ("methods", "Methods and citations", methods.blocks),
]


def run_document(results: Results) -> Document:
    names = [model.name for model in results.models]
    return Document(
        f"MiniSUPERB report: {listed(names) if len(names) <= 2 else plural(len(names), 'model')}",
        f"Suite {results.settings.suite} · {environment.created(results)} · "
        f"minisuperb-eval {results.harness_version}",
        [Part(_sections(results))],
    )


def comparison_document(comparison: "Comparison") -> Document:
    groups = comparison.groups
    return Document(
        "MiniSUPERB comparison",
        f"{plural(sum(len(group.runs) for group in groups), 'run')} in "
        f"{plural(len(groups), 'group')}. Results of different protocols or utterance sets are "
        "never ranked together.",
        [_group_part(number, group) for number, group in enumerate(groups, 1)],
    )


def spearman_text(group: "Group") -> str:
    if (found := group.spearman) is None:
        return (
            "There is no Spearman correlation with the published SUPERB ranking: too few models "
            "have both a score here and a published one."
        )
    return (
        f"Spearman correlation with the published SUPERB Challenge scores: {found.rho:.3f}, "
        f"over {plural(len(found.models), 'model')} ({listed(found.models)})."
    )


def _group_part(number: int, group: "Group") -> Part:
    results = group.results
    runs = f"Runs: {listed(group.runs, len(group.runs))}."
    if len(group.runs) > 1:
        runs += " The harness version, date and settings below are those of the latest."
    opening = Section(
        "runs", "Runs and correlation", [Paragraph(runs), Paragraph(spearman_text(group))]
    )
    measured = f"protocol {results.protocol}" if results.protocol else "cost only"
    return Part(
        [opening, *_sections(results)],
        f"Group {number}: {measured}, utterances {results.utterance_set.id}",
        f"group-{number}-",
    )


def _sections(results: Results) -> list[Section]:
    sections = (Section(name, title, blocks(results)) for name, title, blocks in SECTIONS)
    return [section for section in sections if section]
