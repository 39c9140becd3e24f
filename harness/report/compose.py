"""Puts sections in order."""

from typing import TYPE_CHECKING

from harness.report.document import Document, Paragraph, Part, Section
from harness.report.sections.agreement import agreement_section
from harness.report.sections.cost import cost_section
from harness.report.sections.data import data_section
from harness.report.sections.environment import created, environment_section
from harness.report.sections.layers import layers_section
from harness.report.sections.methods import limits_section, methods_section
from harness.report.sections.overview import overview_section
from harness.report.sections.probes import probes_section
from harness.report.sections.quality import quality_section
from harness.report.sections.screening import screening_section
from harness.report.wording import listed, plural
from harness.results.run import Results

if TYPE_CHECKING:  # It imports NumPy, which a run's own report does without.
    from harness.analysis.compare import Comparison, Group

SECTIONS = (
    overview_section,
    screening_section,
    quality_section,
    layers_section,
    data_section,
    cost_section,
    agreement_section,
    probes_section,
    environment_section,
    limits_section,
    methods_section,
)


def run_document(results: Results) -> Document:
    names = [model.name for model in results.models]
    return Document(
        f"MiniSUPERB report: {listed(names) if len(names) <= 2 else plural(len(names), 'model')}",
        f"Suite {results.settings.suite} · {created(results)} · "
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
        f"Spearman correlation with {found.against}: {found.rho:.3f}, over "
        f"{plural(len(found.models), 'model')} ({listed(found.models)})."
    )


def _group_part(number: int, group: "Group") -> Part:
    results = group.results
    runs = f"Runs: {listed(group.runs, len(group.runs))}."
    if len(group.runs) > 1:
        runs += " The harness version, date and settings below are those of the latest."
    opening = Section(
        "runs", "Runs and correlation", [Paragraph(runs), Paragraph(spearman_text(group))]
    )
    probes = f"protocol {results.protocol}" if results.protocol else "cost only"
    return Part(
        [opening, *_sections(results)],
        f"Group {number}: {probes}, utterances {results.utterance_set.id}",
        f"group-{number}-",
    )


def _sections(results: Results) -> list[Section]:
    return [section for build in SECTIONS if (section := build(results))]
