"""Tells the host how far a job is. A worker that stays silent for long counts as hung."""

import sys
from collections.abc import Callable

from harness.contract.base import PROGRESS_PREFIX, Progress

# Told a label, how much is done, and the total.
Report = Callable[[str, int, int], None]


def report_progress(label: str, done: int, total: int) -> None:
    report = Progress(label=label, done=done, total=total).model_dump_json()
    # One write, so that threads cannot interleave their lines.
    sys.stdout.write(f"{PROGRESS_PREFIX}{report}\n")
    sys.stdout.flush()
