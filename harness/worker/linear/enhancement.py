"""Enhancement: the gains that keep the speech."""

from harness.contract.linear import LinearJob
from harness.worker.fitting.shared_progress import SharedProgress
from harness.worker.fitting.stored import Stored
from harness.worker.linear.masks import Masks


def probe(job: LinearJob, stored: Stored, progress: SharedProgress) -> Masks:
    return Masks(job, stored, progress, arrange=lambda tracks: tracks)
