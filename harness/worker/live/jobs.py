"""Does a live module's job, and leaves in its folder what a worker would."""

import time
from itertools import chain
from pathlib import Path

from torch import nn

from harness.contract.base import ENVIRONMENT_FILE, RESULT_FILE, Job, Record
from harness.contract.cost import ProfileJob
from harness.contract.features import ExtractJob
from harness.errors import lack_of_memory
from harness.worker.environment import read_environment
from harness.worker.live.counting import profile_live
from harness.worker.live.extraction import extract_live
from harness.worker.memory import resident_peak_bytes
from harness.worker.progress import Report


def do_job(module: nn.Module, job: Job, folder: Path, report: Report) -> None:
    started, device = time.monotonic(), "cpu"
    try:
        if isinstance(job, ProfileJob):
            result: Record = profile_live(module, job, folder, report)
        else:
            assert isinstance(job, ExtractJob)
            result = extract_live(module, job, folder, report)
            device = next(
                (str(e.device) for e in chain(module.parameters(), module.buffers())), device
            )
    except (RuntimeError, MemoryError) as error:
        raise lack_of_memory(error) or error from None
    environment = read_environment(device, time.monotonic() - started, resident_peak_bytes())
    environment.write(folder / ENVIRONMENT_FILE)
    result.write(folder / RESULT_FILE)
