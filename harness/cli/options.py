"""How each field of a request is typed on the command line. Its default is the request's."""

import inspect
from collections.abc import Callable, Collection
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option, Typer

Command = Callable[..., None]


def _text(metavar: str, help: str) -> Any:
    return Annotated[str | None, Option(metavar=metavar, help=help)]


def _texts(metavar: str, help: str) -> Any:
    return Annotated[list[str] | None, Option(metavar=metavar, help=help)]


def _count(help: str, metavar: str = "N") -> Any:
    return Annotated[int | None, Option(metavar=metavar, help=help)]


def _switch(names: str, help: str) -> Any:
    return Annotated[bool, Option(names, help=help, show_default=False)]


RunArgument = Annotated[Path, Argument(metavar="RUN", help="A run folder or its archive.")]
Out = Annotated[str | None, Option(metavar="DIR", help="A new folder; by default under runs/.")]
Data = Annotated[
    list[str] | None,
    Option(
        metavar="NAME=DIR",
        help="A corpus on disk: librispeech, librilight, voxceleb1, voicebank, librimix or noise.",
    ),
]
Suite = Annotated[
    str | None, Option(metavar="NAME", help="cost, linear, quick, minisuperb, or a recipe file.")
]
Tasks = Annotated[
    list[str] | None, Option(metavar="LIST", help="Some of the suite's, such as asr,sid.")
]
Runtime = Annotated[str, Option(metavar="NAME", help="auto, docker, apptainer, venv or current.")]
Variant = Annotated[
    str, Option(metavar="NAME", help="auto, cpu (light) or cuda: the environments' torch.")
]
BaseImage = Annotated[
    str | None,
    Option(metavar="IMAGE", help="What images are built on; by default HARNESS_BASE_IMAGE."),
]

# In the order of --help.
OPTIONS: dict[str, Any] = {
    "targets": Annotated[
        list[str],
        Argument(
            metavar="TARGET...",
            help="A bundled model's name, a manifest, a checkpoint file, a Hugging Face folder, "
            "a folder of checkpoints, a Hub id, or torchaudio:PIPELINE.",
        ),
    ],
    "run": RunArgument,
    "suite": Suite,
    "dataset": _texts(
        "NAME=PATH", "Your own labelled speech; PATH:COLUMN says what to learn. May be repeated."
    ),
    "column": _texts(
        "ROLE=NAME",
        "Say what a column is: path, label, value, text, speaker, group, split, fold, start, end, "
        "duration, channel or ignore. May be repeated.",
    ),
    "audio_root": _text("DIR", "Where a table's relative paths start."),
    "by": _text("COLUMN", "Also give each figure for each value of this column."),
    "predictions": _text("FILE", "Write each model's answer for each tested clip, as CSV."),
    "data": Data,
    "audio": _text("DIR", "Your own recordings, in place of the 32 utterances."),
    "checkpoint": _text("PATH", "The weights of the one target, already on disk."),
    "checkpoints": _text("DIR", "Where the run's checkpoints now lie."),
    "normalize": Annotated[
        bool | None,
        Option(
            "--normalize/--no-normalize",
            show_default=False,
            help="Waveform normalisation, whatever the checkpoint says.",
        ),
    ],
    "depth": _texts("LIST", "Cut each target to its first N blocks, for each N: 4,8,12."),
    "unpadded": _switch("--unpadded", "Run Whisper on each clip's own frames: another model."),
    "max_macs": _text("N", "Use only the states that cost at most this for a clip, such as 10G."),
    "disk": _text("SIZE", "Room for features, such as 20GB."),
    "keep": _count("Drop a checkpoint only if this many are clearly better."),
    "finalists": _text("SUITE", "Then give the first --keep places this suite, such as quick."),
    "watch": _switch("--watch", "Go on as new checkpoints appear, until Ctrl-C."),
    "tensorboard": _text("DIR", "Also write the figures as TensorBoard scalars."),
    "rank_utterances": _count("Also measure the effective rank, on this many utterances."),
    "trust": _switch("--trust", "Run the run's own adapters and locks without asking."),
    "strict": _switch("--strict", "A stage that cannot run is an error."),
    "force": _switch("--force", "Ignore stored results."),
    "out": Out,
    "json": _switch("--json", "Print results.json, and nothing else, on stdout."),
    "archive": _switch("--archive", "Also pack the run as a BagIt bag."),
    "with_image": _switch("--with-image", "--archive, with the container images."),
    "include_private": _switch(
        "--include-private", "Keep your data's transcripts, speakers and file names in the run."
    ),
    "latency": _switch("--latency", "Also measure real-time factor and memory."),
    "tasks": Tasks,
    "seed": _count("The first seed."),
    "seeds": _count("Train each probe N times."),
    "sweep": _switch("--sweep", "Choose each probe's learning rate on dev."),
    "fraction": Annotated[float, Option(metavar="SHARE", help="Train on this share of the data.")],
    "anchors": _text("FILE", "Score against another run's anchors.json."),
    "export": _text("DIR", "Write the chosen encoder, cut at its state, with its probe, as ONNX."),
    "evict": _switch("--evict", "Delete the probes' features once they are used."),
    "runtime": Runtime,
    "variant": Variant,
    "base_image": BaseImage,
    "device": _text("NAME", "auto, cpu, cuda or cuda:N."),
    "tf32": _switch("--tf32", "Allow TF32 on a GPU: faster, less exact."),
    "tuned_kernels": _switch(
        "--tuned-kernels/--no-tuned-kernels", "On a CPU, extract with our faster kernels or not."
    ),
    "bfloat16": _switch(
        "--bfloat16/--no-bfloat16", "For linear probes, use it on a CPU that has it, after a check."
    ),
    "jobs": _count("Work on N models at once."),
    "stall_timeout": Annotated[
        float, Option(metavar="SECONDS", help="Stop a worker that is silent for this long.")
    ],
    "executor": _text("NAME", "local or slurm."),
    "partition": _text("NAME", "Slurm: the partition."),
    "account": _text("NAME", "Slurm: the account."),
    "gpus": _count("Slurm: GPUs per job."),
    "cpus": _count("Slurm: cores per job."),
    "memory": _count("Slurm: memory per job.", "GB"),
    "time": _count("Slurm: the time limit of a job.", "MINUTES"),
}


def command(
    app: Typer,
    function: Callable[..., object],
    *,
    json: bool = True,
    required: Collection[str] = (),
) -> Callable[[Command], Command]:
    """Makes a command with the name, help and options of a function of the API."""
    defaults = {name: each.default for name, each in inspect.signature(function).parameters.items()}
    defaults |= dict.fromkeys(required, inspect.Parameter.empty) | ({"json": False} if json else {})
    parameters = [
        inspect.Parameter(
            name, inspect.Parameter.KEYWORD_ONLY, default=defaults[name], annotation=typed
        )
        for name, typed in OPTIONS.items()
        if name in defaults
    ]

    def register(body: Command) -> Command:
        vars(body)["__signature__"] = inspect.Signature(parameters)
        body.__annotations__ = {each.name: each.annotation for each in parameters}
        return app.command(function.__name__, help=function.__doc__)(body)

    return register
