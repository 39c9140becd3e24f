"""Enhancement: the gains that keep the speech."""

from harness.contract.linear import LinearJob
from harness.worker.linear.masks import Masks
from harness.worker.probes.shared_progress import SharedProgress
from harness.worker.probes.stored import Stored


def probe(job: LinearJob, stored: Stored, progress: SharedProgress) -> Masks:
    return Masks(job, stored, progress, arrange=lambda tracks: tracks)
