"""A model's cost: the worker's counts, and the totals that follow from them."""

from harness.contract.audio import Bucket
from harness.contract.base import Record
from harness.contract.cost import ProfileResult


class BucketCost(Record):
    upstream_macs: int
    superb_macs: int


class Cost(ProfileResult):
    upstream_macs: int
    superb_macs: int
    buckets: dict[Bucket, BucketCost]
    modules: dict[str, int]
    downstream_macs: dict[str, int]
    total_macs: dict[str, int]
    mix_macs: int
    macs_per_second: int
    exact: bool
    # Whether superb_macs carries the 2022 profiler's fault on recurrent layers.
    recurrent_fault: bool


class Published(Record):
    """The leaderboard's figures for this model. For comparison only."""

    name: str
    source: str
    params: int | None
    superb_macs: int | None
    buckets: dict[Bucket, int]
    # Where only a rounded figure was published: that figure as printed, such as "8.2564e11".
    rounded_superb_macs: str | None = None
