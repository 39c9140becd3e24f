"""A task from the user's own labelled speech."""

from pathlib import Path

from harness.suites.splits import TaskData


def own_data(
    path: Path, *, kind: str | None, tokens: bool, seed: int, named: bool, cross_validate: bool
) -> TaskData:
    """Without `named`, clips and speakers get neutral names. Without `cross_validate`, one fold."""
    raise NotImplementedError
