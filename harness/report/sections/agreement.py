"""Our counts beside the leaderboard's."""

from collections.abc import Iterator
from dataclasses import dataclass
from decimal import Decimal

from harness.analysis.published import leaderboard
from harness.report.charts.axis import linear_axis, short
from harness.report.charts.rows import Bar, Bars
from harness.report.document import Block, Figure, Paragraph, Row, Table
from harness.report.run_facts import counted, is_all_own, on_standard_utterances
from harness.report.sections.cost import MOST_UNFOLDED
from harness.report.wording import count, listed
from harness.results.cost import Cost, Published
from harness.results.run import Results


@dataclass(frozen=True)
class Check:
    name: str
    cost: Cost
    published: Published

    @property
    def pairs(self) -> dict[str, tuple[int, int]]:
        """Ours and the published value, for each figure that was published."""
        pairs = {}
        if self.published.params is not None:
            pairs["parameters"] = (self.cost.params, self.published.params)
        if printed := self.published.rounded_superb_macs:
            rounded = Decimal(self.cost.superb_macs).quantize(Decimal(printed))
            pairs["superb_macs, rounded as published"] = (int(rounded), int(Decimal(printed)))
        if self.published.superb_macs is not None:
            pairs["superb_macs"] = (self.cost.superb_macs, self.published.superb_macs)
        for bucket, macs in self.published.buckets.items():
            pairs[f"{bucket} bucket"] = (self.cost.buckets[bucket].superb_macs, macs)
        return pairs

    @property
    def differing(self) -> list[str]:
        return [figure for figure, (ours, theirs) in self.pairs.items() if ours != theirs]

    @property
    def verdict(self) -> str:
        if self.differing:
            return f"{len(self.differing)} of {len(self.pairs)} differ"
        return "same digits" if self.published.rounded_superb_macs else "identical"


def checks(results: Results) -> list[Check]:
    if not on_standard_utterances(results):
        return []
    return [Check(m.name, cost, m.published) for m, cost in counted(results) if m.published]


def blocks(results: Results) -> Iterator[Block]:
    if is_all_own(results) or not (on_standard_utterances(results) and counted(results)):
        return
    if found := checks(results):
        yield Paragraph(
            "The leaderboard's convention, superb_macs, adds the element-wise work inside fused "
            "attention to upstream_macs. Our counts come from running each model; the published "
            f"ones only check them. Source: {listed(check.published.source for check in found)}."
        )
    yield Table(
        "published-figures",
        "Every published figure, with buckets in superb_macs.",
        (row for check in found for row in _every_figure(check)),
        folded=len(found) > MOST_UNFOLDED,
    )
    yield from _among_leaderboard(results)


def _every_figure(check: Check) -> Iterator[Row]:
    for figure, (ours, theirs) in check.pairs.items():
        yield {
            "Model": check.name,
            "Published as": check.published.name,
            "Figure": figure,
            "Ours": count(ours),
            "Published": count(theirs),
            "Difference": count(ours - theirs),
        }


def _among_leaderboard(results: Results) -> Iterator[Block]:
    # A row that one of our counts equals would only repeat it.
    matched = {check.published.name for check in checks(results) if not check.differing}
    entries = [(c.superb_macs, m.name, c.exact, True) for m, c in counted(results)]
    entries += [
        (r.superb_macs, r.name, True, False)
        for r in leaderboard()
        if r.superb_macs and r.name not in matched
    ]
    entries.sort()
    bars = [
        Bar(name, macs, f"{'' if exact else '≥'}{short(macs)}", 0 if ours else None)
        for macs, name, exact, ours in entries
    ]
    yield Figure(
        "Counted here (blue) among published models (grey). Cost only: the leaderboard's quality "
        "figures come from another protocol. Its convention misstates recurrent models, such as "
        "modified CPC.",
        [Bars(linear_axis("superb_macs", [0, *(bar.value for bar in bars)]), bars)],
    )
    yield Table(
        "leaderboard",
        "Cost among the leaderboard's models.",
        (
            {
                "Model": name,
                "superb_macs": count(macs, exact=exact),
                "Source": "counted here" if ours else "published",
            }
            for macs, name, exact, ours in entries
        ),
        folded=True,
    )
