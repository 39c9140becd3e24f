"""The options that several commands share."""

import re
from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Argument, BadParameter, Option

from harness.basics.paths import user_path

STALL_SECONDS = 1800
SLURM_MINUTES = 240

_FACTORS = {"": 1, "K": 10**3, "M": 10**6, "G": 10**9, "T": 10**12, "P": 10**15}


def quantity(text: str) -> int:
    """1.5e12, 1500G, 20 GB or 1,500,000."""
    number = r"\d{1,3}(?:,\d{3}){2,}|\d+\.?\d*(?:E\+?\d{1,2})?"
    found = re.fullmatch(rf"({number}) ?([KMGTP]?)(?:B|MACS?)?", text.upper())
    if not found:
        raise BadParameter(f"'{text}' is not an amount. Write it as 500G, 20GB or 1.5e12.")
    return round(float(found[1].replace(",", "")) * _FACTORS[found[2]])


class RuntimeName(StrEnum):
    AUTO = "auto"
    DOCKER = "docker"
    APPTAINER = "apptainer"
    VENV = "venv"
    CURRENT = "current"


class ExecutorName(StrEnum):
    LOCAL = "local"
    SLURM = "slurm"


Targets = Annotated[
    list[str],
    Argument(
        metavar="TARGET...",
        help="A bundled model's name, a manifest, a checkpoint file, a Hugging Face folder, "
        "a Hub id, or torchaudio:PIPELINE.",
    ),
]
Run = Annotated[Path, Argument(metavar="RUN", help="A run folder or its archive.")]

Out = Annotated[
    Path | None,
    Option(parser=user_path, metavar="DIR", help="The run folder. [default: under runs/]"),
]
Json = Annotated[bool, Option("--json", help="Print results.json, and nothing else, on stdout.")]
Archive = Annotated[bool, Option("--archive", help="Also pack the run as a BagIt bag.")]
WithImage = Annotated[bool, Option("--with-image", help="--archive, with the container images.")]

Data = Annotated[
    list[str] | None,
    Option(
        metavar="NAME=DIR",
        help="A corpus on disk: librispeech, librilight, voxceleb1, voicebank, librimix or noise.",
    ),
]
Audio = Annotated[
    Path | None,
    Option(
        parser=user_path, metavar="DIR", help="Your own recordings, in place of the 32 utterances."
    ),
]
Checkpoint = Annotated[
    Path | None,
    Option(
        parser=user_path, metavar="PATH", help="The weights of the one target, already on disk."
    ),
]
Normalize = Annotated[
    bool | None,
    Option(
        "--normalize/--no-normalize",
        show_default=False,
        help="Waveform normalisation, for checkpoints that do not record it.",
    ),
]
Strict = Annotated[bool, Option("--strict", help="A stage that cannot run is an error.")]
Force = Annotated[bool, Option("--force", help="Ignore stored results.")]

Suite = Annotated[str, Option(metavar="NAME", help="cost, quick, minisuperb, or a recipe file.")]
Tasks = Annotated[
    list[str] | None, Option(metavar="LIST", help="Some of asr,sid,se,ss. [default: all]")
]
Seed = Annotated[int, Option(min=0, max=2**31, metavar="N", help="The first seed.")]
Seeds = Annotated[int, Option(min=1, max=100, metavar="N", help="Train each probe N times.")]
Sweep = Annotated[bool, Option("--sweep", help="Choose each probe's learning rate on dev.")]
Fraction = Annotated[float, Option(metavar="SHARE", help="Train on this share of the data.")]
Anchors = Annotated[
    Path | None,
    Option(parser=user_path, metavar="FILE", help="Score against another run's anchors.json."),
]
Latency = Annotated[bool, Option("--latency", help="Also measure real-time factor and memory.")]
Tf32 = Annotated[bool, Option("--tf32", help="Allow TF32 on a GPU: faster, less exact.")]

Runtime = Annotated[RuntimeName, Option(case_sensitive=False, help="Where jobs run.")]
BaseImage = Annotated[
    str | None,
    Option(metavar="IMAGE", help="What images are built on; by default HARNESS_BASE_IMAGE."),
]
Device = Annotated[str, Option(metavar="NAME", help="auto, cpu, cuda or cuda:N.")]
Jobs = Annotated[int | None, Option(min=1, metavar="N", help="Work on N models at once.")]
StallTimeout = Annotated[
    float, Option(min=1, metavar="SECONDS", help="Stop a worker that is silent for this long.")
]

Executor = Annotated[ExecutorName, Option(case_sensitive=False, help="Here, or on a cluster.")]
Partition = Annotated[str | None, Option(metavar="NAME", help="Slurm: the partition.")]
Account = Annotated[str | None, Option(metavar="NAME", help="Slurm: the account.")]
Gpus = Annotated[int, Option(min=0, metavar="N", help="Slurm: GPUs per job.")]
Cpus = Annotated[int | None, Option(min=1, metavar="N", help="Slurm: cores per job.")]
Memory = Annotated[int | None, Option(min=1, metavar="GB", help="Slurm: memory per job.")]
Time = Annotated[int, Option(min=1, metavar="MINUTES", help="Slurm: the time limit of a job.")]
