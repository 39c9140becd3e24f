"""The stages: every sort of job that a worker can be given."""

from dataclasses import dataclass

from harness.contract.base import Job
from harness.contract.cost import ProfileJob
from harness.contract.export import ExportJob
from harness.contract.features import ExtractJob
from harness.contract.linear import LinearJob
from harness.contract.probes import ProbeJob


@dataclass(frozen=True)
class Stage:
    job: type[Job]
    # Called with the job and its folder. Imported late, since no family has every stage's library.
    entry_point: str
    # The files and packages in harness/ that its key hashes, besides COMMON_CODE.
    code: tuple[str, ...] = ()


COMMON_CODE = (
    "contract/",
    "errors.py",
    "worker/audio.py",
    "worker/device.py",
    "worker/environment.py",
    "worker/memory.py",
    "worker/onednn.py",
    "worker/processes.py",
    "worker/progress.py",
)

STAGES = {
    "profile": Stage(
        ProfileJob,
        "harness.worker.cost.stage:profile",
        ("tasks/", "worker/cost/", "worker/heads/", "worker/upstreams/"),
    ),
    "extract": Stage(
        ExtractJob, "harness.worker.extract.stage:extract", ("worker/extract/", "worker/upstreams/")
    ),
    "probe": Stage(
        ProbeJob,
        "harness.worker.probes.stage:probe",
        ("tasks/", "worker/fitting/", "worker/heads/", "worker/probes/"),
    ),
    "linear": Stage(
        LinearJob,
        "harness.worker.linear.stage:probe_every_state",
        ("tasks/", "worker/fitting/", "worker/linear/"),
    ),
    "export": Stage(
        ExportJob,
        "harness.worker.export.stage:export",
        (
            *("tasks/", "worker/export/", "worker/extract/"),
            *("worker/fitting/", "worker/linear/", "worker/upstreams/"),
        ),
    ),
    "device": Stage(Job, "harness.worker.device:confirm"),
}
