"""The SUPERB leaderboard's figures. They stand beside ours and never take their place."""

from harness.basics.bundled import data_rows
from harness.contract.audio import BUCKETS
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


def leaderboard() -> list[Published]:
    """The eleven models of the MiniSUPERB paper."""
    return [
        Published(
            name=row["model"],
            source=SOURCE,
            params=int(row["params"]),
            superb_macs=int(row["macs"]),
            buckets={bucket: int(row[f"macs_{bucket}"]) for bucket in BUCKETS},
        )
        for row in data_rows("leaderboard.csv")
    ]


def published_cost(name: str) -> Published:
    known = [*leaderboard(), _DISTILHUBERT]
    for published in known:
        if published.name.casefold() == name.casefold():
            return published
    raise InputError(
        f"The leaderboard has no model named '{name}'.",
        suggest(name, (published.name for published in known)),
    )
