"""How the host tells a job its share of the machine."""

import os

CORES_VARIABLE = "HARNESS_CORES"


def usable_cores() -> int:
    """This process's share. No result may depend on it."""
    if share := os.environ.get(CORES_VARIABLE):
        return int(share)
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1
