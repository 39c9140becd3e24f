"""The SUPERB leaderboard's figures. They stand beside ours and never take their place."""

import csv
from dataclasses import dataclass

from harness.basics.bundled import PACKAGE
from harness.contract.audio import BUCKETS, Bucket
from harness.errors import InputError, suggest
from harness.results.cost import Published

SOURCE = "SUPERB leaderboard (superbbenchmark/website-react, commit cacb90e)"

# Not among the MiniSUPERB paper's models, and published to five digits only.
_DISTILHUBERT = Published(
    name="DistilHuBERT",
    source=SOURCE,
    params=None,
    superb_macs=None,
    buckets={},
    rounded_superb_macs="8.2564e11",
)


@dataclass(frozen=True)
class LeaderboardRow:
    name: str
    params: int
    superb_macs: int
    buckets: dict[Bucket, int]
    # Full SUPERB's results, named task_metric, as in asr_wer.
    metrics: dict[str, float]


def leaderboard() -> list[LeaderboardRow]:
    """The eleven models of the MiniSUPERB paper."""
    lines = (PACKAGE / "data" / "leaderboard.csv").read_text(encoding="utf-8").splitlines()
    return [
        LeaderboardRow(
            name=row.pop("model"),
            params=int(row.pop("params")),
            superb_macs=int(row.pop("macs")),
            buckets={bucket: int(row.pop(f"macs_{bucket}")) for bucket in BUCKETS},
            metrics={metric: float(value) for metric, value in row.items()},
        )
        for row in csv.DictReader(lines)
    ]


def published_cost(name: str) -> Published:
    known = [_cost_of(row) for row in leaderboard()] + [_DISTILHUBERT]
    for published in known:
        if published.name.casefold() == name.casefold():
            return published
    raise InputError(
        f"The leaderboard has no model named '{name}'.",
        suggest(name, (published.name for published in known)),
    )


def _cost_of(row: LeaderboardRow) -> Published:
    return Published(
        name=row.name,
        source=SOURCE,
        params=row.params,
        superb_macs=row.superb_macs,
        buckets=row.buckets,
    )
